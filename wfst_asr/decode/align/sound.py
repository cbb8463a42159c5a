"""A stretch of a recording as features that know their times."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Bools, Doubles, Floats
from wfst_asr.features.frontend import Frontend

_LONGEST_PIECE = 20.0  # seconds


@dataclass(frozen=True, eq=False)
class Sound:
    """T frames.

    Attributes:
        values, loud: As in `Features`.
        times: (T + 1,) seconds within the recording at which each frame begins, and the last ends.
    """

    values: Floats
    loud: Bools
    times: Doubles

    def __len__(self) -> int:
        return len(self.values)

    @property
    def seconds(self) -> float:
        return float(self.times[-1] - self.times[0])

    def part(self, first: int, end: int | None = None) -> "Sound":
        """Return the frames first:end."""
        end = len(self) if end is None else end
        return Sound(self.values[first:end], self.loud[first:end], self.times[first : end + 1])

    def followed_by(self, later: "Sound") -> "Sound":
        """Return these frames and then those of the next piece."""
        values, loud = np.vstack([self.values, later.values]), np.append(self.loud, later.loud)
        return Sound(values, loud, np.append(self.times[:-1], later.times))


def pieces_of(blocks: Iterable[Floats], frontend: Frontend) -> Iterator[tuple[Sound, float]]:
    """Yield at least one piece of a recording, each with the time at which its samples end.

    A frame's time is that of its first sample, which is how Kaldi and Sphinx label phones.
    """
    rate, step = frontend.sample_rate, frontend.seconds(1) - frontend.seconds(0)
    for at, samples in cut_at_pauses(blocks, rate, longest=_LONGEST_PIECE):
        values, loud = frontend.features(samples)
        end = (at + len(samples)) / rate
        yield Sound(values, loud, at / rate + step * np.arange(len(values) + 1)), end
