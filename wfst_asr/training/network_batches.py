"""Endless batches of freshly distorted speech, with the pdf of each frame, for a network."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats, Ints
from wfst_asr.features.normalise import Norm
from wfst_asr.hmm.tree import CENTRE, SLOT, Tree
from wfst_asr.training.alignment import read_alignment
from wfst_asr.training.augment import variations
from wfst_asr.training.distort import Distorter
from wfst_asr.training.shard import Shard, normalised

STEP = 3
"""Frames for each row that the network gives."""

GAP = 4
"""Steps between clips: as far as one layer sees."""

_LONGEST = 450  # frames; a longer clip gives one stretch of this length, so that batches are varied
_UNDISTORTED, _EXCERPTS, _CAUSAL = 0.15, 0.3, 0.4


class Batch(NamedTuple):
    """N steps: their (N, D) features, and the (N, frames a step) pdfs, -1 between clips."""

    steps: Floats
    pdfs: Ints


@dataclass(frozen=True, eq=False)
class Batches:
    """Batch n depends only on the seed and on n, so workers and resumed runs agree."""

    shards: list[Shard]
    tree: Tree
    norm: Norm
    distorter: Distorter
    size: int
    seed: int

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self.seed, index])
        steps = np.zeros((self.size * STEP, len(self.norm.usual)), np.float32)
        pdfs = np.full(self.size * STEP, -1, np.int32)
        filled = 0
        for power, alignment in self._clips(rng):
            logs = _masked(normalised(power, self.norm, rng.random() < _CAUSAL), rng)
            padded = np.minimum(np.arange(len(logs) + -len(logs) % STEP), len(logs) - 1)
            frames = padded[: len(pdfs) - filled]
            steps[filled : filled + len(frames)] = logs[frames]
            pdfs[filled : filled + len(frames)] = self.tree.lookup(alignment[frames, : SLOT + 1])
            filled += len(frames) + GAP * STEP
            if filled >= len(pdfs):
                break
        return Batch(steps.reshape(self.size, -1), pdfs.reshape(self.size, STEP))

    @cached_property
    def _corpus(self) -> tuple[list[tuple[Floats, Ints]], np.ndarray]:
        """Each aligned clip's log powers and alignment, still on disk, and their running length."""
        clips = []
        for shard in self.shards:
            logs, table = shard.read("audio")["log_power"], read_alignment(shard)
            clips += [
                (logs[span], table[span]) for span in shard.spans if table[span.start, CENTRE]
            ]
        return clips, np.cumsum([max(len(table), _LONGEST) for _, table in clips])

    def _clips(self, rng: np.random.Generator) -> Iterator[tuple[Floats, Ints]]:
        clips, ends = self._corpus
        while True:
            logs, table = clips[ends.searchsorted(rng.integers(ends[-1]), "right")]
            begin = int(rng.integers(-_LONGEST // 2, max(len(logs) - _LONGEST // 2, 0)))
            begin = max(0, min(begin, len(logs) - _LONGEST))
            power = np.exp(logs[begin : begin + _LONGEST].astype(np.float32))
            alignment = table[begin : begin + _LONGEST]
            if rng.random() < _UNDISTORTED:
                yield power, alignment
            else:
                yield from variations(power, alignment, self.distorter, _EXCERPTS, rng)


def _masked(logs: Floats, rng: np.random.Generator) -> Floats:
    """Hide a few bands and frames, as in SpecAugment (Park et al., 2019)."""
    frames, bands = logs.shape
    for _ in range(rng.integers(3)):
        low = rng.integers(bands)
        hidden = logs[:, low : low + rng.integers(1, 1 + bands // 6)]
        hidden[:] = hidden.mean()
    for _ in range(rng.poisson(frames / 150)):
        begin = rng.integers(frames)
        logs[begin : begin + rng.integers(1, 8)] = 0
    return logs
