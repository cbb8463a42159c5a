import pytest

from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import PhoneSet
from wfst_asr.lexicon.entries import Pronunciation, lexicon_sources
from wfst_asr.lexicon.overlay import overlay
from wfst_asr.lexicon.read import read_lexicon

VOWELS = [vowel + digit for vowel in ("AH", "EY", "IY", "OW", "AA") for digit in "012"]
PHONES = PhoneSet.of([*VOWELS, "DH", "T", "M", "Z"])


def way(text, *numbers):
    return Pronunciation(tuple(text.split()), *numbers)


KNOWN = {
    "the": [way("DH AH0", 1, 0.1), way("DH AH1", 0.25), way("DH IY0", 0.5)],
    "tomato": [way("T AH0 M EY1 T OW2")],
}


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "a.dict").write_text(text)
        return tmp_path / "a.dict"

    return write


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("the DH AH", [way("DH AH0", 1, 0.1), way("DH AH1", 0.25)]),
        ("the dh iy", [way("DH IY0")]),
        ("the 1 0.5 DH IY", [way("DH IY0", 1, 0.5)]),
        ("the DH IY2", [way("DH IY2")]),
        ("tomato T AH M AA T OW", [way("T AH0 M AA1 T OW2")]),
        ("tomato T AH1 M AA T OW", [way("T AH1 M AA2 T OW2")]),
        ("zamo Z AH M OW", [way("Z AH0 M OW1"), way("Z AH1 M OW2")]),
    ],
)
def test_missing_stress_is_borrowed_or_else_guessed(file, line, expected):
    assert list(overlay(file(line), KNOWN, phones=PHONES)[line.split()[0]]) == expected


def test_a_model_without_stress_gets_none(file):
    phones = PhoneSet.of(["DH", "AH"])
    assert overlay(file("the DH AH"), KNOWN, phones=phones) == {"the": (way("DH AH"),)}


@pytest.mark.parametrize("as_object", [False, True])
def test_fillers_are_skipped_and_other_foreign_phones_are_refused(file, as_object):
    def layer(text):
        return overlay(read_lexicon(file(text)) if as_object else file(text), {}, phones=PHONES)

    kaldi = "!SIL SIL\n<UNK> SPN\n[laughter] LAU\nnoise +NSN+\nTOE T OW1\n"
    assert list(layer(kaldi)) == ["!sil", "toe"]
    with pytest.raises(AsrError, match="no phone 'Q'"):
        layer("toe Q OW1")


def test_a_mapping_is_folded_and_checked_as_a_file_is():
    assert list(overlay({"Toe": [way("T OW1")]}, {}, phones=PHONES)) == ["toe"]
    with pytest.raises(AsrError, match="holds a str for 'toe'"):
        overlay({"toe": "T OW1"}, {}, phones=PHONES)
    with pytest.raises(AsrError, match="out of range"):
        overlay({"toe": [way("T OW1", 7)]}, {}, phones=PHONES)


def test_one_lexicon_is_not_taken_for_a_list_of_paths():
    assert [lexicon_sources(x) for x in (None, "a", KNOWN, ["a", KNOWN])] == [
        (), ("a",), (KNOWN,), ("a", KNOWN),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "eight"),
    [
        ("EIGHT\t1 t\nDAY\td 1\n", way("1 t")),
        ("EIGHT\t1 t\nDAY\t0.5 d 1 z\nZ\tz\n", way("1 t")),
        ("EIGHT\t1 1 t\nDAY\t0.5 d 1\n", way("1 t")),
        ("word,probability,phones\neight,1,1 t\nday,,d 1\n", way("1 t")),
        ("word,phones\neight,1 t\nday,d 1\n", way("1 t")),
        ("EIGHT\t1 e t\nDAY\td e\n", way("e t")),
    ],
)
def test_a_digit_that_is_a_phone_elsewhere_is_not_taken_for_a_probability(file, text, eight):
    assert read_lexicon(file(text))["eight"] == (eight,)


def test_a_digit_that_could_be_either_is_refused(file):
    with pytest.raises(AsrError, match=r"a.dict:1: .* a probability or a phone"):
        read_lexicon(file("EIGHT\t1 t\nDAY\t1 d 1\n"))
