"""Letting Whisper's decoder vote among the words of an n-gram's lattice."""

from dataclasses import replace

import numpy as np
from rapidfuzz.distance import Levenshtein

from wfst_asr.core.words import fold
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.proposals import bare, proposed_words
from wfst_asr.lattice.words import WordLattice, is_spoken
from wfst_asr.lexicon.spoken import readings

_AGREEING, _DIFFERING = -2.0, 2.0  # added to the cost of a word that Whisper has there, or has not
_LEEWAY = 0.06  # seconds


def guided(lattice: WordLattice, hypothesis: Hypothesis) -> WordLattice:
    """Return the lattice with Whisper's vote in its graph costs.

    Whisper's words have no times, so they borrow those of the best path's words around them.
    """
    decoder, labels = hypothesis.decoder, {fold(word): n for n, word in enumerate(lattice.words)}
    written = [w for window in hypothesis.windows or () for w in proposed_words(hypothesis, window)]
    said: list[str] = []
    for word in written:
        ways = [(bare(word),), *readings(word, labels, decoder.language)]
        said += max(ways, key=lambda way: bool(way) and all(part in labels for part in way))
    best = lattice.pruned(0)
    arcs = [arc for arc, n in enumerate(best.label.tolist()) if n and is_spoken(best.words[n])]
    starts = np.append(best.seconds[best.source[arcs]], np.inf)
    ends = np.append(0, best.seconds[best.target[arcs]])
    middles = (lattice.seconds[lattice.source] + lattice.seconds[lattice.target]) / 2
    agreeing = np.zeros(len(middles), bool)
    for run in Levenshtein.opcodes([fold(best.words[best.label[arc]]) for arc in arcs], said):
        for at, word in enumerate(said[run.dest_start : run.dest_end], run.src_start):
            first, end = (at, at + 1) if run.tag == "equal" else (run.src_start, run.src_end)
            # Where the two differ, the word may lie anywhere from the one before to the one after.
            reach = 0 if run.tag == "equal" else 1
            low, high = starts[max(first - reach, 0)], ends[min(end + reach, len(arcs))]
            low, high = (0 if first < reach else low), (np.inf if end + reach > len(arcs) else high)
            near = (middles > low - _LEEWAY) & (middles < high + _LEEWAY)
            agreeing |= near & (lattice.label == labels.get(word, -1))
    votes = np.where(agreeing, _AGREEING, _DIFFERING) * (lattice.label > 0)
    return replace(lattice, graph_cost=lattice.graph_cost + votes)
