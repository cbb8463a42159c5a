"""Cutting a long recording into pieces at its pauses."""

from collections.abc import Iterable, Iterator

import numpy as np

from wfst_asr.core.arrays import Floats

_FRAMES_A_SECOND = 100
# Levels are averaged over each of these spans of frames. The longest prefers the pause between
# sentences to the closure of a stop; the shortest keeps the cut itself off any sound.
_WINDOWS = (5, 21, 61)
_POWER_FLOOR = 1e-9


def cut_at_pauses(
    blocks: Iterable[Floats], rate: int, *, longest: float = 30.0, shortest: float | None = None
) -> Iterator[tuple[int, Floats]]:
    """Yield (first sample, samples) for consecutive pieces that together are the recording.

    No piece is longer than `longest` seconds, and only the last may be shorter than `shortest`,
    by default a third of that. A recording that fits in one piece, even an empty one, comes
    out whole. The cuts do not depend on the sizes of the blocks.
    """
    shortest = longest / 3 if shortest is None else shortest
    if not (longest >= 1 and 0 < shortest <= longest / 2):
        raise ValueError("longest must be a second or more, and at least twice shortest")
    limit = longest * rate
    held: list[Floats] = []
    start = count = 0
    for block in blocks:
        held.append(block)
        count += len(block)
        if count > limit:
            samples = _joined(held)
            while len(samples) > limit:
                cut = _quietest(samples[: int(limit)], rate, shortest)
                yield start, samples[:cut]
                start, samples = start + cut, samples[cut:]
            held, count = [samples], len(samples)
    yield start, _joined(held)


def _joined(blocks: list[Floats]) -> Floats:
    return blocks[0] if len(blocks) == 1 else np.concatenate([np.zeros(0, np.float32), *blocks])


def _quietest(samples: Floats, rate: int, earliest: float) -> int:
    """Return the sample at the heart of the best pause after `earliest` seconds."""
    hop = rate // _FRAMES_A_SECOND
    frames = samples[: len(samples) // hop * hop].reshape(-1, hop)
    # The cube root is near to loudness: unlike a logarithm, it lets no dropout outweigh a pause.
    loudness = np.cbrt(frames.var(axis=1) + _POWER_FLOOR, dtype=np.float64)
    level = sum(np.convolve(loudness, np.full(size, 1 / size), "same") for size in _WINDOWS)
    first, end = int(earliest * rate / hop) + 1, len(frames) - _WINDOWS[-1] // 2
    latest_best = end - 1 - int(np.argmin(np.asarray(level)[first:end][::-1]))
    return latest_best * hop + hop // 2
