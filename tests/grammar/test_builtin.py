from functools import cache

import numpy as np
import pytest
from unicode_rbnf import RbnfEngine

from wfst_asr.grammar.load import grammar_from_text
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences
from wfst_asr.grammar.values import TYPES


@cache
def parser(rule):
    return Parser(grammar_from_text(f"public <a> = <{rule}> {{value}};"), {})


def value(rule, sentence):
    found = parser(rule).parse(sentence.replace("-", " ").replace(",", "").split())
    return found and found.slots["value"]


@pytest.mark.parametrize(
    ("rule", "sentence", "expected"),
    [
        ("integer", "minus two million three hundred and five thousand and six", -2305006),
        ("integer", "a hundred", 100),
        ("integer", "fifteen hundred twenty", 1520),
        ("integer", "zero", 0),
        ("integer", "twenty twenty", None),
        ("ordinal", "one hundred and twenty first", 121),
        ("decimal", "minus three point oh five", -3.05),
        ("decimal", "point five", 0.5),
        ("decimal", "two and a half", 2.5),
        ("digits", "oh oh seven", "007"),
        ("digits:4", "one two three", None),
        ("digits:2..3", "one two three", "123"),
        ("letters", "b o b", "BOB"),
        ("percentage", "forty five percent", 45),
        ("duration", "twenty five minutes", 1500),
        ("duration", "an hour and a half", 5400),
        ("duration", "two and a half minutes", 150),
        ("duration", "half an hour", 1800),
        ("duration", "a quarter of an hour", 900),
        ("duration", "three quarters of an hour", 2700),
        ("duration", "one hour twenty minutes and a second", 4801),
        ("duration", "two days and three hours", 183600),
        ("time", "seven oh five p.m.", "19:05"),
        ("time", "twelve thirty a.m.", "00:30"),
        ("time", "six o'clock in the evening", "18:00"),
        ("time", "quarter to midnight", "23:45"),
        ("time", "ten to one", "12:50"),
        ("time", "ten to one a.m.", "00:50"),
        ("time", "half past eleven at night", "23:30"),
        ("time", "twenty one fifteen", "21:15"),
        ("time", "oh nine hundred", "09:00"),
        ("time", "noon", "12:00"),
        ("date", "march twenty first", "--03-21"),
        ("date", "the fourth of july nineteen oh five", "1905-07-04"),
        ("date", "may first twenty twenty five", "2025-05-01"),
        ("date", "june second two thousand and one", "2001-06-02"),
        ("date", "february thirtieth", None),
    ],
)
def test_built_in_rules_give_typed_values(rule, sentence, expected):
    found = value(rule, sentence)
    assert (found, type(found)) == (expected, type(expected))


@pytest.mark.parametrize("kind", ["integer", "ordinal"])
def test_a_range_holds_exactly_its_numbers_as_cldr_spells_them(kind):
    rng, engine = np.random.default_rng(0), RbnfEngine.for_language("en")
    ruleset = "spellout-ordinal" if kind == "ordinal" else "spellout-cardinal"
    for _ in range(30):
        ends = (10 ** rng.uniform(0, 7, 2)).astype(int).tolist()
        low, high = sorted([ends[0] * (-1 if kind == "integer" and ends[0] % 3 else 1), ends[1]])
        inside = rng.integers(low, high + 1, 8).tolist()
        for number in low - 1, low, high, high + 1, *inside:
            words = engine.format_number(number, ruleset_names=[ruleset]).text
            expected = number if low <= number <= high else None
            assert value(f"{kind}:{low}..{high}", words) == expected
        grammar = grammar_from_text(f"public <a> = <{kind}:{low}..{high}>;")
        for words in sample_sentences(grammar, 20, rng):
            assert low <= value(f"{kind}:{low}..{high}", " ".join(words)) <= high


@pytest.mark.parametrize("kind", TYPES)
def test_every_sentence_of_a_built_in_rule_has_a_value(kind):
    grammar = grammar_from_text(f"public <a> = <{kind}>;")
    expected = str if kind in ("digits", "letters", "time", "date") else int | float
    for words in sample_sentences(grammar, 200, np.random.default_rng(0)):
        found = value(kind, " ".join(words))
        assert isinstance(found, expected)
        assert " " not in str(found)


@pytest.mark.parametrize(
    ("use", "expected"),
    [("$integer", 7), ("$<builtin:1..9>", 7), ("$<builtin:grammar/digits?length=1>", "7")],
)
def test_srgs_can_use_built_in_rules(use, expected):
    text = f"#ABNF 1.0;\nlanguage en; public $a = {use} {{out.n = rules.latest()}};"
    assert Parser(grammar_from_text(text), {}).parse(["seven"]).slots == {"n": expected}


def test_a_rule_of_the_same_name_hides_a_built_in_one():
    grammar = grammar_from_text("public <a> = <time> {a} <builtin.time> {b}; <time> = now;")
    assert Parser(grammar, {}).parse(["now", "noon"]).slots == {"a": "now", "b": "12:00"}
