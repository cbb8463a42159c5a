from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from wfst_asr.core.phones import PhoneSet
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.lexicon.read import english_lexicon

NAMES = (
    "AA AE AH AO AW AY B CH D DH EH ER EY F G HH IH IY JH K L M N NG OW OY P R S SH T TH UH UW V W "
    "Y Z ZH"
)
PHONES = PhoneSet.of(NAMES.split())


def first(said):
    return {word: " ".join(ways[0].phones) for word, ways in said.lexicon.items()}


def test_any_written_word_is_speakable_and_guesses_are_listed():
    words = ["zigbee", "TV", "5", "José", "PM2.5", "monitor", "Wi-Fi", "it’s", "kettle's"]
    said = Pronouncer(english_lexicon(), phones=PHONES).pronounce(words)
    assert list(said.lexicon) == words
    assert (said.guessed, said.failed) == (["zigbee"], [])
    assert first(said)["zigbee"].startswith("Z IH1 G B IY")
    assert first(said)["PM2.5"] == "P IY1 EH1 M T UW1 P OY1 N T F AY1 V"
    assert first(said)["kettle's"] == "K EH1 T AH0 L Z"
    assert [said.origins[word] for word in ("TV", "5")] == ["lexicon", "rule"]


def test_what_cannot_be_said_is_listed():
    words = ["<unk>", "[noise]", "...", "北京", "a" * 500, "measure"]
    phones = PhoneSet.of(NAMES.split()[:-1])
    assert Pronouncer({}, phones=phones).pronounce(words).failed == words


def test_later_lexicons_win_and_may_hold_stress_or_silence(tmp_path):
    (tmp_path / "a").write_text("tomato T AH0 M AA1 T OW2\nhush SIL\nlamp L AA M P\n")
    (tmp_path / "b").write_text("LAMP l ae m p\n")
    pronouncer = Pronouncer(english_lexicon(), extra=sorted(tmp_path.iterdir()), phones=PHONES)
    said = pronouncer.pronounce(["tomato", "hush", "lamp"])
    assert first(said) == {"tomato": "T AH0 M AA1 T OW2", "hush": "SIL", "lamp": "l ae m p"}
    assert len(said.lexicon["tomato"]) == 1


def test_a_letter_model_spells_with_the_letters_it_has():
    pronouncer = Pronouncer({}, phones=PhoneSet.of("acdefirü"), language="de", spelled=True)
    said = pronouncer.pronounce(["Café", "für", "3", "ø"])
    assert first(said) == {"Café": "c a f e", "für": "f ü r", "3": "d r e i"}
    assert (said.guessed, said.failed) == ([], ["ø"])


def test_another_language_is_guessed_only_with_its_own_model():
    assert Pronouncer({}, language="de").pronounce(["taco"]).failed == ["taco"]
    tiny = Path(__file__).parents[1] / "formats/v1/tiny.g2p"
    assert first(Pronouncer({}, language="de", g2p=tiny).pronounce(["taco"])) == {"taco": "T A K O"}


def test_guesses_do_not_depend_on_the_batch_or_the_thread():
    words = ["jarndyce", "zork", "blorptastic", "ngata", "qi'ra"]
    pronouncer = Pronouncer(english_lexicon())
    with ThreadPoolExecutor(4) as pool:
        singles = list(pool.map(lambda word: pronouncer.pronounce([word]).lexicon[word], words))
    assert singles == list(pronouncer.pronounce(words).lexicon.values())


@pytest.mark.parametrize(
    ("folder", "word", "phones"),
    [
        ("epubcheck", "alabama", "AE2 L AH0 B AE1 M AH0"),
        ("TextToTalk/Americanize-pronunciations", "Clerk", "K L ER1 K"),
        ("TextToTalk/TextToTalk.Lexicons.Tests", "Alisaie", "AE1 L IH0 Z EY0"),
        ("TextToTalk/Yugiri-Western-Pronunciation", "yugiri", "Y UW0 G IH1 ER0 IY0"),
        ("TextToTalk/Characters-Locations-System", "'tis", "T IH1 Z"),
        ("TextToTalk/Characters-Locations-Polly", "'tis", "T IH1 Z"),
        ("TextToTalk/Chat-FFXIV-Acronyms", "WHM", "W AY1 T M EY1 JH"),
        ("TextToTalk/Unconfirmed-Name-Pronunciations", "An Lad", "AA1 N L AA0 D"),
        ("TextToTalk/Stutter-Replacers", "k-", "K AH0"),
    ],
)
def test_public_pls_files_load(shared, folder, word, phones):
    files = list((shared / "formats/pls" / folder).glob("*.pls"))
    pronouncer = Pronouncer(english_lexicon(), extra=files, phones=PHONES)
    assert first(pronouncer.pronounce([word])) == {word: phones}
