"""A stretch of a recording, scored for every pdf and searched by the rival."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from wfst_asr.audio.pauses import cut_at_pauses
from wfst_asr.core.arrays import Doubles, Floats, Indices, Ints
from wfst_asr.core.phones import SILENCE
from wfst_asr.decode.acoustics import Scored
from wfst_asr.decode.rival import Reference, Rival
from wfst_asr.decode.second_pass import SecondPass
from wfst_asr.decode.verifier import Evidence, evidence_of
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.features.frontend import Features
from wfst_asr.model.model import Model

_LONGEST_PIECE, _LONGEST_PHONE = 20.0, 0.4  # seconds


@dataclass(frozen=True, eq=False)
class Sound:
    """T frames.

    Attributes:
        model: Whose emissions fit the (T, D) feature `values`.
        evidence: Where the scores come from.
        scores, rows: As in `Scored`, for every pdf. The rows ascend.
        times: (T + 1,) seconds within the recording at which each frame begins, and the last ends.
        power: (T, bands) mel power, to adapt with; (T, 0) if that is not to be done.
    """

    model: Model
    evidence: Evidence
    scores: Floats
    rows: Indices
    reference: Reference
    values: Floats
    power: Floats
    times: Doubles

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def seconds(self) -> float:
        return float(self.times[-1] - self.times[0])

    def part(self, first: int, end: int | None = None) -> "Sound":
        """Return the frames first:end."""
        end = len(self) if end is None else end
        own, rows = slice(first, end), self.rows[first:end]
        lowest, highest = rows[[0, -1]] if len(rows) else (0, -1)
        return replace(
            self, scores=self.scores[lowest : highest + 1], rows=rows - lowest,
            reference=self.reference[own], values=self.values[own],
            power=self.power[own], times=self.times[first : end + 1],
        )  # fmt: skip

    def followed_by(self, later: "Sound") -> "Sound":
        """Return these frames and then those that come next."""
        if not len(self):
            return later
        return replace(
            self,
            scores=np.vstack([self.scores, later.scores]),
            rows=np.append(self.rows, later.rows + len(self.scores)),
            reference=np.append(self.reference, later.reference),
            values=np.vstack([self.values, later.values]),
            power=np.vstack([self.power, later.power]),
            times=np.append(self.times[:-1], later.times),
        )


class SoundScorer:
    """Makes sounds, by the second pass if there is one. Threads may share it.

    Attributes:
        adapts: Whether `adapted` can be used. A second pass has no need of it.
    """

    def __init__(self, model: Model, second_pass: SecondPass | None, adapt: bool) -> None:
        self.model, self._second, self._rival = model, second_pass, Rival(model)
        emissions = model.speaker_adapted or model.emissions
        self.adapts = adapt and second_pass is None and isinstance(emissions, DiagonalGmm)
        if self.adapts:
            self._target = replace(model, emissions=emissions)
            self._target_rival = Rival(self._target)

    def pieces(self, blocks: Iterable[Floats], origin: float) -> Iterator[tuple[Sound, float]]:
        """Yield at least one piece of audio that begins at `origin`, each with the seconds so far.

        A frame's time is that of its first sample, which is how Kaldi and Sphinx label phones.
        """
        rate = self.model.frontend.sample_rate
        for at, samples in cut_at_pauses(blocks, rate, longest=_LONGEST_PIECE):
            yield self._sound(samples, origin + at / rate), (at + len(samples)) / rate

    def adapted(self, sound: Sound, frames: Indices, pdfs: Ints) -> Sound:
        """Score a sound again, with features fitted to the pdfs of some of its frames."""
        from wfst_asr.adaptation.gaussians import gaussians_of
        from wfst_asr.adaptation.speaker import Sample, features_of, fit_frontend

        labels = np.full(len(sound), self.model.garbage_pdf, np.int32)
        labels[frames] = pdfs
        samples = [Sample(sound.power, labels)]
        frontend = fit_frontend(self.model, gaussians_of(self._target), samples, rounds=1)
        features = Features(features_of(samples, frontend), np.ones(len(sound), bool))
        scored = self._target_rival.acoustics.score_some(features, None)
        return replace(
            sound, model=self._target, scores=scored.scores, rows=scored.rows,
            values=features.values,
            reference=self._reference(self._target_rival, scored),
        )  # fmt: skip

    def _sound(self, samples: Floats, start: float) -> Sound:
        frontend, acoustics = self.model.frontend, self._rival.acoustics
        features = frontend.features(samples)
        count = len(features.loud)
        if self._second is None:
            scored = acoustics.score_some(features, None)
        else:
            scored = acoustics.select(*self._second.score(samples, np.ones(count, bool))[:2])
        power = frontend.filterbank.power(samples) if self.adapts else np.zeros((count, 0), "f4")
        return Sound(
            self.model, evidence_of(self.model, second_pass=bool(self._second)), scored.scores,
            scored.rows, self._reference(self._rival, scored), features.values,
            power, start + np.arange(count + 1) / frontend.frame_rate,
        )  # fmt: skip

    def _reference(self, rival: Rival, scored: Scored) -> Reference:
        """A first pass hears steady noise as one long phone, so such a phone counts as a pause."""
        reference = rival.reference(scored.background, np.ones(len(scored.rows), bool), scored)
        if self._second is None:
            phones, silence = reference["phone"], reference["silence"]
            lengths = np.diff(np.flatnonzero(np.diff(phones, prepend=-1, append=-1)))
            steady = np.repeat(lengths > _LONGEST_PHONE * self.model.frontend.frame_rate, lengths)
            phones[steady], silence[steady] = (
                SILENCE,
                np.maximum(silence, reference["rival"])[steady],
            )
        return reference
