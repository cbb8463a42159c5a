import contextlib
import json
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.home import Hassil, home_lists, sampled_meanings
from wfst_asr.core.errors import AsrError
from wfst_asr.core.words import GARBAGE
from wfst_asr.diagnostics.check import check
from wfst_asr.grammar.lists import ListEntry
from wfst_asr.grammar.load import grammar_from_text, load_grammar
from wfst_asr.grammar.parse import Parser
from wfst_asr.grammar.sample import sample_sentences
from wfst_asr.grammar.tree import Grammar

hassil = pytest.importorskip("hassil")
intents = pytest.importorskip("home_assistant_intents")

SOURCE = """\
language: en
skip_words: [please]
intents:
  TurnOn:
    data:
      - sentences: ["<turn> (on;[the] {name})", "{area}'s light[s] on"]
        slots: {state: true, area: home}
        requires_context: {domain: {value: [light, fan], slot: kind}}
  Open:
    data:
      - sentences: ["open {name}[ to {position:to}[ ]%]"]
        excludes_context: {domain: light}
      - sentences: ["open {size} {1..9:count} [{size:@echo}]"]
        lists: {size: {values: [huge]}}
  Add:
    data:
      - sentences: ["add {item} to <the> list", "take {size}", "cool by {step}"]
expansion_rules:
  turn: (turn|switch)
lists:
  item: {wildcard: true}
  position: {range: {from: 0, to: 100, step: 10}}
  step: {range: {from: 1, to: 3, fractions: halves, multiplier: -1}}
  size:
    values: [small, {in: "(big|large) [one]", out: 2}]
"""
LISTS = {
    "name": [
        ListEntry("lamp", "light.1", {"domain": "light"}),
        ListEntry("gate", context={"domain": "cover"}),
        "thing",
    ],
    "area": ["den"],
}


def sentences(*templates):
    return f"language: en\nintents:\n  A:\n    data:\n    - sentences: {json.dumps(templates)}\n"


@pytest.mark.parametrize(
    ("sentence", "rule", "slots"),
    [
        ("please switch the lamp on", "TurnOn",
         {"state": True, "area": "home", "kind": "light", "name": "light.1"}),
        ("turn on thing please", "TurnOn", {"state": True, "area": "home", "name": "thing"}),
        ("turn on the gate", None, {}),
        ("den's lights on", "TurnOn", {"state": True, "area": "den"}),
        ("open gate to 30%", "Open", {"name": "gate", "to": 30}),
        ("open gate to 35%", None, {}),
        ("open lamp", None, {}),
        ("open huge five huge", "Open", {"size": "huge", "count": 5}),
        ("take huge", None, {}),
        ("take large one", "Add", {"size": 2}),
        ("cool by two and a half", "Add", {"step": -2.5}),
        ("add red apples to my list", "Add", {"item": "red apples"}),
        ("add to my list", None, {}),
    ],
)  # fmt: skip
def test_intents_and_slots(sentence, rule, slots):
    saved = grammar_from_text(SOURCE).to_json()
    found = check(Grammar.from_json(saved).with_lists(LISTS), sentence)
    assert (found.rule, found.slots) == (rule, slots)


def test_numbers_are_written_in_digits_and_keep_their_words_span():
    parser = Parser(grammar_from_text(SOURCE, lists=LISTS), {"%": [("percent",)]})
    found = parser.parse(["open", "gate", "to", "a", "hundred", "percent"])
    assert found.tokens[3:] == [("100", 3, 5), ("%", 5, 6)]
    assert parser.parse(["add", GARBAGE, "to", "my", "list"]).wildcard_slots == {"item"}


def test_the_lists_of_a_home_start_empty():
    grammar = load_grammar("home-assistant")
    assert grammar.language == "en"
    assert check(grammar, "what time is it").rule == "HassGetCurrentTime"
    assert check(grammar, "turn on the kitchen lights").status == "no_match"
    assert check(grammar, "turn on the den lights", lists={"area": ["den"]}).rule == "HassTurnOn"


@pytest.mark.parametrize(("language", "count"), [("en", 150), ("fr", 30)])
def test_sampled_sentences_mean_what_they_do_to_hassil(language, count):
    grammar = load_grammar("home-assistant", lists=home_lists(), language=language)
    reference = Hassil(intents.get_intents(language), home_lists())
    sampled = list(sampled_meanings(grammar, count))
    assert len(sampled) == count
    assert [(rule, slots) for _, rule, slots in sampled] == [
        reference.meaning(text) for text, _, _ in sampled
    ]


def random_template(rng, depth):
    parts = []
    for _ in range(rng.randint(1, 2 if depth > 1 else 3)):
        if depth and rng.random() < 0.5:
            inner = [random_template(rng, depth - 1) for _ in range(2)]
            parts.append(rng.choice(["[{}]", "({}|{})", "[{}|{}]", " ({};{}) "]).format(*inner))
        else:
            parts.append(rng.choice(["a", "b", "c ", " d", "e f"]))
    return "".join(parts)


@pytest.mark.parametrize("seed", range(40))
def test_joined_word_parts_give_the_sentences_that_hassil_lists(seed):
    template = f"x{random_template(random.Random(seed), 1 + seed % 2)}"
    listed = hassil.sample.sample_sentence(hassil.parse_sentence(template))
    expected = {tuple(text.split()) for text in listed}
    grammar = grammar_from_text(sentences(template))
    parser = Parser(grammar, {})
    assert all(parser.parse(words) for words in sorted(expected)[:200])
    assert set(map(tuple, sample_sentences(grammar, 30, np.random.default_rng(0)))) <= expected


_BOMB = "a: &a [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (sentences("go (on"), r"a\.yaml:5: in A, cannot read the template"),
        (sentences("go <nowhere>"), r"a\.yaml:5: in A, rule <nowhere> is not defined"),
        (sentences("go {nowhere}"), r"a\.yaml:5: rule <nowhere> is not defined(.|\n)*--list"),
        (sentences("go <a>") + "expansion_rules: {a: 'x [<a>]'}", "contains itself"),
        (sentences("go {b}") + "lists: {b: {values: [on]}}", r":6: .* True\n.*double quotes"),
        (sentences("go {b}") + "lists: {b: {range: {from: 9, to: 1}}}", "range of b"),
        (sentences("go {0..99999999:n}"), "limit of 10,001 numbers"),
        (sentences("(a;b;c;d;e;f;g;h;i)"), "limit of 8 parts"),
        (sentences("a") + "  A: {data: []}", r":6: 'A' is given twice"),
        ("intents:\n  A:\n\tdata: x", r":3: broken YAML"),
        ("intents: !!python/object/apply:os.getcwd []", "broken YAML"),
        (_BOMB + "intents: *i", "aliases written out"),
        ("intents: &a [*a]", "aliases written out"),
        ("- milk\n- eggs", "has no intents"),
    ],
)
def test_faults_name_the_line_and_the_cause(tmp_path, text, message):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(AsrError, match=message):
        load_grammar(tmp_path / "a.yaml")


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.data())
def test_a_damaged_file_loads_or_gives_an_asr_error(tmp_path_factory, data):
    import yaml

    source = place = yaml.safe_load(SOURCE.replace("<the>", "the"))
    for _ in range(data.draw(st.integers(1, 8))):
        if isinstance(place, dict | list) and place:
            keys = list(place) if isinstance(place, dict) else range(len(place))
            parent, key = place, data.draw(st.sampled_from(keys[::-1]))
            place = parent[key]
    junk = [None, True, -1, "", "()", "[a", "{}", "a|", "{:}", "<>", [], [[]], {}, {"in": 1}]
    parent[key] = data.draw(st.sampled_from(junk))
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(source))
    with contextlib.suppress(AsrError):
        grammar = load_grammar(path, lists=LISTS)
        for _, _, slots in sampled_meanings(Grammar.from_json(grammar.to_json()), 3):
            json.dumps(slots, allow_nan=False)
