import itertools
import math
import re
from collections import defaultdict

import numpy as np
import pytest

from wfst_asr.compiler.lg import PhoneGraphs, compile_lg
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import PhoneSet
from wfst_asr.core.resources import bundled
from wfst_asr.lexicon.entries import Pronunciation
from wfst_asr.lexicon.read import english_lexicon
from wfst_asr.lexicon.rules import read_rules, rules_from_text

PHONES = PhoneSet.of("ABC")
# Each context, and the same for `re`, on text with # at word boundaries and p for a pause.
CONTEXTS = {
    "": "",
    "A": "#?A#?",
    "[A B]": "#?[AB]#?",
    "[^ A]": "#?[BC]#?",
    "#": "#",
    "# B": "#B#?",
    "C #": "#?C#",
    "A* B": "(#?A)*#?B#?",
    "(A | B C)+ .": "(#?A|#?B#?C)+#?[ABC]#?",
    "(# | C) A?": "(#|#?C)(#?A)?#?",
    "SIL": "#?p#?",
}
TARGETS = {"A": ["A"], "B": ["B"], "[A C]": ["AC"], "A B": ["A", "B"], ". .": ["ABC"] * 2, "-": []}


def rewrite(words, target, new, left, right, probability):
    """The oracle: yield (words, cost) for each set of choices, by searching the whole text."""
    text = "#" + "".join(word + "#" for word in words)
    spots = [at for at, letter in enumerate(text) if letter != "#"]

    def fits(begin, end):
        before = text[: begin + (text[begin] == "#")]
        after = text[end - (text[end - 1] == "#") :]
        return re.search(f"({left})$", before) and re.match(right, after)

    sites = []  # each a mapping from places in the text to what is written there instead
    for number, at in enumerate(spots):
        span = spots[number : number + len(target)]
        if target:
            matches = all(text[s] in t for s, t in zip(span, target, strict=False))
            if len(span) == len(target) and matches and fits(at, span[-1] + 1):
                pieces = [*(new[i : i + 1] for i in range(len(span) - 1)), new[len(span) - 1 :]]
                sites.append(dict(zip(span, pieces, strict=True)))
        elif text[at] != "p":
            if (at == 1 or text[at - 2 : at] == "p#") and fits(at, at):
                sites.append({at - 0.25: new})
            if fits(at + 1, at + 1):
                sites.append({at + 0.25: new})

    def choose(sites, edits, chance):
        sites = [site for site in sites if not site.keys() & edits.keys()]
        if not sites:
            merged = sorted((dict(enumerate(text)) | edits).items())
            written = "".join(piece for _, piece in merged).split("#")[1:-1]
            yield tuple(w or old[-1] for w, old in zip(written, words, strict=True)), chance
            return
        likelier = max(probability, 1 - probability)
        yield from choose(sites[1:], edits | sites[0], chance * probability / likelier)
        if probability < 1:
            yield from choose(sites[1:], edits, chance * (1 - probability) / likelier)

    return [(written, -math.log(chance)) for written, chance in choose(sites, {}, 1.0)]


def apply(rule, words):
    across, *rest = rule
    if across:
        return rewrite(words, *rest)
    each = [rewrite((word,), *rest) for word in words]
    return [
        (tuple(word for (word,), _ in ways), sum(cost for _, cost in ways))
        for ways in itertools.product(*each)
    ]


def random_rule(rng):
    target, left, right = (str(rng.choice(list(table))) for table in (TARGETS, CONTEXTS, CONTEXTS))
    left, right = (side if rng.random() < 0.7 else "" for side in (left, right))
    new = str(rng.choice(["C", "BA", "A"] + ["", ""] * (target != "-")))
    across, probability = rng.random() < 0.6, float(rng.choice([1, 1, 0.5, 0.2, 0.9]))
    line = f"{'across' * across} optional {probability} {target} -> {' '.join(new or '-')}"
    rule = across, TARGETS[target], new, CONTEXTS[left], CONTEXTS[right], probability
    return f"{line} / {left} _ {right}", rule


def listed(graph, phones):
    """Return the costs of the paths of each phone string, checking that its marks make words."""
    costs, leaving = defaultdict(list), defaultdict(list)
    columns = graph.source, graph.target, graph.ilabel, graph.cost
    for source, *arc in zip(*(column.tolist() for column in columns), strict=True):
        leaving[source].append(arc)
    reached = [(graph.start, (), 0.0)]
    for state, labels, cost in reached:
        reached += [(to, (*labels, label), cost + more) for to, label, more in leaving[state]]
        if graph.final[state] == np.inf:
            continue
        names = [phones.label_name(label) for label in labels if label]
        assert re.fullmatch("(BI*E|S|L)*", "".join(name[-1] for name in names))
        text = " ".join(names).replace("SIL", "p_S")
        words = re.sub("_[ES] ?", "#", re.sub("_[BI] ", "", text)).split("#")[:-1]
        costs[tuple(words)].append(cost + float(graph.final[state]))
    return costs


def sentence(size):
    return ArrayFst.of([(at, at + 1, at + 1, at + 1, 0) for at in range(size)], {size: 0})


@pytest.mark.parametrize("seed", range(200))
def test_rules_agree_with_rewriting_strings(seed):
    rng = np.random.default_rng(seed)
    lines, cascade = zip(*(random_rule(rng) for _ in range(1 + (seed % 4 == 0))), strict=True)
    longest = 2 if len(lines) > 1 else 4
    words = ["".join(rng.choice(list("AABC"), rng.integers(1, longest + 1))) for _ in range(2)]
    lexicon = {word.lower(): [Pronunciation(tuple(word))] for word in words}
    expected = defaultdict(list)
    for pauses in itertools.product(["", "p"], repeat=3):
        said = tuple(filter(None, [pauses[0], words[0], pauses[1], words[1], pauses[2]]))
        ways = [(said, 3 * math.log(2))]
        for rule in cascade:
            ways = [(new, cost + more) for old, cost in ways for new, more in apply(rule, old)]
        for way, cost in ways:
            expected[way].append(cost)
    given = ["", *words], lexicon, PHONES
    rules = [rules_from_text("\n".join(lines))]

    transcript = listed(PhoneGraphs(*given, rules=rules).compose(sentence(2)), PHONES)
    compiled = listed(compile_lg(sentence(2), *given, rules=rules), PHONES)

    assert transcript.keys() == compiled.keys() == expected.keys(), (lines, words)
    for way, costs in expected.items():
        assert [min(transcript[way]), min(compiled[way])] == pytest.approx(
            [min(costs)] * 2, abs=1e-3
        )
        if cascade[0][0]:  # in a lexicon, equal pronunciations become one
            assert sorted(transcript[way]) == pytest.approx(sorted(costs), abs=1e-3)


def english(text, rules, extra=()):
    phones = PhoneSet.of(["AE", "AH", "AO", "ER", "EY", *"DKRSTW", *extra])
    words = ["", *text.split()]
    g = sentence(len(words) - 1)
    lg = compile_lg(g, words, english_lexicon(), phones, silence_probability=0, rules=[rules])
    return {" ".join(way) for way in listed(lg, phones)}


def test_flapping_sees_stress_that_the_model_lacks():
    flapping = read_rules(bundled("lexicons") / "flapping.rules")

    assert english("water", flapping) == {"WAOTER", "WAODER"}
    assert english("attack", flapping) == {"AHTAEK"}
    assert english("sat a", flapping) == {"SAET AH", "SAED AH", "SAET EY"}


def test_a_rule_declares_a_unit_that_only_a_model_trained_with_it_has():
    rules = rules_from_text("\nT -> DX / 1 _ 0", "tap.rules")

    assert english("water", rules, rules.outputs) == {"WAODXER"}
    with pytest.raises(AsrError, match=r"tap\.rules:2: the rule produces DX"):
        english("water", rules)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TT -> D", "TT is not a phone"),
        ("T -> D / 1 _ 0 # flapping", "(?s)flapping is not a phone.*//"),
        ("SIL -> D", "silence cannot be rewritten"),
        ("across T -> D / AO . . . . . . . . . . . . _", "more than 400 states"),
        ("optional - -> D\n" * 4, "over 1024 pronunciations"),
    ],
)
def test_a_rule_that_cannot_work_is_refused_with_its_line(text, message):
    with pytest.raises(AsrError, match=message) as caught:
        english("water", rules_from_text(text, "mine.rules"))
    assert str(caught.value).startswith("mine.rules:")


def test_a_stress_test_on_a_lexicon_without_stress_warns(caplog):
    lexicon = {"ab": [Pronunciation(("A", "B"))]}

    PhoneGraphs(["", "ab"], lexicon, PHONES, rules=[rules_from_text("B -> C / 1 _")])

    assert "marks no stress" in caplog.text


@pytest.mark.parametrize(("model", "said"), [("ABC", "C"), ("ABCa", "A")])
def test_letter_case_counts_only_where_the_model_has_both_spellings(model, said):
    phones, rules = PhoneSet.of(model), [rules_from_text("a -> C")]
    lexicon = {"a": [Pronunciation(("A",))]}

    graphs = PhoneGraphs(["", "a"], lexicon, phones, silence_probability=0, rules=rules)

    assert list(listed(graphs.compose(sentence(1)), phones)) == [(said,)]
