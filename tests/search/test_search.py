"""The search against a listing of every path through tiny random graphs."""

import math
from collections import Counter
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.lattice.sentences import best_sentences
from wfst_asr.search import search as search_module
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Pruning, Search

PDF = np.array([-1, 0, 1, 2, 0, 1, 2])
MARK = np.array([0, 0, 0, 0, 1, 2, 3])
SCALE = 0.5
EXACT = Pruning(SCALE, math.inf, 10**6)


class Listed(NamedTuple):
    cost: float
    state: int
    words: tuple
    pdfs: tuple
    marks: tuple


def random_machine(rng, states=5, arcs=9):
    """Epsilon arcs follow a random order of the states, and costs may be negative."""
    rank, rows = rng.permutation(states), []
    for _ in range(arcs):
        source, target = rng.integers(states, size=2)
        silent = rank[source] < rank[target] and rng.random() < 0.6
        label = 0 if silent else rng.integers(1, len(PDF))
        rows.append((source, target, label, rng.choice([0, 0, 1, 2, 3]), rng.normal(0.3)))
    for state in range(states):
        rows.append((state, (state + 1) % states, rng.integers(1, len(PDF)), 0, rng.random()))
        if rng.random() < 0.5:
            rows.append((state, state, rng.integers(1, 4), 0, rng.random()))
    finals = {state: rng.normal() for state in range(states) if rng.random() < 0.4}
    return ArrayFst.of(rows, finals)


def every_path(machine, loglikes):
    arcs = list(zip(*(getattr(machine, name).tolist() for name in
                      ("source", "target", "ilabel", "olabel", "cost")), strict=True))  # fmt: skip
    waiting = [Listed(0.0, machine.start, (), (), ())]
    while waiting:
        path = waiting.pop()
        frame = len(path.pdfs)
        if frame == len(loglikes):
            yield path
        for source, target, label, word, cost in arcs:
            if source == path.state and (label == 0 or frame < len(loglikes)):
                cost -= SCALE * float(loglikes[frame, PDF[label]]) if label else 0
                yield_pdf = (PDF[label],) if label else ()
                waiting.append(Listed(
                    path.cost + cost, target, path.words + (word,) * (word > 0),
                    path.pdfs + yield_pdf, path.marks + (MARK[label],) * int(MARK[label] > 0),
                ))  # fmt: skip


def endings(machine, loglikes):
    """The complete paths, cheapest first; or all paths if none is complete."""
    paths = list(every_path(machine, loglikes))
    stopped = [p._replace(cost=p.cost + float(machine.final[p.state])) for p in paths]
    return sorted([path for path in stopped if path.cost < math.inf] or paths)


def small_case(seed):
    rng = np.random.default_rng(seed)
    machine = random_machine(rng)
    return machine, rng.normal(-3, 2, (seed % 5, 3)).astype(np.float32)


def searched(machine, loglikes, pruning):
    graph = Graph.of(machine, PDF, MARK)
    search = Search(graph, pruning)
    search.advance(loglikes[:, graph.pdfs])
    return search


def lattice_paths(lattice):
    costs, paths = lattice.costs(SCALE), {0: [(0.0, (), ())]}
    for arc in range(len(costs)):
        word, pdf = int(lattice.word[arc]), int(lattice.pdf[arc])
        paths.setdefault(lattice.target[arc], []).extend(
            (cost + costs[arc], words + (word,) * (word > 0), pdfs + (pdf,) * (pdf >= 0))
            for cost, words, pdfs in paths[lattice.source[arc]]
        )
    return sorted(paths[lattice.num_nodes - 1])


@pytest.mark.parametrize("seed", range(100))
def test_the_best_path_is_the_cheapest_of_all(seed):
    machine, loglikes = small_case(seed)
    best = endings(machine, loglikes)[0]

    path = searched(machine, loglikes, EXACT).best_path()

    assert path.cost == pytest.approx(best.cost, abs=1e-4)
    assert (tuple(path.words), tuple(path.frame_pdfs())) == (best.words, best.pdfs)
    assert tuple(path.mark[path.mark > 0]) == best.marks
    assert (path.state, path.complete) == (best.state, machine.final[best.state] < math.inf)
    by_frame = loglikes[np.arange(len(loglikes)), list(best.pdfs)]
    by_step = np.diff(np.append(0, np.cumsum(by_frame))[path.frames])
    assert path.loglike == pytest.approx(by_step, abs=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_each_token_is_the_best_path_into_its_state(seed):
    machine, loglikes = small_case(seed)
    best = {path.state: path for path in sorted(every_path(machine, loglikes), reverse=True)}
    search = searched(machine, loglikes, EXACT)

    states, costs = search.active()

    least = min(path.cost for path in best.values())
    assert sorted(states) == sorted(best)
    assert costs == pytest.approx([best[state].cost - least for state in states], abs=1e-4)
    for token, state in enumerate(states):
        assert tuple(search.best_path(token=token).words) == best[state].words


@pytest.mark.parametrize("seed", range(60))
def test_an_unpruned_lattice_holds_every_path_once(seed):
    machine, loglikes = small_case(seed)
    listed = endings(machine, loglikes)

    lattice = searched(machine, loglikes, replace(EXACT, lattice_beam=math.inf)).lattice()

    found = lattice_paths(lattice)
    assert Counter(path[1:] for path in found) == Counter((p.words, p.pdfs) for p in listed)
    assert [path[0] for path in found] == pytest.approx([p.cost for p in listed], abs=1e-4)
    posteriors, total = lattice.posteriors(SCALE)
    assert math.exp(-total) == pytest.approx(sum(math.exp(-p.cost) for p in listed), rel=1e-4)
    expected, occupancy = np.zeros((2, *loglikes.shape))
    for path in listed:
        expected[np.arange(len(loglikes)), list(path.pdfs)] += math.exp(total - path.cost)
    emits = lattice.pdf >= 0
    frames = lattice.frames()[lattice.source[emits]]
    np.add.at(occupancy, (frames, lattice.pdf[emits]), posteriors[emits])
    assert occupancy == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(60))
def test_a_pruned_lattice_holds_the_paths_within_its_beam_and_no_other_arcs(seed):
    machine, loglikes = small_case(seed)
    listed = endings(machine, loglikes)
    limit = listed[0].cost + 2

    lattice = searched(machine, loglikes, replace(EXACT, lattice_beam=2)).lattice()

    close = [path[0] for path in lattice_paths(lattice) if path[0] <= limit]
    assert close == pytest.approx([p.cost for p in listed if p.cost <= limit], abs=1e-4)
    forward, backward = np.full((2, lattice.num_nodes), np.inf)
    forward[0] = backward[-1] = 0
    arcs = list(zip(lattice.source, lattice.target, lattice.costs(SCALE), strict=True))
    for source, target, cost in arcs:
        forward[target] = min(forward[target], forward[source] + cost)
    for source, target, cost in reversed(arcs):
        backward[source] = min(backward[source], backward[target] + cost)
    assert all(forward[s] + cost + backward[t] <= limit + 1e-3 for s, t, cost in arcs)


@pytest.mark.parametrize("seed", range(30))
def test_the_best_sentences_are_the_cheapest_distinct_ones(seed):
    machine, loglikes = small_case(seed)
    best = {}
    for path in endings(machine, loglikes):
        best.setdefault(path.words, path.cost)
    lattice = searched(machine, loglikes, replace(EXACT, lattice_beam=math.inf)).lattice()

    arcs = lattice.source, lattice.target, lattice.word, lattice.costs(SCALE)
    sentences = best_sentences(lattice.num_nodes, *arcs, 4)

    assert [cost for _, cost in sentences] == pytest.approx(list(best.values())[:4], abs=1e-4)
    assert all(best[words] == pytest.approx(cost, abs=1e-4) for words, cost in sentences)


def large_case(seed, frames=150):
    rng = np.random.default_rng(seed)
    graph = Graph.of(random_machine(rng, 200, 500), PDF, MARK)
    return graph, rng.normal(-3, 2, (frames, 3)).astype(np.float32), rng


def outcome(search):
    path, lattice = search.best_path(), search.lattice()
    arcs = zip(lattice.frames()[lattice.source], lattice.pdf, lattice.word, lattice.graph_cost,
               lattice.loglike, strict=True)  # fmt: skip
    return path.cost, path.frames.tolist(), path.words.tolist(), path.loglike.tolist(), sorted(arcs)


@pytest.mark.parametrize("seed", range(12))
def test_neither_tiny_buffers_nor_cutting_the_input_changes_anything(seed, monkeypatch):
    graph, scores, rng = large_case(seed)
    pruning = Pruning(SCALE, 8, 40 if seed % 2 else 1000, 2)
    roomy = Search(graph, pruning)
    roomy.advance(scores)
    monkeypatch.setattr(search_module, "_FIRST_TOKENS", 2)
    monkeypatch.setattr(search_module, "_FIRST_STEPS", (2, 2))

    cramped = Search(graph, pruning)
    cramped.advance(scores[:9])
    cramped.reset()
    for piece in np.split(scores, np.sort(rng.integers(len(scores), size=20))):
        cramped._at["stamp"] = max(cramped._at["stamp"], 2**31 - 30_000)
        cramped.advance(piece)
        cramped.best_path(finished=False)

    assert outcome(cramped) == outcome(roomy)


def test_frames_can_share_a_row_of_scores():
    graph, scores, _ = large_case(0)
    rows = np.arange(len(scores)) // 3
    shared, plain = (Search(graph, Pruning(SCALE, 8, 1000, 2)) for _ in range(2))

    shared.advance(scores, rows)
    plain.advance(scores[rows])

    assert outcome(shared) == outcome(plain)


@pytest.mark.parametrize("seed", range(5))
def test_max_active_and_the_beam_bound_the_tokens(seed):
    graph, scores, _ = large_case(seed, 40)
    exact, few, narrow = (
        Search(graph, p) for p in (EXACT, Pruning(SCALE, 30, 20), Pruning(SCALE, 3))
    )

    for row in scores:
        for search in exact, few, narrow:
            search.advance(row[None])
        assert 1 <= len(few.active()[0]) <= 20
        assert narrow.active()[1].max() <= 3

    assert len(exact.active()[0]) > 100
    assert few.best_path(finished=False).cost >= exact.best_path(finished=False).cost - 1e-3


def test_memory_follows_the_beam_and_not_the_length():
    graph, scores, _ = large_case(0, 30_000)
    search = Search(graph, Pruning(SCALE, 12))

    search.advance(scores)

    path = search.best_path()
    assert path.loglike.sum() == pytest.approx(
        scores[np.arange(len(scores)), path.frame_pdfs()].sum(dtype=float), rel=1e-5
    )
    assert len(search._steps) <= 8 * len(path.pdf)


@pytest.mark.parametrize("ahead", [1, 3, 10])
def test_upcoming_columns_cover_all_that_the_search_then_reads(ahead):
    rng = np.random.default_rng(ahead)
    chain = [(n, n + 1, n + 1, 0, 0.5) for n in range(60)] + [
        (n, n, n, 0, 0.5) for n in range(1, 60)
    ]
    chain += [(n, n + 2, 0, 0, 1.0) for n in range(58) if n % 9 in (0, 2)]
    graph = Graph.of(ArrayFst.of(chain, {60: 0}), np.arange(-1, 60), np.zeros(61, int))
    scores = rng.normal(-3, 2, (30, 60)).astype(np.float32)
    dense, sparse = (Search(graph, Pruning(SCALE, 4)) for _ in range(2))

    dense.advance(scores)
    for block in np.split(scores, 30 // ahead):
        columns = sparse.upcoming_columns(ahead)
        assert len(columns) < 60
        sparse.advance(np.where(np.isin(range(60), columns), block, np.float32(1000)))

    assert sparse.best_path().cost == dense.best_path().cost


def test_a_search_whose_paths_have_all_died_has_no_result():
    machine = ArrayFst.of([(0, 1, 1, 1, 0.0)], {1: 0.0})
    search = searched(machine, np.zeros((3, 3), np.float32), replace(EXACT, lattice_beam=5))

    assert (search.best_path(), search.lattice(), search.frame) == (None, None, 3)


@pytest.mark.parametrize("scores", [np.zeros((2, 2)), np.full((2, 3), np.nan), np.zeros(3)])
def test_unfit_scores_are_refused(scores):
    with pytest.raises(ValueError, match="scores"):
        Search(large_case(0)[0], EXACT).advance(scores.astype(np.float32))


def test_a_cycle_that_consumes_no_audio_is_refused():
    with pytest.raises(ValueError, match="cycle"):
        Graph.of(ArrayFst.of([(0, 1, 0, 0, 1.0), (1, 0, 0, 0, 1.0)], {1: 0}), PDF, MARK)


@given(st.data())
def test_a_damaged_graph_is_refused_or_safe_to_search(data):
    machine, _ = small_case(data.draw(st.integers(0, 5)))
    graph = Graph.of(machine, PDF, MARK)
    arrays = {name: array.copy() for name, array in graph.to_arrays().items()}
    raw = arrays[data.draw(st.sampled_from(sorted(arrays)))].reshape(-1).view(np.uint8)
    raw[data.draw(st.integers(0, len(raw) - 1))] = data.draw(st.sampled_from([0, 1, 9, 127, 255]))

    try:
        damaged = Graph.from_arrays(graph.start, arrays)
    except ValueError:
        return
    search = Search(damaged, replace(EXACT, lattice_beam=5))
    search.advance(np.zeros((6, len(damaged.pdfs)), np.float32))

    assert set(search.active()[0]) <= set(range(graph.num_states))
    assert (search.best_path() is None) == (search.lattice() is None)
