import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.words import fold
from wfst_asr.lexicon.read import english_lexicon
from wfst_asr.lexicon.spoken import (
    MAX_READINGS,
    letter_lexicon,
    looks_english,
    readings,
    split_written,
)

# The first reading, then any others that must be on offer.
ENGLISH = {
    "TV": "tv", "5": "five", "José": "jose", "PM2.5": "p m two point five", "Wi-Fi": "wi-fi",
    "it’s": "it's", "zigbee": "zigbee", "Mr.": "mister", "Dr.": "doctor|drive",
    "St.": "saint|street", "etc.,": "et cetera", "in.": "in", "No.": "no|number",
    "1984.": "nineteen eighty four|one thousand nine hundred and eighty four",
    "105": "one hundred five|a hundred and five|one oh five", "007": "zero zero seven|oh oh seven",
    "2,500": "two thousand five hundred|twenty five hundred", "3000000": "three million",
    "0.5": "zero point five|point five", "-3": "minus three", "21st": "twenty first",
    "'80s": "eighties", "1980s": "nineteen eighties", "1/2": "one half|a half",
    "2½": "two and a half", "3-5": "three to five", "1.2.3": "one point two point three",
    "555-1204": "five five five one two zero four", "3:05pm": "three oh five p m",
    "10:00": "ten o'clock|ten", "7am": "seven a. m", "2024-03-09": "march ninth twenty twenty four",
    "$5.50": "five dollars and fifty cents|five fifty", "$1": "one dollar|a dollar",
    "£2.5m": "two point five million pounds", "50%": "fifty percent", "1kg": "one kilogram",
    "20°C": "twenty degrees celsius|twenty degrees", "km": "kilometers", "4x4": "four by four",
    "&": "and", "C++": "c plus plus", "U.S.A.": "u s a.", "HDMI": "h d m i", "GPUs": "g p u's",
    "VIII": "eight|the eighth", "deskLamp": "desk lamp", "example.com": "example dot com",
    '"Hello,"': "hello", "'yes'": "yes", "ﬁne": "fine", "—": "", "...": "", "<sil>": "",
    "[noise]": "|noise", "JARNDYCE": "jarndyce", "10-year-old": "ten year old",
}  # fmt: skip


@pytest.mark.parametrize(("token", "expected"), ENGLISH.items())
def test_english_readings(token, expected):
    ways = [" ".join(way) for way in readings(token, english_lexicon())]
    first, *others = expected.split("|")
    assert ways[0] == first
    assert set(others) <= set(ways)


def test_a_known_word_needs_no_rule():
    assert readings("PM2.5", {"pm2.5"}) == [("pm2.5",)]
    assert readings("(José)", {"josé", "jose"}) == [("josé",)]


@pytest.mark.parametrize(
    ("token", "language", "expected"),
    [
        ("„Weißenburg-Süd“,", "de", "weißenburg süd"),
        ("1984", "de-AT", "neunzehnhundertvierundachtzig"),
        ("2,5", "de", "zwei komma fünf"),
        ("Dr.", "de", "dr"),
        ("21", "fr", "vingt et un"),
        ("हिन्दी।", "hi", "हिन्दी"),
        ("5%", "xx", "5"),
    ],
)
def test_other_languages_get_no_english(token, language, expected):
    assert " ".join(readings(token, (), language)[0]) == expected


TOKENS = st.text(max_size=12) | st.text("0123456789.,:/-$%'sxkAM½‿٣", max_size=24)


@given(st.lists(TOKENS, min_size=20, max_size=20), st.sampled_from(["en", "en", "de", "ja"]))
def test_any_token_has_a_few_folded_readings(tokens, language):
    for token in tokens:
        ways = readings(token, (), language)
        assert 1 <= len(ways) == len(set(ways)) <= MAX_READINGS
        assert all(word == fold(word) for way in ways for word in way)


def test_a_huge_number_is_read_digit_by_digit():
    assert readings("7" * 100, ()) == [("seven",) * 100]


@given(st.text('ab.—-… \n"', max_size=30))
def test_splitting_keeps_every_character_and_its_place(text):
    words = split_written(text)
    assert all(token and text[start:end] == token for token, start, end in words)
    assert "".join(token for token, _, _ in words) == "".join(text.split())


def test_dashes_part_words_and_hyphens_do_not():
    tokens = [token for token, _, _ in split_written("Well—a so-so day... 3–5, no--yes")]
    assert tokens == ["Well—", "a", "so-so", "day...", "3–5,", "no--", "yes"]


def test_english_is_told_from_german(shared):
    rows = next((shared / "data/german").glob("*.tsv")).read_text().splitlines()[1:20]
    assert not looks_english(word for row in rows for word in row.split("\t")[-1].split())
    assert looks_english(["Turn", "on", "the", "zigbee", "lamp,", "Zoë"])


def test_a_letter_lexicon_spells_words():
    lexicon = letter_lexicon(["Süß", "geht's", "42", "—"])
    assert {word: "".join(ways[0].phones) for word, ways in lexicon.items()} == {
        "süß": "süß",
        "geht's": "gehts",
    }
