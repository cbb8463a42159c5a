"""Adapting the first pass to a voice while decoding: to a speaker's clips, one clip, or a stream.

A second pass needs none of this, since its scores do not come from the model's features.
"""

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING

from wfst_asr.core.arrays import Floats
from wfst_asr.core.result import Result
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.results import result_of
from wfst_asr.emissions.diagonal import DiagonalGmm

if TYPE_CHECKING:
    from wfst_asr.adaptation.speaker import Sample

_NARROWING = 0.75, 0.25  # of the beam and of max_active, in a pass that only feeds adaptation
_LEAST_SPEECH, _AMPLE_SPEECH = 1.0, 3.0  # seconds: for a transform, and for one held less tightly
_TIGHT_PRIOR = 1500.0  # frames; so little speech could teach a full matrix its own mistakes
_ROUNDS = 40.0, 200.0  # seconds of speech: for a rough transform, and for the one that it leads to
_MOST_SECONDS = 300.0  # of a speaker's audio that a round listens to
_HOPELESS, _DOUBTFUL, _SURE = 0.01, 0.6, 0.8  # confidences in a stream
_REMEMBERED = 10  # utterances


def can_adapt(decoder: Decoder) -> bool:
    model = decoder.model
    gaussian = isinstance(model.speaker_adapted or model.emissions, DiagonalGmm)
    return gaussian and decoder.options.adapt and decoder.second_pass is None


def adapted_decoder(decoder: Decoder, samples: "list[Sample]") -> Decoder | None:
    """Return the decoder with the warp and the fMLLR that fit labelled speech, if it is enough."""
    from wfst_asr.adaptation.gaussians import gaussians_of
    from wfst_asr.adaptation.speaker import fit_frontend, speech_frames

    model, target = decoder.model, _for_adapted_features(decoder.origin)
    seconds = speech_frames(model, samples) / model.frontend.frame_rate
    if seconds < _LEAST_SPEECH:
        return None
    gmm = gaussians_of(target.model)
    if len(samples) == 1 or seconds < _AMPLE_SPEECH:
        frontend = fit_frontend(model, gmm, samples, rounds=1, prior_frames=_TIGHT_PRIOR)
    else:
        frontend = fit_frontend(model, gmm, samples)
    return target.with_frontend(frontend)


def for_speaker(decoder: Decoder, clips: Callable[[], Iterable[Floats]]) -> Decoder:
    """Adapt to all the clips of one speaker, which `clips` reads afresh each time."""
    plain = best = decoder.with_frontend(decoder.model.frontend.for_speaker(clips()))
    for enough in _ROUNDS:
        if (fitted := adapted_decoder(plain, _labelled(best, clips(), enough))) is None:
            break
        best = fitted
    return best


def for_clip(decoder: Decoder, samples: Floats) -> Decoder:
    """Adapt to one clip of free text, if the model has densities for adapted features."""
    unadapted = decoder.model.speaker_adapted is not None and decoder.origin is decoder
    if decoder.compiled.grammar is not None or not (unadapted and can_adapt(decoder)):
        return decoder
    return adapted_decoder(decoder, _labelled(decoder, [samples], _ROUNDS[0])) or decoder


def labelled(hypothesis: Hypothesis, samples: Floats) -> "Sample | None":
    """Return a clip with the pdfs of its best path, if it has one."""
    from wfst_asr.adaptation.speaker import Sample

    if hypothesis.path is None or not len(pdfs := hypothesis.path.frame_pdfs()):
        return None
    return Sample(hypothesis.decoder.model.frontend.filterbank.power(samples)[: len(pdfs)], pdfs)


def _labelled(decoder: Decoder, clips: Iterable[Floats], enough: float) -> "list[Sample]":
    """Label what a narrow search does not reject, until there are `enough` seconds of speech."""
    from wfst_asr.adaptation.speaker import speech_frames

    frontend, found, speech, seconds = decoder.model.frontend, [], 0.0, 0.0
    quick = _narrowed(decoder.origin).with_frontend(frontend)
    for samples in clips:
        hypothesis = quick.decode(samples)
        wanted = quick.threshold is None or result_of(quick, [hypothesis]).status == "match"
        if wanted and (sample := labelled(hypothesis, samples)) is not None:
            found.append(sample)
            speech += speech_frames(decoder.model, [sample]) / frontend.frame_rate
        seconds += len(samples) / frontend.sample_rate
        if speech >= enough or seconds >= _MOST_SECONDS:
            break
    return found


@lru_cache(maxsize=2)
def _for_adapted_features(decoder: Decoder) -> Decoder:
    model = decoder.model
    adapted = replace(
        model, emissions=model.speaker_adapted or model.emissions, speaker_adapted=None
    )
    return decoder.changed(adapted, fast=True)


@lru_cache(maxsize=2)
def _narrowed(decoder: Decoder) -> Decoder:
    beam, active = decoder.pruning.beam * _NARROWING[0], decoder.pruning.max_active * _NARROWING[1]
    return decoder.changed(
        beam=beam, max_active=1 + int(active), lattice_beam=0, nbest=0, fast=True
    )


class SpeakerMemory:
    """A stream's latest sure matches, through which a doubtful result gets a second look.

    The first look never adapts, so a new voice is heard exactly as it would be in a new stream.
    """

    def __init__(self) -> None:
        self._sure: deque[Sample] = deque(maxlen=_REMEMBERED)

    def review(self, result: Result, hypothesis: Hypothesis, samples: Floats) -> Result:
        """Learn from a sure match, or return the better of a doubtful result and a second look."""
        decoder = hypothesis.decoder
        if not can_adapt(decoder):
            return result
        doubtful = _HOPELESS <= result.confidence < _DOUBTFUL and self._sure
        if doubtful and (adapted := adapted_decoder(decoder, list(self._sure))):
            again = result_of(adapted, [adapted.decode(samples, hypothesis.start)])
        else:
            again = result
        if result.confidence >= _SURE and (sample := labelled(hypothesis, samples)):
            self._sure.append(sample)
        return max(result, again, key=lambda each: each.confidence)
