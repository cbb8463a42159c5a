"""Adapting a stream to its speaker, as a second look at what the first left in doubt.

The first search never adapts, so a new voice is heard exactly as it would be in a new stream.
Sure matches are remembered with their alignments. When a result is doubtful, those that sound
like the same voice give an fMLLR transform, and the utterance is searched again through it.
"""

from collections import deque
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from wfst_asr.adaptation.fmllr import accumulate_fmllr, estimate_fmllr, speech_only
from wfst_asr.core.arrays import Doubles, Floats, Ints
from wfst_asr.core.result import Result
from wfst_asr.decode.decoder import Decoder
from wfst_asr.decode.endpoint import Ending
from wfst_asr.decode.recording import result_of
from wfst_asr.emissions.base import Occupancy
from wfst_asr.emissions.diagonal import DiagonalGmm, mean_and_variance
from wfst_asr.features.frontend import Features, apply_affine

_SURE = 0.8  # confidence from which a match is learnt from
_HOPELESS, _DOUBTFUL = 0.01, 0.6  # between these, a second look may change the outcome
_MOST_FRAMES, _FEWEST_FRAMES = 3000, 200  # of speech: to remember, and to estimate from
_ALIKE = 0.3  # cosine between the accents of one voice


class _Speech(NamedTuple):
    """Frames of speech, their pdfs, and the unit direction in which they stray from the model."""

    features: Floats
    pdfs: Ints
    accent: Doubles


class SpeakerMemory:
    """The last half minute of surely recognised speech, whoever spoke it."""

    def __init__(self) -> None:
        self._remembered: deque[_Speech] = deque()

    def review(self, ending: Ending) -> Result:
        """Learn from a sure match, or return the better of a doubtful result and a second look."""
        result, decoder = ending.result, ending.heard.decoder
        gmm = decoder.model.speaker_adapted or decoder.model.emissions
        if not isinstance(gmm, DiagonalGmm) or result.confidence < _HOPELESS:
            return result
        if result.confidence < _DOUBTFUL and self._remembered:
            second = self._second_look(ending, gmm)
            if second is not None and second.result.confidence > result.confidence:
                ending = second
        if ending.result.status == "match" and ending.result.confidence >= _SURE:
            self._remembered.append(_speech_of(ending, gmm))
            while sum(len(speech.pdfs) for speech in self._remembered) > _MOST_FRAMES:
                self._remembered.popleft()
        return ending.result

    def _second_look(self, ending: Ending, gmm: DiagonalGmm) -> Ending | None:
        accent = _speech_of(ending, gmm).accent
        alike = [speech for speech in self._remembered if speech.accent @ accent > _ALIKE]
        if sum(len(speech.pdfs) for speech in alike) < _FEWEST_FRAMES:
            return None
        features = np.concatenate([speech.features for speech in alike])
        occupancy = _occupancy(np.concatenate([speech.pdfs for speech in alike]))
        transform = estimate_fmllr(accumulate_fmllr(gmm, features, occupancy))
        decoder = _for_adapted_features(ending.heard.decoder)
        hearing = decoder.hearing(ending.heard.start)
        values, loud = ending.features
        hearing.feed(Features(apply_affine(transform, values), loud))
        heard = replace(hearing.heard(ending.heard.end), earlier=ending.heard.earlier)
        return Ending(result_of(decoder, [heard]), heard, ending.features)


def _occupancy(pdfs: Ints) -> Occupancy:
    return Occupancy(np.arange(len(pdfs), dtype=np.int32), pdfs, np.ones(len(pdfs), np.float32))


def _speech_of(ending: Ending, gmm: DiagonalGmm) -> _Speech:
    path, model = ending.heard.path, ending.heard.decoder.model
    aligned = np.zeros(0, np.int32) if path is None else path.frame_pdfs()
    frames, pdfs, _ = speech_only(_occupancy(aligned), model)
    features, pdfs = ending.features.values[frames[-_MOST_FRAMES:]], pdfs[-_MOST_FRAMES:]
    means, deviations = _outlines(gmm)
    accent = ((features - means[pdfs]) / deviations[pdfs]).sum(axis=0)
    return _Speech(features, pdfs, accent / (np.linalg.norm(accent) + 1e-9))


@lru_cache(maxsize=2)
def _outlines(gmm: DiagonalGmm) -> tuple[Doubles, Doubles]:
    """Return the mean and standard deviation of each pdf as a whole."""
    sums = np.column_stack([gmm.means, gmm.variances + gmm.means**2, np.ones(len(gmm.means))])
    means, variances = mean_and_variance(
        np.add.reduceat(sums * gmm.weights[:, None], gmm.bounds[:-1])
    )
    return means, np.sqrt(np.maximum(variances, 1e-12))


@lru_cache(maxsize=2)
def _for_adapted_features(decoder: Decoder) -> Decoder:
    model = decoder.model
    if model.speaker_adapted is None:
        return decoder
    adapted = replace(model, emissions=model.speaker_adapted, speaker_adapted=None)
    return Decoder(adapted, decoder.compiled, decoder.options)
