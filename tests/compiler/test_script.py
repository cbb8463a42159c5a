import pytest

from wfst_asr.compiler.sources import script_for_grammar
from wfst_asr.compiler.transcript import Script
from wfst_asr.g2p.pronouncer import Pronouncer
from wfst_asr.grammar.load import grammar_from_text
from wfst_asr.lexicon.entries import Pronunciation


def spoken(text, pronouncer=None):
    pronouncer = pronouncer or Pronouncer({})
    keys = pronouncer.in_context(text.split())
    assert list(map(str, keys)) == text.split()
    script = Script.of(keys, pronouncer)
    return [[" ".join(way) for way in script.readings[key]] for key in keys]


def test_short_words_in_capitals_are_also_spelled_out():
    assert spoken("LED strip UPS EV") == [
        ["led", "l e d"],
        ["strip"],
        ["ups", "u p s"],
        ["ev", "e v"],
    ]


def test_nothing_is_spelled_out_in_text_that_is_all_capitals_or_in_a_users_lexicon():
    assert spoken("TURN ON THE LIGHTS") == [["turn"], ["on"], ["the"], ["lights"]]
    own = Pronouncer({}, extra={"led": [Pronunciation(("L", "EH1", "D"))]})
    assert spoken("LED strip", own)[0] == ["led"]


@pytest.mark.parametrize(
    ("text", "reading"),
    [
        ("3 March,", ["the third of", "march"]),
        ("21st Sept.", ["the twenty first of", "september"]),
        ("March 3,", ["march", "the third"]),
        ("3 March", ["three", "march"]),
        ("$5 million.", ["five", "million dollars"]),
        ("£1.5 billion", ["one and a half", "billion pounds"]),
    ],
)
def test_neighbours_add_readings(text, reading):
    assert all(said in ways for said, ways in zip(reading, spoken(text), strict=True))


def test_other_neighbours_and_languages_add_none():
    assert spoken("3 marches million") == [["three"], ["marches"], ["million"]]
    assert Pronouncer({}, language="de").in_context(["3", "Mai", "3", "April"])[2] == "3"


def test_the_letter_a_is_not_the_article():
    def readings(body):
        grammar = grammar_from_text(f"public <a> = {body};")
        return script_for_grammar(grammar, Pronouncer({}))[1].readings["A"]

    assert (readings("<letters>"), readings("A coffee")) == ([("a.",)], [("a",)])
