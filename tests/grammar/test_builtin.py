import calendar
import re
from functools import cache

import numpy as np
import pytest
from unicode_rbnf import RbnfEngine

from wfst_asr.core.errors import AsrError
from wfst_asr.grammar.load import grammar_from_text
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences
from wfst_asr.grammar.tree import Grammar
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
        ("date", "february twenty ninth", "--02-29"),
        ("date", "the twenty ninth of february twenty twenty three", None),
        ("date", "february twenty nine nineteen hundred", None),
        ("integer", "three fifty", 350),
        ("integer", "one oh five", 105),
        ("integer", "minus nine ninety nine", -999),
        ("integer", "twenty five hundred", 2500),
        ("100..400", "three fifty", 350),
        ("100..349", "three fifty", None),
        ("0..100,5", "thirty five", 35),
        ("0..100,5", "thirty six", None),
        ("number", "plus a million point two five", 1000000.25),
        ("digits", "double five triple oh one", "550001"),
        ("digits:3", "double five one", "551"),
        ("digits:3", "double five double one", None),
        ("digits:2..", "one", None),
        ("letters", "b as in bravo o for oscar double b yankee zed", "BOBBYZ"),
        ("letters", "b as in delta", None),
        ("letters:3", "a double n", "ANN"),
        ("letters:3", "a n", None),
        ("boolean", "yeah", True),
        ("boolean", "that's right", True),
        ("boolean", "nope", False),
        ("boolean", "that's wrong", False),
        ("currency", "twelve dollars and five cents", "USD12.05"),
        ("currency", "a pound fifty", "GBP1.50"),
        ("currency", "three fifty", "3.50"),
        ("currency", "three fifty euros", "EUR350.00"),
        ("currency", "ninety nine cents", "0.99"),
        ("phone", "one eight hundred triple five twelve thirty four", "18005551234"),
        ("phone", "five five twenty oh one extension two thousand", "552001x2000"),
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
    texts = ("digits", "letters", "time", "date", "currency", "phone")
    expected = str if kind in texts else bool if kind == "boolean" else int | float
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


def test_the_29th_of_february_is_only_in_leap_years():
    engine = RbnfEngine.for_language("en")
    for year in range(1901, 2100):
        said = engine.format_number(year, ruleset_names=["spellout-numbering-year"]).text
        expected = f"{year}-02-29" if calendar.isleap(year) else None
        assert value("date", f"february twenty ninth {said}") == expected


@pytest.mark.parametrize("language", ["de", "fr", "es"])
def test_a_range_in_another_language_holds_exactly_its_numbers(language):
    rng, engine = np.random.default_rng(0), RbnfEngine.for_language(language)
    for low, high in (-5, 100), (-2500, 12_345), (1500, 4000):
        text = f"#JSGF V1.0 UTF-8 {language};\npublic <a> = <{low}..{high}> {{n}};"
        parse = Parser(grammar_from_text(text), {}).parse
        for number in low - 1, low, high, high + 1, *rng.integers(low, high, 20).tolist():
            said = engine.format_number(number).text.replace("-", " ")
            found = parse(re.sub(r"tausend\B", "tausend ", said).split())
            assert (found and found.slots["n"]) == (number if low <= number <= high else None)


@pytest.mark.parametrize(
    ("header", "rule", "sentence", "expected"),
    [
        ("#JSGF V1.0 UTF-8 de;", "0..100", "fünf", 5),
        ("#JSGF V1.0 de_CH;", "0..100", "hundert", 100),
        ("#JSGF V1.0 UTF-8 de;", "0..100", "five", None),
        ("#JSGF V1.0 ISO8859-1;", "ordinal", "troisième", 3),
        ("", "digits:3", "zéro zéro sept", "007"),
        ("", "builtin.integer", "moins deux mille cinq", -2005),
    ],
)
def test_numbers_are_in_the_headers_language_or_else_the_one_given(
    header, rule, sentence, expected
):
    grammar = grammar_from_text(f"{header}\npublic <a> = <{rule}> {{n}};", language="fr")
    found = Parser(Grammar.from_json(grammar.to_json()), {}).parse(sentence.split())
    assert (found and found.slots["n"]) == expected


@pytest.mark.parametrize("use", ["<date>", "<letters:3>", "<builtin.boolean>"])
def test_a_rule_that_exists_only_in_english_is_a_fault_elsewhere(use):
    with pytest.raises(
        AsrError, match=r"grammar:2: the built-in rule <\w+> exists only in English"
    ):
        grammar_from_text(f"#JSGF V1.0 UTF-8 de;\npublic <a> = am {use};")


def test_generated_rules_are_limited():
    with pytest.raises(AsrError, match="limit of 300,000 items"):
        grammar_from_text("public <a> = <letters:1000> | <letters:999> | <letters:998>;")


def test_english_ranges_are_not_carried_into_another_language():
    with pytest.raises(AsrError, match="load the grammar with language='de'"):
        grammar_from_text("public <a> = <1..9>;").with_language("de")
    assert grammar_from_text("public <a> = ja;").with_language("de").language == "de"


def test_a_rule_of_the_same_name_hides_a_built_in_one():
    grammar = grammar_from_text("public <a> = <time> {a} <builtin.time> {b}; <time> = now;")
    assert Parser(grammar, {}).parse(["now", "noon"]).slots == {"a": "now", "b": "12:00"}
