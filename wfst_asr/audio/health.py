"""What is wrong with a recording itself: clipping, level, noise, bandwidth and cut-off speech."""

from dataclasses import dataclass, field

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats

_FRAME_SECONDS, _BAND_HERTZ = 0.02, 250
_SHORTEST_FRAMES = 5
_SILENT, _QUIET = -90.0, -45.0  # dB below full scale
_NEAR_PEAK, _CLIPPED_SHARE = 0.98, 0.002
_NOISY, _SPEECH_RANGE, _SPECTRUM_RANGE = 15.0, 15.0, 60.0  # dB
_NARROW = 4500  # hertz; telephone speech ends at 4000


@dataclass(frozen=True)
class AudioHealth:
    """Measurements of one clip. They are None if it is too short or too silent to have them.

    Attributes:
        level: Of the loudest twentieth of the clip, in dB below full scale.
        above_noise: By how many dB that exceeds the quietest twentieth.
        clipped: The share of the samples that lie at the peak.
        bandwidth: The frequency, in hertz, above which there is next to nothing.
        faults: What to tell the user, under the names `short`, `silent`, `clipping`, `level`,
            `noise`, `bandwidth`, `cut_start` and `cut_end`.
    """

    seconds: float
    sample_rate: int
    level: float | None = None
    above_noise: float | None = None
    clipped: float | None = None
    bandwidth: int | None = None
    faults: dict[str, str] = field(default_factory=dict)


def examine(samples: Floats, rate: int) -> AudioHealth:
    """Measure mono samples at the rate of their recording, since resampling hides clipping."""
    seconds, size = round(len(samples) / rate, 3), round(_FRAME_SECONDS * rate)
    frames = samples[: len(samples) // size * size].reshape(-1, size)
    if len(frames) < _SHORTEST_FRAMES:
        fault = f"The clip lasts {seconds:g} s, which is too short to hold a word."
        return AudioHealth(seconds, rate, faults={"short": fault})
    levels = _decibels(frames.var(axis=1, dtype=float))
    sounding = levels[levels > _SILENT]  # digital silence says nothing about the room
    if not len(sounding):
        fault = "The clip is silent. Check that the right microphone is chosen and is not muted."
        return AudioHealth(seconds, rate, faults={"silent": fault})
    noise, level = np.percentile(sounding, [5, 95]).tolist()
    clipped = float(np.mean(np.abs(samples) >= _NEAR_PEAK * np.abs(samples).max()))
    bandwidth, clear = _bandwidth(frames, rate), level - noise >= _NOISY
    speaking = clear & (levels > level - _SPEECH_RANGE)
    checks = {
        "clipping": (clipped > _CLIPPED_SHARE,
            f"{clipped:.1%} of the samples are clipped. Lower the recording gain."),
        "level": (level < _QUIET,
            f"The level is only {level:.0f} dBFS. Raise the gain or move closer."),
        "noise": (not clear,
            f"The loudest part is only {level - noise:.0f} dB above the quietest: the clip is "
            "noisy, holds no speech, or has no pause."),
        "bandwidth": (bandwidth <= _NARROW,
            f"There is no sound above {bandwidth} Hz, so s and f are hard to tell apart. "
            "Record at 16 kHz or more, and not through a telephone or a headset's call mode."),
        "cut_start": (speaking[:2].all(), "The clip begins in mid-speech. Start recording sooner."),
        "cut_end": (speaking[-2:].all(), "The clip ends in mid-speech. Stop recording later."),
    }  # fmt: skip
    faults = {name: message for name, (found, message) in checks.items() if found}
    measured = round(level, 1), round(level - noise, 1), round(clipped, 5)
    return AudioHealth(seconds, rate, *measured, bandwidth, faults)


def _bandwidth(frames: Floats, rate: int) -> int:
    """Return the top of the highest band that is ever within reach of the strongest."""
    power = np.abs(np.fft.rfft((frames - frames.mean()) * np.blackman(frames.shape[1]))) ** 2
    starts = np.arange(0, power.shape[1] - 1, round(_BAND_HERTZ * _FRAME_SECONDS))
    # A percentile, because one click or one abrupt edge fills every band.
    bands = _decibels(np.percentile(np.add.reduceat(power, starts, axis=1), 97, axis=0))
    highest = np.flatnonzero(bands > bands.max() - _SPECTRUM_RANGE)[-1]
    return min(rate // 2, int(highest + 1) * _BAND_HERTZ)


def _decibels(power: Doubles) -> Doubles:
    return 10 * np.log10(power + 1e-20)
