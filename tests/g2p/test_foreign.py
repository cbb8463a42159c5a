import sys

import pytest

import wfst_asr as asr
from wfst_asr.core.phones import PhoneSet
from wfst_asr.g2p import espeak
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.lexicon.entries import Pronunciation

pytest.importorskip("espeakng_loader")


def ways(word, language):
    said = asr.pronounce([word], language=language)
    return [" ".join(way.phones) for way in said.lexicon[word]]


@pytest.mark.parametrize(
    ("language", "word", "expected"),
    [
        ("de", "die", "D IY"),
        ("de", "Küche", "K UH SH AH"),
        ("de-AT", "5", "F UH N F"),
        ("de", "Uhr", "UW AH"),
        ("de", "%", "P HH OW T S EH N T"),
        ("fr", "vin", "V AE"),
        ("fr", "les", "L EY Z"),
        ("fr", "l'", "L"),
        ("es", "luz", "L UW TH"),
        ("es", "luz", "L UW S"),
        ("ru", "да", "D AA"),
    ],
)
def test_words_get_the_nearest_english_phones(language, word, expected):
    assert expected in ["".join(c for c in way if not c.isdigit()) for way in ways(word, language)]


def test_the_english_lexicon_is_not_used_and_a_users_is():
    assert "D AY1" not in ways("die", "de")
    said = asr.pronounce("die", language="de", lexicon={"die": [Pronunciation(("T", "IY1"))]})
    assert said.lexicon["die"] == (Pronunciation(("T", "IY1")),)


def test_a_words_own_phones_are_unmapped():
    assert espeak.espeak_phones(["Küche", "—"], "de") == {"Küche": ("k", "ʏ", "ç", "ə")}


def test_a_model_of_ipa_phones_gets_its_own_or_the_nearest():
    pronouncer = Pronouncer({}, phones=PhoneSet.of(["k", "ʏ", "ʃ", "ə"]), language="de")
    said = pronouncer.pronounce(["Küche"])
    assert (said.lexicon["Küche"][0].phones, said.guessed) == (("k", "ʏ", "ʃ", "ə"), ["Küche"])


@pytest.mark.parametrize(("tag", "message"), [("xx", "does not know"), ("../de", "not a language")])
def test_an_unknown_language_is_named(tag, message):
    with pytest.raises(asr.AsrError, match=message):
        asr.pronounce("hallo", language=tag)


def test_without_the_extra_the_message_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "espeakng_loader", None)
    monkeypatch.setattr(espeak, "_library", espeak._library.__wrapped__)
    with pytest.raises(asr.AsrError, match=r"\[languages\]"):
        asr.pronounce("hallo", language="de")


def test_a_symbol_that_the_language_has_no_word_for_turns_its_branch_off():
    grammar = asr.grammar_from_text("public <a> = värme (° | grader);", language="sv")
    report = asr.check(grammar)
    assert report.warnings == ["grammar:1: '°' cannot be pronounced, and is left out"]
    assert report.samples == ["värme grader"]


def test_a_graph_keeps_the_language_of_its_grammar(tmp_path):
    (tmp_path / "a.jsgf").write_text("public <a> = Licht <0..9> {n} in <room>; <room> = Bad;")
    recognizer = asr.Recognizer(tmp_path / "a.jsgf", language="de").with_lists(room=["Küche"])
    recognizer.graph.save(tmp_path / "a.graph")
    graph = asr.Recognizer(graph=tmp_path / "a.graph").graph
    assert graph.grammar.language == "de"
    assert graph.parser.parse(["licht", "fünf", "in", "küche"]).slots == {"n": 5}
