"""C and H against spelling out every path, phone by phone and state by state."""

import itertools
import math
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from wfst_asr.compiler import hclg, pauses
from wfst_asr.compiler.hclg import compile_graph, compile_transcripts, side_by_side, starts_of
from wfst_asr.compiler.hmm import STATE_MARK
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.phones import SILENCE, PhoneSet, Position, label_of, phone_of
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.frontend import Frontend
from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import CENTRE, LEAF, LEFT, RIGHT, Tree
from wfst_asr.model.model import Model
from wfst_asr.search import graph as graph_module
from wfst_asr.search import layout
from wfst_asr.search.graph import NO_COLUMN, Graph

PHONES = PhoneSet.of("ABC")
SHAPES = (
    Topology.ergodic(4),
    Topology.left_to_right(1),
    Topology.left_to_right(2),
    Topology.left_to_right(3),
    Topology.left_to_right(3, skips=True),
    Topology((0, 0), np.array([[0.5, 0.5, 0], [0, 1, 0], [0, 0, 1]])),
)
WIDTHS = {"mono": [CENTRE], "left": [LEFT], "right": [RIGHT], "tri": [LEFT, RIGHT]}
FRAMES = 6


def random_model(rng, asked):
    shapes = [SHAPES[n] for n in rng.integers(len(SHAPES), size=len(PHONES))]
    topologies = tuple(t.reestimated(9 * rng.random(t.transitions.shape)) for t in shapes)
    nodes, leaves = [], itertools.count()

    def grow(depth):
        at = len(nodes)
        nodes.append((LEAF, next(leaves), 0, 0) if not depth else None)
        if depth:
            nodes[at] = (rng.choice(asked), rng.integers(6), grow(depth - 1), grow(depth - 1))
        return at

    roots = np.array([[grow(rng.integers(3)) for _ in range(4)] for _ in PHONES.names])
    questions = rng.random((6, PHONES.num_labels)) < 0.5
    tree = Tree(roots[phone_of(np.arange(PHONES.num_labels))], np.array(nodes), questions)
    frontend = Frontend.mfcc(Filterbank(), np.zeros(40))
    emissions = DiagonalGmm.single(*np.ones((2, tree.num_pdfs, 39)))
    return Model(frontend, PHONES, topologies, tree, emissions, np.zeros(0, np.uint8))


def random_phone_graph(rng, states=4):
    labels, arcs = rng.integers(1, PHONES.num_labels, size=4), []
    for state in range(states):
        arcs.append((state, (state + 1) % states, rng.choice(labels), 0, rng.integers(3)))
        source, target = rng.integers(states, size=2)
        label = 0 if source < target and rng.random() < 0.7 else rng.choice(labels)
        arcs.append((source, target, label, rng.integers(3), rng.integers(-1, 3)))
    return ArrayFst.of(arcs, {rng.integers(states): 0.5, 1: 0.0})


def phone_paths(machine, state, room):
    if machine.final[state] < math.inf:
        yield (), (), float(machine.final[state])
    for arc in np.flatnonzero(machine.source == state):
        label, word = int(machine.ilabel[arc]), int(machine.olabel[arc])
        if room or not label:
            for labels, words, cost in phone_paths(
                machine, machine.target[arc], room - (label > 0)
            ):
                yield ((label,) * (label > 0) + labels, (word,) * (word > 0) + words,
                       cost + float(machine.cost[arc]))  # fmt: skip


def state_paths(topology, row, room):
    if leaving := topology.transitions[row, -1]:
        yield (), -math.log(leaving)
    for state in np.flatnonzero(topology.transitions[row, :-1]) if room else ():
        for states, cost in state_paths(topology, state + 1, room - 1):
            yield (state, *states), cost - math.log(topology.transitions[row, state])


def spelled_out(machine, model, scale, mark_states):
    """The costs of all paths of up to FRAMES frames, by their (pdf, mark) frames and words."""
    found = defaultdict(list)
    for labels, words, cost in phone_paths(machine, machine.start, FRAMES):
        paths, padded = [((), cost)], (0, *labels, 0)
        for n, label in enumerate(labels):
            topology, longer = model.topologies[phone_of(label)], []
            pdfs = model.tree.lookup(np.array([[*padded[n : n + 3], s] for s in topology.slots]))
            for frames, so_far in paths:
                for states, step in state_paths(topology, 0, FRAMES - len(frames)):
                    marks = [(STATE_MARK + b) * (mark_states and a != b)
                             for a, b in itertools.pairwise(states)]  # fmt: skip
                    more = zip(pdfs[list(states)], [label, *marks], strict=True)
                    longer.append((frames + tuple(more), so_far + scale * step))
            paths = longer
        for frames, total in paths:
            found[frames, words].append(total)
    return found


def graph_paths(graph, start):
    found, waiting = defaultdict(list), [(start, (), (), 0.0)]
    arcs, states = graph.arcs.tolist(), graph.states
    written = graph.words_on(np.arange(len(arcs))).tolist()
    while waiting:
        state, frames, words, cost = waiting.pop()
        if graph.final[state] < math.inf:
            found[frames, words].append(cost + float(graph.final[state]))
        ways = [(*arcs[a], written[a]) for a in range(*states["first"][state : state + 2])]
        if states["loop_column"][state] != NO_COLUMN:
            ways.append(
                (state, float(states["loop_cost"][state]), states["loop_column"][state], 0, 0)
            )
        for target, step, column, mark, word in ways:
            more = () if column == NO_COLUMN else ((graph.pdfs[column], mark),)
            if len(frames + more) <= FRAMES:
                waiting.append((target, frames + more, words + (word,) * (word > 0), cost + step))
    return found


def assert_same_paths(found, expected):
    assert found.keys() == expected.keys()
    for key, costs in expected.items():
        assert sorted(found[key]) == pytest.approx(sorted(costs), abs=2e-3)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("seed", range(12))
def test_a_decoding_graph_has_each_path_once_with_its_cost(seed, width, monkeypatch):
    monkeypatch.setattr(hclg, "OPENFST_UP_TO", 0)
    rng = np.random.default_rng(seed)
    model, machine = random_model(rng, WIDTHS[width]), random_phone_graph(rng)

    graph = compile_graph(machine, model)

    expected = spelled_out(machine, model, model.settings.transition_scale, False)
    assert_same_paths(graph_paths(graph, graph.start), expected)


def distinct(paths):
    """Count paths with the same frames, words and cost as one, as OpenFst may."""
    ranked = {key: sorted(costs) for key, costs in paths.items()}
    return {
        key: [b for a, b in itertools.pairwise([-math.inf, *costs]) if b - a > 1e-4]
        for key, costs in ranked.items()
    }


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("seed", range(6, 11))
def test_openfst_composes_every_path_with_its_cost(seed, width, monkeypatch):
    monkeypatch.delattr(hclg, "apply_hmms")
    rng = np.random.default_rng(seed)
    model, machine = random_model(rng, WIDTHS[width]), random_phone_graph(rng)

    graph = compile_graph(machine, model)

    expected = spelled_out(machine, model, model.settings.transition_scale, False)
    assert_same_paths(distinct(graph_paths(graph, graph.start)), distinct(expected))


@pytest.mark.parametrize("seed", range(200, 230))
def test_the_economies_of_a_large_graph_change_no_path(seed, monkeypatch):
    monkeypatch.setattr(hclg, "OPENFST_UP_TO", 0)
    for module in hclg, layout, graph_module:
        monkeypatch.setattr(module, "LARGE", 0)
    rng = np.random.default_rng(seed)
    model, machine = random_model(rng, [LEFT, RIGHT]), random_phone_graph(rng)

    graph = compile_graph(machine, model)
    graph = Graph.from_arrays(graph.start, graph.to_arrays())

    expected = spelled_out(machine, model, model.settings.transition_scale, False)
    assert_same_paths(graph_paths(graph, graph.start), expected)
    assert graph.cheapest_first


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("seed", range(100, 106))
def test_training_graphs_compiled_together_neither_gain_nor_lose_a_path(seed, width):
    rng = np.random.default_rng(seed)
    model = random_model(rng, WIDTHS[width])
    machines = [random_phone_graph(rng) for _ in range(2)]

    graph = compile_transcripts(side_by_side(machines), model)

    for machine, start in zip(machines, starts_of(graph), strict=True):
        assert_same_paths(graph_paths(graph, start), spelled_out(machine, model, 1.0, True))


def test_words_that_end_alike_share_their_states():
    model = random_model(np.random.default_rng(0), [CENTRE])
    twice = [(0, 1, 12, 1, 0), (0, 2, 17, 2, 0), (1, 3, 24, 0, 0), (2, 4, 24, 0, 0)]
    once = [(0, 1, 12, 1, 0), (0, 2, 17, 2, 0), (1, 3, 24, 0, 0), (2, 3, 24, 0, 0)]

    apart = compile_graph(ArrayFst.of(twice, {3: 0, 4: 0}), model)

    assert apart.num_states == compile_graph(ArrayFst.of(once, {3: 0}), model).num_states


@pytest.mark.parametrize("seed", range(300, 330))
def test_a_pause_cost_gains_and_loses_no_path_and_makes_none_cheaper(seed):
    rng = np.random.default_rng(seed)
    model, machine = random_model(rng, WIDTHS["tri"]), random_phone_graph(rng)

    plain, charged = (compile_graph(machine, model, pause_cost=cost) for cost in (0, 50))

    before, after = graph_paths(plain, plain.start), graph_paths(charged, charged.start)
    assert after.keys() == before.keys()
    assert all(min(after[path]) > min(costs) - 2e-3 for path, costs in before.items())


@pytest.mark.parametrize("openfst_up_to", [0, hclg.OPENFST_UP_TO])
def test_only_a_pause_between_words_is_charged_and_its_cost_has_a_ceiling(
    openfst_up_to, monkeypatch
):
    monkeypatch.setattr(hclg, "OPENFST_UP_TO", openfst_up_to)
    monkeypatch.setattr(pauses, "LONG_PAUSE", 2)
    model = random_model(np.random.default_rng(0), WIDTHS["mono"])
    model = replace(
        model,
        topologies=(Topology.left_to_right(1),) * len(PHONES),
        tree=Tree.context_independent(phone_of(np.arange(PHONES.num_labels))[:, None].clip(0)),
        emissions=DiagonalGmm.single(*np.ones((2, len(PHONES), 39))),
    )
    pause, a = label_of(SILENCE, Position.BETWEEN), label_of(2, Position.SINGLE)
    steps = [(0, 1, pause, 0, 0), (2, 3, pause, 0, 0), (4, 5, pause, 0, 0)]
    steps += [(0, 2, a, 1, 0), (1, 2, a, 1, 0), (3, 4, a, 1, 0)]
    machine = ArrayFst.of(steps, {4: 0.0, 5: 0.0})

    plain, charged = (compile_graph(machine, model, pause_cost=cost) for cost in (0, 8))

    after, lengths = graph_paths(charged, charged.start), set()
    for (frames, words), costs in graph_paths(plain, plain.start).items():
        spoken = [n for n, (pdf, _) in enumerate(frames) if pdf != SILENCE]
        lengths.add(inner := spoken[-1] - spoken[0] + 1 - len(spoken))
        assert min(after[frames, words]) == pytest.approx(min(costs) + min(4 * (inner - 1), 8))
    assert lengths == {1, 2, 3, 4}
