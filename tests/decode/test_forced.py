import numpy as np
import pytest

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.decode.forced import ForcedAligner
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Pruning, Search


def chain(states):
    arcs = [(s + step, s + 1, s + 1, 0, 0.7) for s in range(states) for step in (0, 1)]
    graph = Graph.of(ArrayFst.of(arcs, {states: 0}), np.arange(-1, states), np.zeros(states + 1))
    means = np.random.default_rng(0).normal(size=(states, 8))
    return graph, DiagonalGmm.single(means, np.ones_like(means))


@pytest.mark.parametrize(("states", "most_frames"), [(20, 6), (400, 6), (400, 1)])
def test_scoring_few_pdfs_finds_the_path_of_scoring_all(states, most_frames):
    (graph, gmm), rng = chain(states), np.random.default_rng(1)
    spoken = np.repeat(np.arange(states), rng.integers(1, most_frames + 1, states))
    features = (gmm.means[spoken] + rng.normal(size=(len(spoken), 8))).astype("f4")
    search = Search(graph, Pruning(1.0, np.inf))
    search.advance(gmm.scorer(graph.pdfs)(features))

    path = ForcedAligner(graph, gmm, Pruning(1.0, 100.0)).force(features)

    assert path.frame_pdfs().tolist() == search.best_path().frame_pdfs().tolist()


@pytest.mark.parametrize("states", [20, 400])
def test_too_few_frames_give_no_path(states):
    graph, gmm = chain(states)
    assert ForcedAligner(graph, gmm, Pruning(1.0, 100.0)).force(gmm.means[1:]) is None
