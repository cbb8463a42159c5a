"""Whisper's log-mel features and encoder (Radford et al., 2022), on audio of up to 30 s.

Whisper pads every clip to 30 s. Here a clip gets a moment of zeros, and the position table is cut
to match, so the cost follows the length of the speech.
"""

from collections.abc import Sequence
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from wfst_asr.core.arrays import Floats, offsets_of
from wfst_asr.pretrained.layers import Weights, attend, gelu

SAMPLE_RATE = 16000
ROW_RATE = 50
"""The encoder gives this many rows a second. Row k is centred on k / ROW_RATE seconds."""

MAX_ROWS = 1500
PADDING_SECONDS = 0.2
MAX_SECONDS = MAX_ROWS / ROW_RATE - PADDING_SECONDS

_WINDOW, _SHIFT = 400, 160
_PEAK = 0.5  # Whisper's features depend on the level, so each clip is scaled to this
_DYNAMIC_RANGE = 8.0  # powers of ten


class Encoding(NamedTuple):
    """What the encoder makes of one clip, as R rows.

    Attributes:
        layers: The (R, width) output of each layer.
        output: (R, width) the last of those, normalised, which the decoder attends to.
    """

    layers: list[Floats]
    output: Floats


@cache
def _mel_filters(bands: int) -> Floats:
    """Return Slaney's filters of equal area, with a row for each real and imaginary part."""
    step = np.log(6.4) / 27  # the scale is linear up to 1 kHz, which is 15 mels
    mels = np.linspace(0, 15 + np.log(SAMPLE_RATE / 2000) / step, bands + 2)
    edges = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    hertz = np.fft.rfftfreq(_WINDOW, 1 / SAMPLE_RATE)[:, None]
    low, centre, high = edges[:-2], edges[1:-1], edges[2:]
    triangles = np.minimum((hertz - low) / (centre - low), (high - hertz) / (high - centre))
    filters = np.maximum(triangles, 0) * 2 / (high - low) * _WINDOW
    return np.repeat(filters, 2, axis=0).astype(np.float32)


def log_mel(samples: Floats, bands: int) -> Floats:
    """Return Whisper's (len(samples) // 160, bands) features."""
    frames = sliding_window_view(np.pad(samples, _WINDOW // 2, "reflect"), _WINDOW)[::_SHIFT]
    window = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
    parts = np.fft.rfft(frames[: len(samples) // _SHIFT] * window, norm="ortho").view(np.float32)
    logs = np.log10(np.maximum(np.square(parts, out=parts) @ _mel_filters(bands), 1e-10))
    return (np.maximum(logs, logs.max() - _DYNAMIC_RANGE) + 4) / 4


def prepared(samples: Floats) -> Floats:
    """Return a clip without its offset, at the usual level, and padded to a whole row."""
    samples = samples - samples.mean() if len(samples) else samples
    gain = np.float32(_PEAK / max(np.abs(samples).max(initial=0), 1e-4))
    padding = round(PADDING_SECONDS * SAMPLE_RATE) + -len(samples) % (2 * _SHIFT)
    return np.pad(samples * gain, (0, padding))


class Encoder:
    """It does not change, so threads may share it."""

    def __init__(self, weights: Weights, num_layers: int) -> None:
        self._weights = weights
        self._layers = [weights.within(f"layers.{index}") for index in range(num_layers)]
        self.num_layers = num_layers
        self.width, self.bands, _ = weights["conv1.weight"].shape

    def __call__(self, clips: Sequence[Floats]) -> list[Encoding]:
        """Encode clips of at most MAX_SECONDS at SAMPLE_RATE. Several cost less together."""
        return self.encode([log_mel(prepared(clip), self.bands) for clip in clips])

    def _subsampled(self, x: Floats) -> Floats:
        for (kernel, bias), stride in zip(self._convolutions, (1, 2), strict=True):
            padded = np.pad(x, ((1, 1), (0, 0)))
            taps = np.hstack([padded[tap : len(x) + tap : stride] for tap in range(3)])
            x = gelu(taps @ kernel + bias)
        return x

    @cached_property
    def _convolutions(self) -> list[tuple[Floats, Floats]]:
        kernels = (self._weights[f"conv{n}.weight"].T.reshape(-1, self.width) for n in (1, 2))
        return list(zip(kernels, (self._weights[f"conv{n}.bias"] for n in (1, 2)), strict=True))

    def encode(self, features: Sequence[Floats]) -> list[Encoding]:
        """Encode the `log_mel` of each clip."""
        rows = [self._subsampled(each) for each in features]
        bounds = offsets_of([len(each) for each in rows]).tolist()
        clips = list(map(slice, bounds, bounds[1:]))
        positions = self._weights["embed_positions.weight"]
        x = np.concatenate([each + positions[: len(each)] for each in rows])
        outputs = []
        for layer in self._layers:
            normal = layer.norm("self_attn_layer_norm", x)
            parts = layer.queries("self_attn", normal), *layer.keys_and_values("self_attn", normal)
            mixed = np.concatenate([attend(*(part[:, clip] for part in parts)) for clip in clips])
            x = x + layer.linear("self_attn.out_proj", mixed)
            x += layer.feed_forward(x)
            outputs.append(x)
        final = self._weights.norm("layer_norm", x)
        return [Encoding([each[clip] for each in outputs], final[clip]) for clip in clips]
