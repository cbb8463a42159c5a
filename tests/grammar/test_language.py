"""G and the parser against a matcher that lists every short sentence of a random grammar."""

import itertools
import math

import numpy as np
import pytest

from wfst_asr.core.errors import Faults
from wfst_asr.core.words import GARBAGE
from wfst_asr.grammar.automaton import build_automaton
from wfst_asr.grammar.load import grammar_from_text, load_grammar
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences
from wfst_asr.grammar.tree import Grammar

LONGEST = 4
SENTENCES = [s for n in range(LONGEST + 1) for s in itertools.product("abc", repeat=n)]


def best(pairs):
    found = {}
    for words, cost in pairs:
        if len(words) <= LONGEST and cost < found.get(words, math.inf):
            found[words] = cost
    return found


def joined(left, right):
    return best((a + b, x + y) for a, x in left.items() for b, y in right.items())


def random_item(rng, depth):
    """Return JSGF text, and a function from each rule's {sentence: cost} to the item's."""
    kind = rng.choice(list("wwwwrrnv" if depth == 0 else "wrsssllccwop+t"))
    if kind == "w":
        word = str(rng.choice(list("abc")))
        return word, lambda rules: {(word,): 0.0}
    if kind == "r":
        number = rng.integers(3)
        return f"<r{number}>", lambda rules: rules[number]
    if kind in "nv":
        return ("<NULL>", lambda _: {(): 0.0}) if kind == "n" else ("<VOID>", lambda _: {})
    (a, first), (b, second) = random_item(rng, depth - 1), random_item(rng, depth - 1)
    if kind == "l":  # favours left recursion
        number = rng.integers(3)
        return f"(<r{number}> {b})", lambda rules: joined(rules[number], second(rules))

    def star(rules):
        once, found = first(rules), {(): 0.0}
        for _ in range(LONGEST):
            found = best([*found.items(), *joined(found, once).items()])
        return found

    return {
        "s": (f"({a} {b})", lambda r: joined(first(r), second(r))),
        "c": (f"({a} | {b})", lambda r: best([*first(r).items(), *second(r).items()])),
        "o": (f"[{a}]", lambda r: {**first(r), (): 0.0}),
        "p": (f"({a})*", star),
        "+": (f"({a})+", lambda r: joined(first(r), star(r))),
        "t": (f"({a}) {{slot}}", first),
    }[kind]


def random_grammar(seed):
    """Each rule is `/4/ ITEM | /1/ ITEM | /4/ WORD`, so the best weight is always live."""
    rng = np.random.default_rng(seed)
    items = [(random_item(rng, 2), random_item(rng, 1)) for _ in range(3)]
    text = "".join(
        f"{'public' * (n == 0)} <r{n}> = /4/ {a} | /1/ {b} | /4/ {'abc'[n]};\n"
        for n, ((a, _), (b, _)) in enumerate(items)
    )
    rules, before = [{}, {}, {}], None
    while rules != before:
        before = rules
        rules = [
            best([*a(before).items(), *joined({(): 1}, b(before)).items(), (("abc"[n],), 0)])
            for n, ((_, a), (_, b)) in enumerate(items)
        ]
    return text, {words: count * math.log(4) for words, count in rules[0].items()}


def language(automaton, longest=LONGEST):
    machine = automaton.machine
    leaving = [[] for _ in machine.final]
    for source, *arc in zip(
        machine.source, machine.target, machine.ilabel, machine.cost, strict=True
    ):
        leaving[source].append(arc)
    reached, todo = {}, [(machine.start, (), 0.0)]
    for state, words, cost in todo:
        if len(words) <= longest and cost < reached.get((state, words), math.inf) - 1e-4:
            reached[state, words] = cost
            for target, label, price in leaving[state]:
                todo.append((target, words + (automaton.words[label],) * bool(label), cost + price))
    return best((words, cost + machine.final[state]) for (state, words), cost in reached.items())


def test_random_grammars_have_the_sentences_and_costs_of_a_direct_matcher():
    kinds = []
    for seed in range(500):
        text, expected = random_grammar(seed)
        try:
            grammar = Grammar.from_json(grammar_from_text(text).to_json())
        except Faults as error:
            assert "not finite-state" in str(error)
            continue
        kinds += {cycle.left for cycle in grammar.cycles.values()}
        assert language(build_automaton(grammar, {})) == pytest.approx(expected, abs=1e-4), text
        parser = Parser(grammar, {})
        for words in SENTENCES:
            parse = parser.parse(words)
            assert (parse is not None) == (words in expected) == parser.progress(words).complete
            if parse:
                assert [token for token, _, _ in parse.tokens] == list(words)
        for words in sample_sentences(grammar, 2, np.random.default_rng(seed)):
            assert parser.parse(words), text
    assert min(kinds.count(True), kinds.count(False)) >= 30


def test_g_is_over_spoken_words():
    grammar = grammar_from_text('public <a> = Wi-Fi "-" 25 [<GARBAGE>];')
    readings = {"25": [("twenty", "five"), ("two", "five")], "-": [()]}
    said = [("wi-fi", "twenty", "five"), ("wi-fi", "two", "five")]
    assert set(language(build_automaton(grammar, readings))) == {
        words + ending for words in said for ending in [(), (GARBAGE,)]
    }


def test_stop_is_free_beside_a_huge_rule():
    artists = [f"artist{n}" for n in range(500)]
    text = "public <play> = play <artist> from <date>; public <stop> = stop;"
    automaton = build_automaton(grammar_from_text(text, lists={"artist": artists}), {})
    assert language(automaton, 1) == {("stop",): 0.0}


def test_a_repeat_probability_prices_each_optional_item():
    grammar = grammar_from_text("#ABNF 1.0;\nlanguage en; public $a = x <1-2 /0.2/>;")
    expected = {("x",): 0.0, ("x", "x"): math.log(4)}
    assert language(build_automaton(grammar, {})) == pytest.approx(expected, abs=1e-6)


def test_a_zero_weight_removes_its_alternative():
    grammar = grammar_from_text("public <a> = /0/ never | /2/ go [<VOID>];")
    assert language(build_automaton(grammar, {})) == {("go",): 0.0}
    assert grammar.tokens() == ["go"]


def test_yesno_is_exactly_yes_and_no():
    assert language(build_automaton(load_grammar("yesno"), {})) == {("yes",): 0, ("no",): 0}


def test_uses_of_a_rule_with_the_same_continuation_share_one_copy():
    rules = "".join(f"<r{n + 1}> = a <r{n}> | b <r{n}>;" for n in range(60))
    grammar = grammar_from_text(f"<r0> = x; {rules} public <top> = <r60>;")
    assert build_automaton(grammar, {}).machine.num_arcs < 130


def test_a_grammar_with_no_active_branch_accepts_nothing():
    grammar = grammar_from_text("public <a> = call <b>;", lists={"b": []})
    assert language(build_automaton(grammar, {})) == {}
    assert sample_sentences(grammar, 3, np.random.default_rng(0)) == []
