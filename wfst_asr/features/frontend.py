"""The chain from samples to a model's features: mel powers, cepstra, splicing, one transform."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from wfst_asr.core.arrays import Bools, Doubles, Floats, freeze_fields, within
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.means import RunningMeans, shift_and_scale, sums_of
from wfst_asr.features.normalise import CausalNormaliser, Norm, common_shape, normalise

SPECTRAL = "robust", "level"
NORMALISATIONS = *SPECTRAL, "mean", "mean-variance", "none"
_BLOCK_FRAMES = 2048
_LEAST_POWER = np.finfo(np.float32).eps


class Features(NamedTuple):
    """Feature vectors (T, D), and whether each frame is loud enough that it might be speech."""

    values: Floats
    loud: Bools


def cosine_basis(bands: int, cepstra: int) -> Doubles:
    """Return the (bands, cepstra) orthonormal DCT-II that turns log powers into cepstra."""
    basis = np.cos(np.pi / bands * np.outer(np.arange(bands) + 0.5, np.arange(cepstra)))
    return basis / np.linalg.norm(basis, axis=0)


def delta_transform(cepstra: int, order: int = 2, window: int = 2) -> Doubles:
    """Return the transform from spliced frames to cepstra and their first `order` derivatives."""
    steps = np.arange(-window, window + 1)
    taps = [np.eye(2 * order * window + 1)[order * window]]
    for _ in range(order):
        taps.append(np.convolve(taps[-1], steps / (steps @ steps), "same"))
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
    """Computes a model's features from samples: normalised cepstra, spliced and transformed.

    Attributes:
        usual: (bands,) mean log spectrum of the training speech, relative to its level: or,
            under plain mean normalisation, relative to the spectrum of silence.
        basis: (bands, C) maps normalised log powers to cepstra.
        transform: (D, (2 * context + 1) * C + 1) affine map of spliced cepstra. Deltas, LDA,
            MLLT and a speaker's fMLLR are all such maps, and compose into this one.
        normalisation: "robust" removes noise, level and channel, and "level" takes the channel
            to be the usual one. "mean" and "mean-variance" are the plain kinds over all of a
            clip's cepstra, and "none" leaves them as they are.
        depth, denoise: As in `normalise.Norm`.
    """

    filterbank: Filterbank
    usual: Floats
    basis: Floats
    transform: Floats
    normalisation: str = "robust"
    depth: float = 52.0
    denoise: bool = True

    def __post_init__(self) -> None:
        freeze_fields(self, usual=np.float32, basis=np.float32, transform=np.float32)
        if not (
            self.basis.ndim == self.transform.ndim == 2
            and self.usual.shape == self.basis.shape[:1] == (self.filterbank.width,)
            and self.normalisation in NORMALISATIONS
            and not (self.filterbank.energy and self.normalisation in SPECTRAL)
            and 10 <= self.depth <= 120
            and isinstance(self.denoise, bool)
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

    @property
    def frame_rate(self) -> float:
        """Frames a second."""
        return self.filterbank.sample_rate / self.filterbank.frame_shift

    @property
    def norm(self) -> Norm:
        usual = self.usual[: self.filterbank.bands]
        return Norm(usual, self.depth, self.denoise, self.normalisation != "level")

    def seconds(self, frame: float) -> float:
        """Return the time of the boundary between a frame and the one before it."""
        bank = self.filterbank
        overlap = (bank.frame_length - bank.frame_shift) / 2
        return (frame * bank.frame_shift + overlap) / bank.sample_rate

    def followed_by(self, transform: Doubles) -> "Frontend":
        """Return this frontend with an affine transform `[A b]` applied to its output."""
        return replace(self, transform=compose(transform, self.transform).astype(np.float32))

    def for_speaker(self, clips: Iterable[Floats]) -> "Frontend":
        """Return a frontend whose channel is fixed by the samples of all one speaker's clips.

        One whose channel is fixed already is returned as it is, and the clips are not read.
        """
        return self.for_powers(map(self.filterbank.power, clips))

    def for_powers(self, powers: Iterable[Floats]) -> "Frontend":
        """As `for_speaker`, given each clip's `filterbank.power`."""
        if self.normalisation == "robust":
            return replace(self, usual=common_shape(powers, self.norm), normalisation="level")
        if self.normalisation not in ("mean", "mean-variance"):
            return self
        sums = np.zeros((3, self.basis.shape[1]))
        for power in powers:
            sums += sums_of(self._plain_cepstra(power))
        pair = shift_and_scale(sums, variance=self.normalisation == "mean-variance")
        shift, scale = np.tile(pair, 2 * self.context + 1)
        transform = compose(self.transform.astype(float), np.c_[np.diag(scale), -shift * scale])
        return replace(self, transform=transform.astype(np.float32), normalisation="none")

    def cepstra(self, power: Floats, *, causal: bool = False) -> Features:
        """Return the normalised (T, C) cepstra of a whole clip's `filterbank.power`, T > 0.

        With `causal` they are what a stream would give.
        """
        if causal:
            return _CausalCepstra(self).feed(power, last=True)
        logs, loud = normalise(power[:, : self.filterbank.bands], self.norm)
        if self.normalisation in SPECTRAL:
            return Features(logs @ self.basis, loud)
        cepstra = self._plain_cepstra(power)
        if self.normalisation != "none":
            variance = self.normalisation == "mean-variance"
            shift, scale = shift_and_scale(sums_of(cepstra), variance=variance)
            cepstra = ((cepstra - shift) * scale).astype(np.float32)
        return Features(cepstra, loud)

    def _plain_cepstra(self, power: Floats) -> Floats:
        return np.log(np.maximum(power, _LEAST_POWER)) @ self.basis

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
        cepstra, loud = self.cepstra(power)
        return Features(self.project(repeat_edges(cepstra, self.context, self.context)), loud)

    def stream(self) -> "FeatureStream":
        """Return the causal form, for audio that arrives in pieces."""
        return FeatureStream(self)


class _CausalCepstra:
    """Normalised cepstra from the past and a few frames of the future."""

    def __init__(self, frontend: Frontend) -> None:
        self._frontend = frontend
        self.robust = CausalNormaliser(frontend.norm)
        variance = frontend.normalisation == "mean-variance"
        self._means = RunningMeans(frontend.usual @ frontend.basis, variance=variance)
        self._waiting = np.empty((0, frontend.basis.shape[1]), np.float32)

    def feed(self, power: Floats, last: bool) -> Features:
        frontend = self._frontend
        logs, loud = self.robust.feed(power[:, : frontend.filterbank.bands], last)
        if frontend.normalisation in SPECTRAL:
            return Features(logs @ frontend.basis, loud)
        cepstra = np.concatenate([self._waiting, frontend._plain_cepstra(power)])
        cepstra, self._waiting = np.split(cepstra, [len(loud)])
        if frontend.normalisation != "none":
            cepstra = self._means.feed(cepstra, loud)
        return Features(cepstra, loud)


class FeatureStream:
    """Causal features of one unbroken signal.

    Rounding depends on how the input is cut, so feed blocks of a fixed size for exact repeats.
    """

    def __init__(self, frontend: Frontend) -> None:
        self._frontend = frontend
        self._normaliser = _CausalCepstra(frontend)
        self._samples = np.empty(0, np.float32)
        self._cepstra = np.empty((0, frontend.basis.shape[1]), np.float32)
        self._loud = np.empty(0, bool)

    def feed(self, samples: Floats, last: bool = False) -> Features:
        """Take more samples and return the frames that are now complete; all of them if `last`."""
        frontend, context = self._frontend, self._frontend.context
        samples = np.concatenate([self._samples, samples])
        power = frontend.filterbank.power(samples)
        self._samples = samples[len(power) * frontend.filterbank.frame_shift :]
        fresh, loud = self._normaliser.feed(power, last)
        first = not len(self._cepstra)
        cepstra = np.concatenate([self._cepstra, fresh])
        if first or last:
            cepstra = repeat_edges(cepstra, context * first, context * last)
        values = frontend.project(cepstra)
        loud = np.concatenate([self._loud, loud])
        self._cepstra, self._loud = cepstra[len(values) :], loud[len(values) :]
        return Features(values, loud[: len(values)])
