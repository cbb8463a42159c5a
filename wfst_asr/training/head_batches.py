"""Endless batches of freshly distorted speech, encoded by Whisper, with the pdfs of each row."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import soxr
from numpy.typing import NDArray

from wfst_asr.core.arrays import Doubles, Floats, Ints
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.hmm.tree import CENTRE, SLOT
from wfst_asr.model.model import Model
from wfst_asr.pretrained.encoder import ROW_RATE, Encoder
from wfst_asr.pretrained.head import head_input
from wfst_asr.training.alignment import read_alignment
from wfst_asr.training.distort import excerpt
from wfst_asr.training.network_batches import GAP, Batch
from wfst_asr.training.shard import Shard
from wfst_asr.training.surroundings import RATE, Surroundings

_WORDS = 1, 1, 1, 1, 1, 1, 1, 2, 3, 4, 6, 8, 10, 12, 14, 18, 50  # in an excerpt
_LONGEST_SECONDS = 20
_SPEED = 1.13  # the largest factor by which time and pitch are stretched
_UNDISTORTED, _TRIMMED, _NOISE_ALONE = 0.15, 0.3, 0.02  # shares of the excerpts
_LEAST_SECONDS, _AMPLE_SECONDS = 4, 600  # for a clip's weight; past the second, a speaker's falls


@dataclass(frozen=True, eq=False)
class HeadBatches:
    """Batch n depends only on the seed and on n. It has about `size` rows.

    The shards hold "samples": 16-bit, at RATE, as a row for each frame.
    """

    shards: list[Shard]
    model: Model
    encoder: Encoder
    layers: tuple[int, ...]
    surroundings: Surroundings
    size: int
    seed: int

    def __getitem__(self, index: int) -> Batch:
        rng = np.random.default_rng([self.seed, index])
        clips, labels = [], list[Ints]()
        while sum(map(len, labels)) < self.size:
            samples, pdfs = self._excerpt(rng)
            clips.append(samples)
            labels.append(pdfs)
        pairs = zip(self.encoder(clips), labels, strict=True)
        rows = [head_input(encoding, self.layers, len(pdfs)) for encoding, pdfs in pairs]
        return Batch(_with_gaps(rows, 0), _with_gaps(labels, -1))

    @cached_property
    def silence(self) -> int:
        """The one pdf that stands for every state of silence, since nothing tells them apart."""
        return int(self.model.pdfs_of_phone(SILENCE)[0])

    @cached_property
    def _corpus(self) -> tuple[list[tuple[NDArray[Any], Ints]], Doubles]:
        """Each aligned clip's samples and alignment, still on disk, and their running weight."""
        clips, speakers, spoken = [], [], Counter[str]()
        for shard in self.shards:
            samples, table = shard.read("samples")["values"], read_alignment(shard)
            for clip, span in zip(shard.clips, shard.spans, strict=True):
                if table[span.start, CENTRE]:
                    clips.append((samples[span], table[span]))
                    speakers.append(clip.speaker)
                    spoken[clip.speaker] += samples[span].size // RATE + 1
        seconds = np.maximum([samples.size / RATE for samples, _ in clips], _LEAST_SECONDS)
        shares = np.minimum([_AMPLE_SECONDS / spoken[speaker] for speaker in speakers], 1)
        return clips, np.cumsum(seconds * np.sqrt(shares))

    def _excerpt(self, rng: np.random.Generator) -> tuple[Floats, Ints]:
        """Return some words' samples, and the (R, 2) pdfs of the two halves of each row."""
        clips, weights = self._corpus
        words = int(rng.choice(_WORDS))
        frames, table = clips[int(weights.searchsorted(rng.random() * weights[-1]))]
        frames, table = excerpt(frames, table, words, rng)
        hop, spoken = frames.shape[1], phone_of(table[:, CENTRE]) != SILENCE
        pdfs = np.where(spoken, self.model.tree.lookup(table[:, : SLOT + 1]), self.silence)
        kept = slice(0, _LONGEST_SECONDS * RATE // hop)
        pauses = (rng.random(2) ** 3 * RATE * 0.8).astype(int)
        if words < 3 and rng.random() < _TRIMMED and spoken.sum() > 12:
            first, last = np.flatnonzero(spoken)[[0, -1]] + rng.integers(4, size=2) * [1, -1]
            kept, pauses = slice(first, min(last + 1, kept.stop + first)), pauses * 0
        speed = _SPEED ** rng.uniform(-1, 1)
        samples, pdfs = frames[kept].ravel() / np.float32(32768), pdfs[kept]
        samples = np.pad(soxr.resample(samples, round(RATE * speed), RATE, "LQ"), pauses)
        rows = np.arange(len(samples) * ROW_RATE // RATE + 2)[:, None] + [-0.25, 0.25]
        source = np.floor((rows * RATE / ROW_RATE - pauses[0]) * speed / hop).astype(int)
        paused = (source < 0) & (pauses[0] > hop) | (source >= len(pdfs)) & (pauses[1] > hop)
        labels = np.where(paused, self.silence, pdfs[source.clip(0, len(pdfs) - 1)])
        if (chance := rng.random()) < _NOISE_ALONE:
            samples, labels[:] = self.surroundings.background(len(samples), rng), self.silence
        elif chance > _UNDISTORTED:
            samples = self.surroundings(samples, rng)
        return samples, labels.astype(np.int32)


def _with_gaps(parts: list[NDArray[Any]], filler: int) -> NDArray[Any]:
    gap = np.full((GAP, parts[0].shape[1]), filler, parts[0].dtype)
    return np.concatenate([piece for part in parts for piece in (part, gap)])
