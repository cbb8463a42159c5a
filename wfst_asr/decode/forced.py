"""Searching transcripts' graphs, where only the few pdfs near the search's front need scores."""

from dataclasses import replace

import numpy as np

from wfst_asr.core.arrays import Floats
from wfst_asr.emissions.base import Emissions
from wfst_asr.search.graph import Graph
from wfst_asr.search.search import Path, Pruning, Search

_BLOCK_FRAMES = 128
_FEW_PDFS = 256  # scoring all of these costs less than choosing among them
_BRISK_PACE = 0.55  # states per frame, kept up for a whole block; ordinary speech has 0.3
_UNSCORED = -1e4  # for a pdf further ahead than any path should get


class ForcedAligner:
    """Finds complete paths through one graph. One instance serves one thread.

    Attributes:
        search: Holds the latest utterance, and its lattice if `pruning` keeps one.
    """

    def __init__(self, graph: Graph, emissions: Emissions, pruning: Pruning) -> None:
        self.search, self._emissions = Search(graph, pruning), emissions
        self._score_all = emissions.scorer(graph.pdfs) if len(graph.pdfs) <= _FEW_PDFS else None
        self._scores = np.full((_BLOCK_FRAMES, len(graph.pdfs)), _UNSCORED, np.float32)
        pace = _BRISK_PACE if pruning.lattice_beam is None else 1.0  # a sum needs every path
        self._attempts = (pruning, pace), (replace(pruning, beam=5 * pruning.beam), 1.0)

    def force(self, features: Floats, start: int | None = None) -> Path | None:
        """Return the best complete path, searching wider once if need be; None if there is none."""
        scores = self._score_all(features) if self._score_all else None
        for pruning, pace in self._attempts:
            self.search.reset(start, pruning=pruning)
            if scores is None:
                self._advance_sparsely(features, pace)
            else:
                self.search.advance(scores)
            path = self.search.best_path()
            if path is not None and path.complete and self.search.frame == len(features):
                return path
        return None

    def _advance_sparsely(self, features: Floats, pace: float) -> None:
        """Consume features, scoring in each block the pdfs that paths can reach at this pace."""
        for begin in range(0, len(features), _BLOCK_FRAMES):
            block = features[begin : begin + _BLOCK_FRAMES]
            steps = min(len(block), round(pace * _BLOCK_FRAMES))
            columns = self.search.upcoming_columns(steps)
            if not len(columns):
                return
            scores = self._scores[: len(block)]
            scores[:, columns] = self._emissions.scorer(self.search.graph.pdfs[columns])(block)
            self.search.advance(scores)
            scores.fill(_UNSCORED)
