"""The chain from samples to a model's features: mel powers, cepstra, splicing, one transform."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from wfst_asr.core.arrays import Bools, Doubles, Floats, freeze_fields, within
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.normalise import CausalNormaliser, normalise

_BLOCK_FRAMES = 2048


class Features(NamedTuple):
    """Feature vectors (T, D), and whether each frame is loud enough that it might be speech."""

    values: Floats
    loud: Bools


def cosine_basis(bands: int, cepstra: int) -> Doubles:
    """Return the (bands, cepstra) orthonormal DCT-II that turns log powers into cepstra."""
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(cepstra)))
    return basis / np.linalg.norm(basis, axis=0)


def delta_transform(cepstra: int) -> Doubles:
    """Return the transform from nine spliced frames to cepstra, deltas and delta-deltas."""
    slope = np.arange(-2, 3) / 10
    taps = np.array([np.eye(9)[4], np.pad(slope, 2), np.convolve(slope, slope)])
    return np.pad(np.kron(taps, np.eye(cepstra)), ((0, 0), (0, 1)))


def compose(outer: Doubles, inner: Doubles | Floats) -> Doubles:
    """Return the affine transform `[A b]` that applies `inner` and then `outer`."""
    return outer @ np.vstack([inner, np.eye(inner.shape[1])[-1]])


def apply_affine(transform: Floats | Doubles, vectors: Floats) -> Floats:
    """Return `A x + b` for each row x, where `transform` is `[A b]`."""
    matrix = transform.astype(np.float32, copy=False)
    result = vectors @ matrix[:, :-1].T
    result += matrix[:, -1]
    return result


def splice(padded: Floats, context: int) -> Floats:
    """Join each frame with `context` frames either side; the ends that lack them are lost."""
    padded = np.ascontiguousarray(padded)
    shape = max(0, len(padded) - 2 * context), (2 * context + 1) * padded.shape[1]
    return as_strided(padded, shape, (padded.shape[1] * padded.itemsize, padded.itemsize)).copy()


def repeat_edges(frames: Floats, before: int, after: int) -> Floats:
    """Return frames with copies of the first before them and of the last after them."""
    return np.concatenate([frames[:1].repeat(before, 0), frames, frames[-1:].repeat(after, 0)])


@dataclass(frozen=True, eq=False)
class Frontend:
    """How a model hears.

    Attributes:
        usual: (bands,) mean log spectrum of the training speech, relative to its level.
        basis: (bands, C) maps normalised log powers to cepstra.
        transform: (D, (2 * context + 1) * C + 1) affine map of spliced cepstra. Deltas, LDA,
            MLLT and a speaker's fMLLR are all such maps, and compose into this one.
    """

    filterbank: Filterbank
    usual: Floats
    basis: Floats
    transform: Floats

    def __post_init__(self) -> None:
        freeze_fields(self, usual=np.float32, basis=np.float32, transform=np.float32)
        if not (
            self.basis.ndim == self.transform.ndim == 2
            and self.usual.shape == self.basis.shape[:1] == (self.filterbank.bands,)
            and self.transform.shape[1] == (2 * self.context + 1) * self.basis.shape[1] + 1
            and all(within(part, -1e6, 1e6) for part in (self.usual, self.basis, self.transform))
        ):
            raise ValueError("the frontend's matrices must be finite and fit each other")

    @classmethod
    def mfcc(cls, filterbank: Filterbank, usual: Floats) -> "Frontend":
        """Return the classic 39 dimensions: 13 cepstra with deltas and delta-deltas."""
        basis, transform = cosine_basis(filterbank.bands, 13), delta_transform(13)
        return cls(filterbank, usual, basis.astype(np.float32), transform.astype(np.float32))

    @property
    def context(self) -> int:
        """Frames spliced on each side."""
        return (self.transform.shape[1] - 1) // self.basis.shape[1] // 2

    @property
    def dimension(self) -> int:
        return len(self.transform)

    @property
    def sample_rate(self) -> int:
        return self.filterbank.sample_rate

    def seconds(self, frame: float) -> float:
        """Return the time of the boundary between a frame and the one before it."""
        bank = self.filterbank
        overlap = (bank.frame_length - bank.frame_shift) / 2
        return (frame * bank.frame_shift + overlap) / bank.sample_rate

    def followed_by(self, transform: Doubles) -> "Frontend":
        """Return this frontend with an affine transform `[A b]` applied to its output."""
        return replace(self, transform=compose(transform, self.transform).astype(np.float32))

    def project(self, padded_cepstra: Floats) -> Floats:
        """Splice and transform cepstra that carry `context` extra frames at each end."""
        reach = 2 * self.context
        features = np.empty((max(0, len(padded_cepstra) - reach), self.dimension), np.float32)
        for begin in range(0, len(features), _BLOCK_FRAMES):
            spliced = splice(padded_cepstra[begin : begin + _BLOCK_FRAMES + reach], self.context)
            features[begin : begin + _BLOCK_FRAMES] = apply_affine(self.transform, spliced)
        return features

    def features(self, samples: Floats) -> Features:
        """Return the features of a whole clip of mono samples at `sample_rate`."""
        power = self.filterbank.power(samples)
        if not len(power):
            return Features(np.empty((0, self.dimension), np.float32), np.empty(0, bool))
        logs, loud = normalise(power, self.usual)
        cepstra = repeat_edges(logs @ self.basis, self.context, self.context)
        return Features(self.project(cepstra), loud)

    def stream(self) -> "FeatureStream":
        """Return the causal form, for audio that arrives in pieces."""
        return FeatureStream(self)


class FeatureStream:
    """Causal features of one unbroken signal.

    Rounding depends on how the input is cut, so feed blocks of a fixed size for exact repeats.
    """

    def __init__(self, frontend: Frontend) -> None:
        self._frontend = frontend
        self._normaliser = CausalNormaliser(frontend.usual)
        self._samples = np.empty(0, np.float32)
        self._cepstra = np.empty((0, frontend.basis.shape[1]), np.float32)
        self._loud = np.empty(0, bool)

    def feed(self, samples: Floats, last: bool = False) -> Features:
        """Take more samples and return the frames that are now complete; all of them if `last`."""
        frontend, context = self._frontend, self._frontend.context
        samples = np.concatenate([self._samples, samples])
        power = frontend.filterbank.power(samples)
        self._samples = samples[len(power) * frontend.filterbank.frame_shift :]
        logs, loud = self._normaliser.feed(power, last)
        first = not len(self._cepstra)
        cepstra = np.concatenate([self._cepstra, logs @ frontend.basis])
        if first or last:
            cepstra = repeat_edges(cepstra, context * first, context * last)
        values = frontend.project(cepstra)
        loud = np.concatenate([self._loud, loud])
        self._cepstra, self._loud = cepstra[len(values) :], loud[len(values) :]
        return Features(values, loud[: len(values)])
