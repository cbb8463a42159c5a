"""The one path from samples to a hypothesis, for files and streams alike."""

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.core.arrays import Bools, Floats
from wfst_asr.decode.acoustics import Scored
from wfst_asr.decode.activity import speech_regions
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.rival import REFERENCE, Reference, background_reference
from wfst_asr.decode.scoring import ModelScorer
from wfst_asr.decode.second_pass import SecondPass, Window
from wfst_asr.decode.segments import Segments
from wfst_asr.search.search import Path, Search

if TYPE_CHECKING:
    from wfst_asr.decode.decoder import Decoder

_KEPT_WINDOWS = 5  # the latest, which bounds the memory that a long sentence takes


class DecodingSession:
    """One utterance in progress, from `start` seconds into its recording. It serves one thread.

    The first pass follows the audio as it comes. When a hypothesis is wanted, the speech that it
    found is scored for every pdf, by the second pass if there is one, and the rival is searched.

    A file is fed in stretches that each end with `last`, after which their audio is let go.
    """

    def __init__(self, decoder: "Decoder", start: float = 0.0, *, scout: bool = False) -> None:
        """A `scout` only follows the audio, and another session will give the hypothesis."""
        self.decoder, self.start = decoder, start
        self._scorer = ModelScorer(decoder.model.frontend, decoder.acoustics)
        self._second = decoder.second_pass
        pruning = decoder.scouting if scout or self._second else decoder.pruning
        self._first = decoder.searches.take(pruning)
        self._final = decoder.searches.take(decoder.pruning) if self._second else self._first
        self._samples: list[Floats] = []
        self._scored: list[Scored] = []
        self._references: list[Reference] = []  # of the stretches that have ended
        self._windows: list[Window] = []
        self._length = self._ended_frames = 0
        self._any_speech = False

    def __enter__(self) -> "DecodingSession":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Give the searches back for reuse. The session is then over."""
        for search in {self._first, self._final}:
            self.decoder.searches.give(search)

    @property
    def seconds(self) -> float:
        """How much audio the first pass has searched."""
        return self._first.frame / self._scorer.frame_rate

    def feed(self, samples: Floats, last: bool = False) -> Bools:
        """Run the first pass on mono samples at the model's rate; return `Scored.voiced`."""
        scored = self._scorer.feed(samples, last)
        self._first.advance(scored.scores, scored.rows)
        self._scored.append(scored._replace(scores=scored.scores[:0].copy()))
        self._samples += [samples] if self._second else []
        self._length += len(samples)
        if last:
            reference, windows = self._review()
            self._references.append(reference)
            self._windows = [*self._windows, *windows][-_KEPT_WINDOWS:]
            searched = len(reference) * self.decoder.model.frontend.filterbank.frame_shift
            self._samples = [_joined(self._samples)[searched:].copy()] if self._second else []
            self._scored, self._ended_frames = [], self._ended_frames + len(reference)
        return scored.voiced

    def first_path(self) -> Path | None:
        """Return the first pass's best path so far, which need not be a whole sentence."""
        return self._first.best_path(finished=False)

    def hypothesis(self) -> Hypothesis:
        """Return the best whole sentence in the audio so far. More audio may still be fed."""
        references, windows = self._references, self._windows
        if self._scored:
            if references:
                raise ValueError("only the first stretch can be decoded before it ends")
            reference, windows = self._review()
            references = [reference]
        end = self.start + self._length / self.decoder.model.frontend.sample_rate
        return hypothesis_of(
            self.decoder, self._final if self._any_speech else None,
            np.concatenate([np.zeros(0, REFERENCE), *references]), (self.start, end),
            windows if self._second else None,
        )  # fmt: skip

    def unfinished(self, latest: Hypothesis) -> Hypothesis:
        """Return the latest hypothesis with the best path of all, even if it stops in mid-air."""
        path = latest.path and self._final.best_path(finished=False)
        return replace(latest, path=path, lattice=None)

    def _review(self) -> tuple[Reference, list[Window]]:
        """Take the open stretch through the second pass and the rival."""
        decoder = self.decoder
        background = np.concatenate([each.background for each in self._scored])
        self._any_speech |= self._second is None and len(background) > 0
        if not (self._second or decoder.has_rival):
            return background_reference(background), []
        chosen = speech_regions(self._voiced(background), self._scorer.frame_rate)
        self._any_speech |= bool(chosen.any())
        if self._second:
            return self._second_pass(self._second, chosen)
        if not chosen.any():
            return background_reference(background), []
        scored = self._scorer.rescored(decoder.rival.acoustics, chosen)
        return decoder.rival.reference(background, chosen, scored), []

    def _second_pass(self, second: SecondPass, chosen: Bools) -> tuple[Reference, list[Window]]:
        scores, rows, windows = second.score(_joined(self._samples), chosen)
        if not (offset := self._ended_frames):
            self._final.reset()
        reference = search_scores(self.decoder, self._final, scores, rows, chosen)
        return reference, [w._replace(first=w.first + offset, end=w.end + offset) for w in windows]

    def _voiced(self, background: Floats) -> Bools:
        """Return the open stretch's frames that sound like speech, or like the words found."""
        voiced = np.concatenate([each.voiced for each in self._scored])
        if (voiced.any() or not self._second) and (path := self.first_path()) is not None:
            segments = Segments.of(path)
            frames = (segments.frames - self._ended_frames).clip(min=0)
            silence = np.append(0, np.cumsum(background[:, 1], dtype=float))
            clear = segments.loglike > np.diff(silence[frames])
            clear[segments.pauses] = False
            clear &= segments.frames[:-1] >= self._ended_frames
            voiced[: frames[-1]] |= np.repeat(clear, np.diff(frames, prepend=0)[1:])[: frames[-1]]
        return voiced


def search_scores(
    decoder: "Decoder", search: Search, scores: Floats, rows: np.ndarray, chosen: Bools
) -> Reference:
    """Advance a search over frames that have a score for every pdf, and return their reference."""
    scored = decoder.acoustics.select(scores, rows)
    search.advance(scored.scores, scored.rows)
    if not (decoder.has_rival and chosen.any()):
        return background_reference(scored.background)
    every = decoder.rival.acoustics.select(scores, rows[chosen])
    return decoder.rival.reference(scored.background, chosen, every)


def hypothesis_of(
    decoder: "Decoder",
    search: Search | None,
    reference: Reference,
    span: tuple[float, float],
    windows: list[Window] | None,
) -> Hypothesis:
    """Return what a search has found; None stands for a search of no speech."""
    path = search.best_path() if search else None
    lattice = search.lattice() if search and search.pruning.lattice_beam is not None else None
    return Hypothesis(decoder, path, lattice, reference, *span, windows)


def _joined(parts: list[Floats]) -> Floats:
    return parts[0] if len(parts) == 1 else np.concatenate([np.zeros(0, np.float32), *parts])
