"""pynini, kaldifst and arrays give a grammar the same sentences and costs."""

import sys

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.compiler import hclg, lg, pauses
from wfst_asr.compiler.build import build_graph
from wfst_asr.compiler.request import GraphRequest
from wfst_asr.core.phones import SILENCE
from wfst_asr.search.search import Pruning, Search

WORDS = "a", "an", "and", "to", "two", "too", "on", "off", "the", "then", "light", "lights"
EVERY_PATH = Pruning(acoustic_scale=1.0, beam=1e9, max_active=10**9)


def random_rule(rng, depth=3):
    if not depth:
        return rng.choice(WORDS)
    a, b = random_rule(rng, depth - 1), random_rule(rng, rng.integers(depth))
    forms = "{} {}", "{} {}", "({} | {})", "(/1/ {} | /3/ {})", "[{}] {}", "({})* {}", "{} ({})+"
    return rng.choice(forms).format(a, b)


def random_scores(rng, model):
    """Noise, with stretches that favour silence so that the cost of pauses counts."""
    scores = rng.normal(size=(120, model.tree.num_pdfs)).astype("f4")
    for begin in rng.integers(110, size=3):
        scores[begin : begin + 25, model.pdfs_of_phone(SILENCE)] += 4
    return scores


def endings(compiled, scores):
    """Return the cost of the best whole sentence after each tenth frame."""
    search, found = Search(compiled.graph, EVERY_PATH), []
    for block in np.split(scores[:, compiled.graph.pdfs], 12):
        search.advance(block)
        found.append(path.cost if (path := search.best_path()).complete else np.inf)
    return found


def sentences(compiled, longest=3):
    """Return the sentences of up to so many words, and the beginnings of longer ones."""
    graph = compiled.graph
    first, targets = graph.states["first"].tolist(), graph.arcs["target"].tolist()
    written = graph.words_on(np.arange(len(targets))).tolist()
    reached = {(graph.start, ())}
    for state, words in (queue := list(reached)):
        for arc in range(first[state], first[state + 1]) if len(words) <= longest else ():
            step = targets[arc], words + (compiled.words[written[arc]],) * (written[arc] > 0)
            if step not in reached:
                reached.add(step)
                queue.append(step)
    return {w for state, w in reached if len(w) > longest or graph.final[state] < np.inf}


@pytest.mark.parametrize("binding", [pytest.param("pynini", marks=pytest.mark.pynini), "kaldifst"])
@pytest.mark.parametrize("seed", range(16))
def test_openfst_and_arrays_agree_on_a_random_grammar(seed, binding, monkeypatch):
    pytest.importorskip(binding)
    monkeypatch.setitem(sys.modules, {"pynini": "kaldifst", "kaldifst": "pynini"}[binding], None)
    monkeypatch.setattr(pauses, "LONG_PAUSE", 10)
    rng, model = np.random.default_rng(seed), asr.load_model()
    request = GraphRequest(asr.grammar_from_text(f"public <a> = {random_rule(rng)};"))
    with monkeypatch.context() as patch:
        patch.delattr(hclg, "apply_hmms")
        composed = build_graph(request, model)
    monkeypatch.setattr(hclg, "OPENFST_UP_TO", 0)
    monkeypatch.setattr(lg, "_OPENFST_UP_TO", 0)
    arrays = build_graph(request, model)

    assert sentences(composed) == sentences(arrays) != set()
    for scores in (random_scores(rng, model) for _ in range(3)):
        expected = endings(arrays, scores)
        assert endings(composed, scores) == pytest.approx(expected, abs=5e-3)
        assert min(expected) < np.inf
