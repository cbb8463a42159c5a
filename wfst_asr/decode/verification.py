"""Gathering a hypothesis's evidence for the verifier, and no more of it than can matter."""

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles
from wfst_asr.core.words import GARBAGE, fold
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
    if margins is None and HOPELESS < verdict.sentence < SURE and not free.any():
        margins = next(iter(decoder_margins(hypothesis, [hypothesis.spoken()]) or ()), None)
    if margins is not None and verdict.sentence > HOPELESS and not free.any():
        verdict = verify("decoder", *with_decoder(words, pauses, margins))
    beside = np.append(free, False) | np.append(False, free)
    return Verdict(np.where(free, 1, verdict.words), np.where(beside, 1, verdict.pauses))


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
