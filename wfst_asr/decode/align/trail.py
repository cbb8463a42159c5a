"""What has been heard of a text, in order of time."""

from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.core.phones import phone_of
from wfst_asr.core.result import Phone, Word
from wfst_asr.decode.align.boundaries import phone_times
from wfst_asr.decode.align.text import Text
from wfst_asr.decode.align.window import Run, Window


class Placed(NamedTuple):
    """A written word, by its index, as it was heard."""

    at: int
    word: Word


@dataclass
class Trail:
    """Words may repeat, or be out of the text's order.

    Attributes:
        extra: The start and end of each stretch of speech that matched no text.
        best_gain: The highest `Run.gain`.
        seconds: The length of the audio.
    """

    placed: list[Placed] = field(default_factory=list)
    extra: list[tuple[float, float]] = field(default_factory=list)
    best_gain: float = 0.0
    seconds: float = 0.0

    def record(self, window: Window, runs: list[Run], end: int, text: Text) -> None:
        """Add these runs of a window's words, and the other speech before the frame `end`."""
        extra = window.extra_speech(0, end, runs)
        if not runs:
            self.extra += extra
            return
        segments, names = window.segments, window.sound.model.phones.names
        self.best_gain = max(self.best_gain, *(run.gain for run in runs))
        count = int(segments.frames.searchsorted(end, "right")) - 1
        fine, coarse = phone_times(window, count), window.sound.times[segments.frames[: count + 1]]
        self.extra += map(tuple, np.interp(extra, coarse, fine).tolist())
        times = fine.round(3).tolist()
        labels = phone_of(segments.labels).tolist()
        phones = [Phone(names[p], *span) for p, span in zip(labels, pairwise(times), strict=False)]
        first, after, spoken = segments.first.tolist(), segments.end.tolist(), window.spoken
        sure = window.confidences.round(4).tolist()
        kept = (word for run in runs for word in range(run.first, run.end))
        for at, group in groupby(kept, window.owners.tolist().__getitem__):
            parts = list(group)
            inside = tuple(phone for part in parts for phone in phones[first[part] : after[part]])
            left, right = text.spans[at].tolist()
            word = Word(
                text.written(at), inside[0].start, inside[-1].end,
                min(sure[part] for part in parts), "aligned", left, right,
                " ".join(spoken[part] for part in parts), inside,
            )  # fmt: skip
            self.placed.append(Placed(at, word))
