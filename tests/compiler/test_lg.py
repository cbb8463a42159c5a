import itertools
import math
import sys
from collections import defaultdict

import numpy as np
import pytest

from wfst_asr.compiler import lg as lg_module
from wfst_asr.compiler import words as words_module
from wfst_asr.compiler.lg import PhoneGraphs, compile_lg, g_fst, l_fst, lg_fst
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.errors import AsrError
from wfst_asr.core.order import topological_order
from wfst_asr.core.phones import PhoneSet
from wfst_asr.core.words import GARBAGE
from wfst_asr.fst.operations import remove_epsilons, trim
from wfst_asr.lexicon.entries import Pronunciation

PHONES = PhoneSet.of(["A", "B", "C"])


def say(text, *numbers):
    return Pronunciation(tuple(text.split()), *numbers)


LEXICON = {
    "a": [say("A"), say("A B", 0.5)],
    "ab": [say("A B")],
    "abc": [say("A B C")],
    "cbc": [say("C B C"), say("C A B C", 0.25)],
    "hush": [say("SIL")],
}
OWN_PAUSES = LEXICON | {"a": [say("A", 1, 0.2), say("A B", 0.5, 1.0)], "abc": [say("A B C", 1, 0)]}
WORDS = ["", "A", "ab", "abc", "cbc", "hush", "unknown"]


def acceptor(arcs, finals):
    return ArrayFst.of([(s, t, word, word, cost) for s, t, word, cost in arcs], finals)


def paths(machine, max_words, max_epsilons=3):
    """List (input labels, output labels, cost) of each path, within bounds."""
    leaving = defaultdict(list)
    columns = machine.source, machine.target, machine.ilabel, machine.olabel, machine.cost
    for source, *arc in zip(*(column.tolist() for column in columns), strict=True):
        leaving[source].append(arc)
    waiting = [(machine.start, (), (), 0.0, 0)]
    for state, read, written, cost, idle in waiting:
        if machine.final[state] < np.inf:
            yield read, written, cost + float(machine.final[state])
        for target, i, o, more in leaving[state]:
            quiet = 0 if i else idle + 1
            if len(written) + (o > 0) <= max_words and quiet <= max_epsilons:
                arrival = read + (i,) * (i > 0), written + (o,) * (o > 0), cost + more, quiet
                waiting.append((target, *arrival))


def named(machine, max_words):
    for read, written, cost in paths(machine, max_words):
        yield " ".join(map(PHONES.label_name, read)), written, cost


def spoken(g, lexicon, silence, max_words):
    """The oracle: every sentence of G, with every choice of pronunciations and pauses."""
    for _, sentence, cost in paths(g, max_words):
        entries = [lexicon.get(WORDS[word].lower(), []) for word in sentence]
        for ways in itertools.product(*entries):
            chances = [silence, *(silence if w[2] is None else w[2] for w in ways)]
            for pauses in itertools.product([False, True], repeat=len(chances)):
                chance = math.prod(c if p else 1 - c for c, p in zip(chances, pauses, strict=True))
                chance *= math.prod(way.probability for way in ways)
                said = ["SIL"] * pauses[0]
                for way, pause in zip(ways, pauses[1:], strict=True):
                    size = len(way.phones)
                    marks = "S" if size == 1 else "B" + "I" * (size - 2) + "E"
                    said += [*map("{}_{}".format, way.phones, marks), *["SIL"] * pause]
                if chance:
                    yield " ".join(said), sentence, cost - math.log(chance)


def fold_costs(listed, combine):
    costs = defaultdict(list)
    for phones, words, cost in listed:
        costs[phones, words].append(cost)
    return {key: combine(values) for key, values in costs.items()}


def log_sum(costs):
    return -np.logaddexp.reduce(np.negative(costs))


def random_g(seed, *, epsilon_cycles):
    rng = np.random.default_rng(seed)
    arcs = [(0, 3, 1 + seed % 4, 1.0)]
    for _ in range(rng.integers(3, 10)):
        source, target, word = *rng.integers(4, size=2), rng.choice([0, 0, 1, 1, 2, 3, 4, 5, 6])
        if word or epsilon_cycles:
            arcs.append((source, target, word, rng.uniform(1, 3)))
        elif source < target:
            arcs.append((source, target, word, rng.uniform(-0.3, 1)))
    return acceptor(arcs, {3: 0.25, int(rng.integers(4)): 0.5})


def options(seed):
    return [LEXICON, LEXICON, OWN_PAUSES][seed % 3], [0.5, 0.2, 0.0, 0.5, 1.0][seed % 5]


@pytest.mark.parametrize("direct", [False, True])
@pytest.mark.parametrize("seed", range(45))
def test_lg_keeps_the_best_cost_of_every_way_to_say_every_sentence(seed, direct, monkeypatch):
    if direct:
        monkeypatch.setattr(lg_module, "_OPENFST_UP_TO", 0)
    g, (lexicon, silence) = random_g(seed, epsilon_cycles=seed % 2), options(seed)

    lg = compile_lg(g, WORDS, lexicon, PHONES, silence_probability=silence)

    expected = fold_costs(spoken(g, lexicon, silence, 2), min)
    assert fold_costs(named(lg, 2), min) == pytest.approx(expected, abs=1e-3)
    assert lg.ilabel.all()
    assert trim(lg).num_states == lg.num_states


@pytest.mark.parametrize("seed", range(30))
def test_transcript_graphs_keep_sums_over_paths(seed):
    g, (lexicon, silence) = random_g(seed, epsilon_cycles=False), options(seed)
    expected = pytest.approx(fold_costs(spoken(g, lexicon, silence, 2), log_sum), abs=1e-4)

    graph = PhoneGraphs(WORDS, lexicon, PHONES, silence_probability=silence).compose(g)

    assert fold_costs(named(graph, 2), log_sum) == expected
    assert {PHONES.label_name(i)[-1] for i in graph.ilabel[graph.olabel > 0]} <= {"B", "S"}
    assert graph.ilabel.all() or not g.ilabel.all()


def numbered_vocabulary(size):
    spellings = itertools.islice(itertools.product("ABC", repeat=7), size)
    lexicon = {f"w{at}": [Pronunciation(phones)] for at, phones in enumerate(spellings, 1)}
    return ["", *lexicon], lexicon


def best_sentences(machine, max_words):
    words_only = remove_epsilons(words_module.relabel(machine, machine.olabel))
    return fold_costs(paths(words_only, max_words), min)


@pytest.mark.parametrize("cyclic", [False, True])
def test_back_off_epsilons_stay_and_form_no_cycle(cyclic):
    words, lexicon = numbered_vocabulary(150)
    arcs = [(0, word, word, 4 + word / 100) for word in range(1, 151)]
    arcs += [(word, 0, 0, -0.5 + word / 100) for word in range(1, 151)]
    arcs += [(word, 151 - word, 151 - word, 1.0) for word in range(1, 151)]
    g = acceptor(arcs + [(0, 1, 0, 2.0)] * cyclic, {0: 1.0, 7: 0.1})

    lg = compile_lg(g, words, lexicon, PHONES, silence_probability=0)

    assert lg.num_arcs < 5000
    assert best_sentences(lg, 1) == pytest.approx(best_sentences(g, 1), abs=1e-3)
    idle = lg.ilabel == 0
    assert topological_order(lg.num_states, lg.source[idle], lg.target[idle]) is not None


def test_trees_are_as_small_as_openfst_makes_them(monkeypatch):
    words, lexicon = numbered_vocabulary(200)
    g = acceptor([(0, 1, word, word / 64) for word in range(1, 201)], {1: 0})
    by_openfst = compile_lg(g, words, lexicon, PHONES)
    monkeypatch.setattr(lg_module, "_OPENFST_UP_TO", 0)

    direct = compile_lg(g, words, lexicon, PHONES)

    assert (direct.num_states, direct.num_arcs) == (by_openfst.num_states, by_openfst.num_arcs)
    assert sorted(direct.cost) == pytest.approx(sorted(by_openfst.cost), abs=1e-4)


def test_a_grammar_that_determinises_exponentially_compiles_as_it_is():
    arcs = [(0, 0, 2, 0), (0, 0, 3, 0), (0, 1, 2, 0)]
    arcs += [(state, state + 1, word, 0) for state in range(1, 60) for word in (2, 3)]

    assert compile_lg(acceptor(arcs, {60: 0}), WORDS, LEXICON, PHONES).num_arcs < 2000


def test_a_long_run_of_optional_words_stays_linear():
    arcs = [(state, state + 1, word, 0) for state in range(3000) for word in (0, 2 + state % 3)]

    assert compile_lg(acceptor(arcs, {3000: 0}), WORDS, LEXICON, PHONES).num_arcs < 100_000


def test_a_blow_up_is_refused_by_name(monkeypatch):
    real = words_module.run_bounded
    monkeypatch.setattr(
        words_module, "run_bounded", lambda *job, **_: real(*job, seconds=1, memory=20 << 20)
    )
    size = 4000  # one epsilon cycle through them all: removing it gives every state every arc
    arcs = [(state, (state + 1) % size, word, 1) for state in range(size) for word in (0, 2)]

    with pytest.raises(AsrError, match="rule <ring> is too complex"):
        compile_lg(acceptor(arcs, {0: 0}), WORDS, LEXICON, PHONES, blame="rule <ring>")


def test_stress_that_the_model_lacks_is_merged_and_counted_once():
    lexicon = {"a": [say("A0", 0.5), say("A1")]}
    graphs = PhoneGraphs(["", "a", GARBAGE], lexicon, PHONES, silence_probability=0)

    graph = graphs.compose(acceptor([(0, 1, 1, 0), (1, 2, 2, 0)], {2: 0}))

    assert list(named(graph, 2)) == [("A_S <any>_S", (1, 2), 0.0)]


@pytest.mark.parametrize(
    ("lexicon", "message"),
    [({"a": [say("A Q")]}, "'A' is pronounced with Q"), ({}, "no sentence")],
)
def test_a_lexicon_that_cannot_serve_is_refused(lexicon, message):
    with pytest.raises(AsrError, match=message):
        compile_lg(acceptor([(0, 1, 1, 0)], {1: 0}), WORDS, lexicon, PHONES)


def test_a_grammar_of_only_the_empty_sentence_is_silence(monkeypatch):
    for limit in 100, -1:
        monkeypatch.setattr(lg_module, "_OPENFST_UP_TO", limit)
        lg = compile_lg(acceptor([], {0: 0}), [""], {}, PHONES)
        assert sorted(phones for phones, _, _ in named(lg, 0)) == ["", "SIL"]


@pytest.mark.pynini
def test_exported_stages_compose_and_determinise_with_their_symbols():
    pynini = pytest.importorskip("pynini")
    g = acceptor([(0, 1, 1, 0.5), (0, 1, 2, 0.25), (1, 2, 3, 0)], {1: 0, 2: 0})

    composed = pynini.determinize(pynini.compose(l_fst(WORDS, LEXICON, PHONES), g_fst(g, WORDS)))
    compiled = lg_fst(compile_lg(g, WORDS, LEXICON, PHONES), WORDS, PHONES)

    def sentences(fst):
        return sorted(fst.paths(output_token_type=fst.output_symbols()).ostrings())

    assert sentences(composed) == sentences(compiled)
    assert set(sentences(compiled)) == {"A", "ab", "A abc", "ab abc"}
    assert composed.input_symbols().member("B_E#1")


def test_without_openfst_transcripts_work_and_compiling_says_what_to_do(monkeypatch):
    monkeypatch.setitem(sys.modules, "pynini", None)
    monkeypatch.setitem(sys.modules, "kaldifst", None)
    g = acceptor([(0, 1, 2, 0)], {1: 0})

    assert len(list(named(PhoneGraphs(WORDS, LEXICON, PHONES).compose(g), 1))) == 4
    with pytest.raises(AsrError, match=r"(?s)needs pynini or kaldifst.*pip.*--graph"):
        compile_lg(g, WORDS, LEXICON, PHONES)
