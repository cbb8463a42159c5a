"""Searching a transcript's graph, where only the few pdfs near the search's front are scored."""

from dataclasses import replace

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.base import Emissions
from wfst_asr.search.search import Path, Pruning, Search

_BLOCK_FRAMES = 80
_EPSILON_STEPS = 4
_UNSCORED = -1e4  # for a pdf further ahead than any path could get


def advance_sparsely(search: Search, emissions: Emissions, features: Floats) -> None:
    """Consume features, scoring in each block only the pdfs that the search can reach in it."""
    pdfs = search.graph.pdfs
    scores = np.full((min(_BLOCK_FRAMES, len(features)), len(pdfs)), _UNSCORED, np.float32)
    for begin in range(0, len(features), _BLOCK_FRAMES):
        block = features[begin : begin + _BLOCK_FRAMES]
        columns = search.upcoming_columns(len(block) + _EPSILON_STEPS)
        if not len(columns):
            return
        scores[: len(block), columns] = emissions.scorer(pdfs[columns])(block)
        search.advance(scores[: len(block)])


def force(
    search: Search,
    emissions: Emissions,
    features: Floats,
    pruning: Pruning,
    start: int | None = None,
) -> Path | None:
    """Return the best complete path, widening the beam once if need be; None if there is none."""
    for beam in pruning.beam, 5 * pruning.beam:
        search.reset(start, pruning=replace(pruning, beam=beam))
        advance_sparsely(search, emissions, features)
        path = search.best_path()
        if path is not None and path.complete and search.frame == len(features):
            return path
    return None
