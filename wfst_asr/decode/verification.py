"""Gathering a hypothesis's evidence for the verifier, and no more of it than can matter."""

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles
from wfst_asr.core.phones import SILENCE
from wfst_asr.core.words import DIGITS, GARBAGE, fold
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.verifier import (
    Verdict,
    evidence_of,
    pause_features,
    verify,
    with_decoder,
    with_posteriors,
    word_features,
)

HOPELESS, SURE = 0.01, 0.97  # outside these, the decoder does not change a sentence's fate
_DIGIT = 0.04, 0.12  # seconds in which no digit can be said, and in which any can
_SYLLABLE = 0.04  # seconds, at the least
_STRING = 3  # digits
_DOUBT = 2.5, 5.0  # log odds: the most that is harmless, and what is damning
_DEFICIT_ODDS = 5.0  # turns a word's `deficit` into such odds, where no decoder gives them


def verdict_of(hypothesis: Hypothesis, margins: Doubles | None = None) -> Verdict:
    """Verify a path's words. What fills a wildcard or an n-gram slot of a grammar is not judged.

    `margins` are its `decoder_margins`, if they are known already.
    """
    parts = hypothesis.segments, hypothesis.reference, hypothesis.decoder.model
    words, pauses, free = word_features(*parts), pause_features(*parts), _free_words(hypothesis)
    if not hypothesis.decoder.has_rival:
        return verify("lattice", with_posteriors(words, None))
    evidence = evidence_of(hypothesis.decoder.model, second_pass=hypothesis.windows is not None)
    verdict = verify(evidence, words, pauses)
    digits = np.array([fold(word) in DIGITS for word in hypothesis.spoken()], bool)
    dictated = digits.sum() >= _STRING
    is_open = verdict.sentence > HOPELESS and (verdict.sentence < SURE or dictated)
    if margins is None and is_open and not free.any():
        margins = next(iter(decoder_margins(hypothesis, [hypothesis.spoken()]) or ()), None)
    if margins is not None and verdict.sentence > HOPELESS and not free.any():
        verdict = verify("decoder", *with_decoder(words, pauses, margins))
    if len(free):
        doubt = _DEFICIT_ODDS * words["deficit"][0] if margins is None else -margins[0]
        verdict.pauses[0] *= _nothing_before(hypothesis, doubt)
    beside = np.append(free, False) | np.append(False, free)
    chances = verdict.words * np.where(digits, _long_enough(hypothesis), 1)
    if dictated and margins is not None:  # the rival also hears "zero" as "zero oh"
        chances[1:] *= np.where(digits, _despite(-margins[:-1]), 1)[1:]
    return Verdict(np.where(free, 1, chances), np.where(beside, 1, verdict.pauses))


def _nothing_before(hypothesis: Hypothesis, doubt: float) -> float:
    """Return less than 1 if speech runs into the first word, and that word is in doubt too.

    Either alone is common. Together they mean another opening, as "who turned" or "unlock" is.
    """
    first = hypothesis.segments.word_frames()[0, 0]
    start = first - round(_SYLLABLE * hypothesis.decoder.model.frontend.frame_rate)
    attached = start >= 0 and (hypothesis.reference["phone"][start:first] != SILENCE).all()
    return float(_despite(doubt)) if attached else 1.0


def _despite(doubt: Doubles | float) -> Doubles:
    return np.interp(np.asarray(doubt), _DOUBT, (1, 0.2))


def _long_enough(hypothesis: Hypothesis) -> Doubles:
    """Limit each digit's duration. Nobody swallows one, but a search can fit "oh" in anywhere."""
    frames = np.diff(hypothesis.segments.word_frames()).ravel()
    return np.interp(frames / hypothesis.decoder.model.frontend.frame_rate, _DIGIT, (0.01, 1))


def decoder_margins(hypothesis: Hypothesis, sentences: list[list[str]]) -> list[Doubles] | None:
    """Return `forced.margins`, if one window of a second pass holds all the best path's words."""
    decoder, frames = hypothesis.decoder, hypothesis.segments.word_frames()
    if not (hypothesis.windows and len(frames) and (second := decoder.second_pass)):
        return None
    from wfst_asr.pretrained.forced import margins

    for window in hypothesis.windows if second.whisper.knows(decoder.language) else ():
        if window.first <= frames[0, 0] and frames[-1, 1] <= window.end:
            return margins(second.whisper, window.output, sentences, decoder.language)
    return None


def _free_words(hypothesis: Hypothesis) -> Bools:
    compiled, spoken = hypothesis.decoder.compiled, hypothesis.spoken()
    if compiled.grammar is None or not compiled.grammar.ngrams:
        return np.array([word == GARBAGE for word in spoken], bool)
    own = set(map(fold, compiled.grammar.tokens()))
    own.update(word for ways in compiled.readings.values() for way in ways for word in way)
    return np.array([fold(word) not in own for word in spoken], bool)
