"""A small streaming network whose scaled posteriors stand in for likelihoods, in numpy."""

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from wfst_asr.core.arrays import Floats, Indices, Ints, frozen, within
from wfst_asr.emissions.base import Scorer, StreamScorer

Halves = NDArray[np.float16]
PATCH, GROUP, STRIDE = 8, 3, 2
_WEIGHTS = "entry", "taps", "expand", "contract", "exit", "patches", "groups", "merge"


def count_groups(bands: int) -> int:
    """Return at how many places along frequency the second convolution is applied."""
    return ((bands - PATCH) // STRIDE + 1 - GROUP) // STRIDE + 1


def _finite(weights: Halves) -> bool:
    """Read the exponents' bits, which takes a tenth of the time of `np.isfinite` on halves."""
    return int((weights.view(np.uint16) & 0x7FFF).max(initial=0)) < 0x7C00


def _absent() -> Halves:
    return np.empty((0, 0), np.float16)


@dataclass(frozen=True, eq=False)
class Network:
    """B residual blocks of width W over steps of several frames, and a softmax over K pdfs.

    Each block filters every channel along time, then adds the output of a two-layer perceptron
    of H units. Beyond the ends of an utterance a block's input is zero. Weights are stored in
    half precision, and the last row of each matrix is its bias.

    Attributes:
        shape: (2,) frames in a step, and the pdf that stands for speech in general.
        entry: (step * D + 1, W).
        taps, ahead: (B, taps, W) each block's filter, and (B,) how many taps lie in the future.
        expand, contract: (B, W + 1, H) and (B, H + 1, W), with a rectifier between.
        exit: (W + 1, K) gives logits.
        priors: (K,) each pdf's share of the training frames.
        speech: (K,) 1 for the pdfs that speech in general is made of.
        patches, groups, merge: Two rectified convolutions along frequency, and the matrix that
            adds their output to that of `entry`; or all empty. The first reads PATCH bands of
            this step and the one before, and the second GROUP outputs of the first.
    """

    family: ClassVar[str] = "network"
    shape: Ints
    entry: Halves
    taps: Halves
    ahead: Ints
    expand: Halves
    contract: Halves
    exit: Halves
    priors: Floats
    speech: Floats
    patches: Halves = field(default_factory=_absent)
    groups: Halves = field(default_factory=_absent)
    merge: Halves = field(default_factory=_absent)

    def __post_init__(self) -> None:
        kinds = {"shape": np.int32, "ahead": np.int32, "priors": np.float32, "speech": np.float32}
        for item in fields(self):
            array = frozen(getattr(self, item.name), kinds.get(item.name, np.float16))
            object.__setattr__(self, item.name, array)
        (step, garbage), (blocks, taps, width) = self.shape, self.taps.shape
        hidden, pdfs = self.expand.shape[-1], len(self.priors)
        if not (
            0 < step <= 16
            and 0 <= garbage < pdfs
            and self.entry.shape == (step * self.dimension + 1, width)
            and self.ahead.shape == (blocks,)
            and within(self.ahead, 0, taps)
            and self.expand.shape == (blocks, width + 1, hidden)
            and self.contract.shape == (blocks, hidden + 1, width)
            and self.exit.shape == (width + 1, pdfs)
            and self.priors.shape == self.speech.shape == (pdfs,)
            and within(self.priors, 1e-12, 2)
            and within(self.speech, 0, 2)
            and self.speech.any()
            and (not self.patches.size or self._convolutions_fit())
            and all(map(_finite, (getattr(self, name) for name in _WEIGHTS)))
        ):
            raise ValueError("the network's weights must be finite and fit each other")

    def _convolutions_fit(self) -> bool:
        places, width = count_groups(self.dimension), self.taps.shape[-1]
        return (
            places > 0
            and self.patches.shape[:-1] == (PATCH * 2 * self.step + 1,)
            and self.groups.shape[:-1] == (GROUP * self.patches.shape[-1] + 1,)
            and self.merge.shape == (places * self.groups.shape[-1] + 1, width)
        )

    @property
    def step(self) -> int:
        return int(self.shape[0])

    @property
    def num_pdfs(self) -> int:
        return len(self.priors)

    @property
    def dimension(self) -> int:
        return (len(self.entry) - 1) // self.step

    @cached_property
    def _weights(self) -> dict[str, Any]:
        return {name: getattr(self, name).astype(np.float32) for name in _WEIGHTS}

    def streams(self, pdfs: Indices) -> Callable[[], StreamScorer]:
        """Return a function that opens a scorer, of one row a step, for one utterance."""
        return lambda: _Stream(self, pdfs)

    def scorer(self, pdfs: Indices) -> Scorer:
        """Return a function from a whole clip's (T, D) features to (T, len(pdfs)) scores."""
        return lambda x: _Stream(self, pdfs)(x, True).repeat(self.step, axis=0)[: len(x)]


class _Stream:
    """What each layer has to remember of one utterance."""

    def __init__(self, network: Network, pdfs: Indices) -> None:
        self._network, self._pdfs = network, pdfs
        _, taps, width = network.taps.shape
        self._frames = np.empty((0, network.dimension), np.float32)
        self._previous = np.zeros((1, network.step * network.dimension), np.float32)
        self._past = [np.zeros((taps - 1 - ahead, width), np.float32) for ahead in network.ahead]

    def __call__(self, features: Floats, last: bool) -> Floats:
        network, weights = self._network, self._network._weights
        frames = np.concatenate([self._frames, features])
        if last:
            frames = np.concatenate(
                [frames, frames[-1:].repeat(-len(frames) % network.step, axis=0)]
            )
        whole = len(frames) // network.step * network.step
        self._frames = frames[whole:]
        steps = frames[:whole].reshape(-1, len(network.entry) - 1)
        x = _affine(steps, weights["entry"])
        if network.patches.size and whole:
            x += self._convolved(steps)
        for block, ahead in enumerate(network.ahead.tolist()):
            taps = weights["taps"][block]
            padded = np.concatenate(
                [self._past[block], x, np.zeros((ahead * last, x.shape[1]), "f4")]
            )
            count = max(0, len(padded) - len(taps) + 1)
            self._past[block] = padded[count:]
            windows = np.ndarray(
                (count, *taps.shape), "f4", padded, 0, (padded.strides[0], *padded.strides)
            )
            hidden = _affine(np.einsum("tkw,kw->tw", windows, taps), weights["expand"][block])
            x = _affine(np.maximum(hidden, 0, out=hidden), weights["contract"][block])
            x += windows[:, len(taps) - 1 - ahead]
        return self._scaled_posteriors(_affine(x, weights["exit"]))

    def _convolved(self, steps: Floats) -> Floats:
        network, weights = self._network, self._network._weights
        pairs = np.hstack([np.concatenate([self._previous, steps[:-1]]), steps])
        self._previous = steps[-1:]
        x = np.ascontiguousarray(pairs.reshape(len(steps), -1, network.dimension).swapaxes(1, 2))
        for name, size in ("patches", PATCH), ("groups", GROUP):
            shape = len(x), (x.shape[1] - size) // STRIDE + 1, size * x.shape[2]
            windows = np.ndarray(shape, "f4", x, 0, (x.strides[0], STRIDE * x.strides[1], 4))
            x = _affine(windows.reshape(-1, shape[2]), weights[name]).reshape(*shape[:2], -1)
            np.maximum(x, 0, out=x)
        return _affine(x.reshape(len(x), -1), weights["merge"])

    def _scaled_posteriors(self, logits: Floats) -> Floats:
        """Return log p(pdf | x) - log p(pdf), less a constant for each row."""
        network = self._network
        logits -= logits.max(axis=1, keepdims=True)
        scores = logits[:, self._pdfs] - np.log(network.priors[self._pdfs])
        np.exp(np.maximum(logits, -30, out=logits), out=logits)
        any_speech = np.log(logits @ network.speech / (network.priors @ network.speech))
        scores[:, self._pdfs == network.shape[1]] = any_speech[:, None]
        return scores


def _affine(x: Floats, weights: Floats) -> Floats:
    result = x @ weights[:-1]
    result += weights[-1]
    return result
