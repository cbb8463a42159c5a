import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError
from wfst_asr.core.words import GARBAGE
from wfst_asr.diagnostics.check import check
from wfst_asr.grammar.load import grammar_from_text
from wfst_asr.grammar.parse import Parser

ABNF = "#ABNF 1.0;\nlanguage en; root $a;\n"
RULES = """
$src = $city; $dst = $city;
$city = boston {out.code = "BOS"} | paris {out.code = "CDG"};
$tens = twenty {out = 20}; $ones = five {out = 5}; $digit = one {out = "1"} | two {out = "2"};
$size = large {out.size = "L"}; $words = new york;
"""


def grammar(root):
    return grammar_from_text(f"{ABNF}$a = {root};{RULES}")


def slots(root, sentence):
    return Parser(grammar(root), {}).parse(sentence.split()).slots


@pytest.mark.parametrize(
    ("root", "sentence", "expected"),
    [
        ("$src to $dst {out.a=rules.src.code; out.b=rules.dst.code}", "boston to paris",
         {"a": "BOS", "b": "CDG"}),
        ("$city {out.from=rules.city} to $city {out.to=rules.city}", "boston to paris",
         {"from": {"code": "BOS"}, "to": {"code": "CDG"}}),
        ("$tens or $ones please", "twenty or five please", {"a": 5}),
        ("to $words", "to new york", {}),
        ("$size $city", "large paris", {"size": "L", "code": "CDG"}),
        ("$tens {out=rules.tens} [$ones {out+=rules.ones}]", "twenty five", {"a": 25}),
        ("$tens [$ones] {out = rules.tens + rules.ones}", "twenty", {}),
        ("$tens [$ones] {out = rules.tens + (rules.ones || 0)}", "twenty", {"a": 20}),
        ("[$ones] x {out.n = rules.ones ? rules.ones * 2 : -1}", "x", {"n": -1}),
        ("{out=''} ($digit {out += rules.digit})<1->", "one two one", {"a": "121"}),
        ("{out=new Array()} ($digit {out.push(Number($$))})<1->", "two one", {"a": [2, 1]}),
        ("$words {!{ out = {at: meta.words.text, all: [meta.current().text]} }!} now",
         "new york now", {"at": "new york", "all": ["new york now"]}),
        ("x {out.a = new Object(); /* why */ out.a['b'] = true // so\n}", "x", {"a": {"b": True}}),
        ("$src {out.inner = rules.city; out.n = 1}", "boston", {"n": 1}),
        ("$1..9 {$.n = $integer / 2}", "five", {"n": 2.5}),
        ("$ones {out = rules.ones} {out = twice(out)}", "five", {}),
        ("$ones {out.n = rules.ones} {if (x) out.n++}", "five", {}),
        ("x {to = rules.city}", "x", {}),
        ("{out='ab'} (x {out += out})<1->", "x " * 60, {}),
    ],
)  # fmt: skip
def test_tags_follow_the_standards_scoping(root, sentence, expected):
    assert slots(root, sentence) == expected


def test_recursion_keeps_each_level_apart():
    right = "$digit [$a] {out = rules.digit + (rules.a || '')}"
    assert slots(
        "$digit {out = rules.digit} | $a $digit {out = rules.a + rules.digit}", "one two two"
    ) == {"a": "122"}
    assert slots(right, "one two two") == {"a": "122"}


def test_a_wildcard_keeps_its_span_through_rules():
    text = f"{ABNF}$a = add $thing {{out.item = rules.thing}}; $thing = $GARBAGE;"
    found = Parser(grammar_from_text(text), {}).parse(["add", GARBAGE])
    assert (found.wildcard_slots, found.slot_spans) == ({"item"}, {"item": (1, 2)})


def test_jsgf_rules_have_values_too():
    text = 'public <a> = to <city> {where}; <city> = boston {out = "BOS"};'
    assert check(grammar_from_text(text), "to boston").slots == {"where": "BOS"}


@pytest.mark.parametrize(
    ("root", "message"),
    [
        ("x {out = twice(2)}", "cannot be honoured"),
        ("x {var n = 1; out = n}", "cannot be honoured"),
        ("$src {out = rules.city}", "reads the rule city"),
    ],
)
def test_a_tag_that_cannot_be_honoured_is_a_fault_in_check(root, message):
    with pytest.raises(AsrError, match=f"grammar:3: in rule <a>, tag .* {message}"):
        check(grammar(root))


def test_check_accepts_the_names_of_built_in_rules():
    root = "$1..9 $<builtin:digits?length=1> $date {out = [rules.integer, rules.digits, $date]}"
    assert check(grammar(root), "one two may first").slots == {"a": [1, "2", "--05-01"]}


_PIECES = (
    "out rules meta . ones text latest push ( ) [ ] { } = += + - * / ? : , ; || 0 1.5 'x' $ new"
)


@settings(max_examples=300, derandomize=True)
@given(st.lists(st.sampled_from(_PIECES.split()), max_size=9))
def test_any_script_gives_plain_data_or_nothing(pieces):
    json.dumps(slots(f"$ones {{!{{ out = {' '.join(pieces)} }}!}}", "five"), allow_nan=False)


_SUMS = st.recursive(
    st.sampled_from(["1", "2.5", "rules.ones"]),
    lambda inner: st.tuples(inner, st.sampled_from("+-*"), inner),
    max_leaves=6,
)


@settings(max_examples=60, derandomize=True)
@given(_SUMS)
def test_arithmetic_gives_what_its_tree_does(tree):
    def written(node):
        return (
            node if isinstance(node, str) else f"({written(node[0])} {node[1]} {written(node[2])})"
        )

    def value(node):
        if isinstance(node, str):
            return 5 if node == "rules.ones" else float(node)
        left, right = value(node[0]), value(node[2])
        return {"+": left + right, "-": left - right, "*": left * right}[node[1]]

    assert slots(f"$ones {{out = {written(tree)}}}", "five") == {"a": value(tree)}
