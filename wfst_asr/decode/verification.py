"""Gathering a hypothesis's evidence for the verifier, and no more of it than can matter."""

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from wfst_asr.core.arrays import Bools, Floats, offsets_of
from wfst_asr.core.language import primary_language
from wfst_asr.core.words import GARBAGE, fold
from wfst_asr.decode.evidence import (
    Features,
    approximated,
    pause_features,
    pauses_read,
    with_posteriors,
    word_features,
    words_read,
)
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.segments import Segments
from wfst_asr.decode.verifier import Verdict, evidence_of, verify

if TYPE_CHECKING:
    from wfst_asr.pretrained.forced import Reading

HOPELESS = 0.002
"""Below this, Whisper's decoder does not change a sentence's fate."""

_MARGIN = 0.05  # seconds kept beside a phrase


def verdict_of(
    hypothesis: Hypothesis, reading: "Reading | None" = None, fillings: Sequence[list[str]] = ()
) -> Verdict:
    """Verify a path's words. What fills a wildcard or an n-gram slot of a grammar is not judged.

    Args:
        reading: The decoder's of those words, if it is known already.
        fillings: The words of each wildcard, without which the decoder cannot read the sentence.
    """
    decoder, spoken, free = hypothesis.decoder, hypothesis.spoken(), _free_words(hypothesis)
    fixed = np.flatnonzero(~free)
    own = hypothesis.segments.only(fixed)
    words = _features(hypothesis, own)
    pauses = pause_features(own, hypothesis.reference, decoder.model)
    plain = np.diff(fixed, prepend=-1, append=len(free)) == 1  # pauses that hold no free word

    def whole(verdict: Verdict) -> Verdict:
        chances = np.ones(len(free))
        chances[fixed] = verdict.words
        return Verdict(chances, verdict.pauses[plain])

    if not decoder.has_rival:
        return whole(verify("lattice", with_posteriors(words, None)))
    evidence = evidence_of(decoder.model, second_pass=hypothesis.windows is not None)
    verdict = whole(verify(evidence, words, pauses))
    if verdict.sentence <= HOPELESS or len(fillings) < spoken.count(GARBAGE):
        return verdict
    remaining = iter(fillings)
    said = [next(remaining) if word == GARBAGE else [word] for word in spoken]
    for read in [reading] if reading else decoder_readings(hypothesis, [list(chain(*said))]):
        read = read.only(offsets_of(list(map(len, said)))[[*fixed, -1]])
        verdict = whole(verify("decoder", words_read(words, read), pauses_read(pauses, read)))
    return verdict


def phrase_probability(hypothesis: Hypothesis, phrase: Segments, samples: Floats) -> float:
    """Verify some words of a path through `samples`, whatever is said around them.

    Whisper's decoder reads from the beginning, so it is given those words' audio alone.
    """
    decoder, frontend = hypothesis.decoder, hypothesis.decoder.model.frontend
    words, second = _features(hypothesis, phrase), decoder.second_pass
    chance = verify(evidence_of(decoder.model, second_pass=second is not None), words).sentence
    if second is None or chance <= HOPELESS or not second.whisper.knows(decoder.language):
        return chance
    from wfst_asr.pretrained.forced import read_sentences

    span = phrase.word_frames().ravel()[[0, -1]] / frontend.frame_rate + (-_MARGIN, _MARGIN)
    first, end = (span.clip(min=0) * frontend.sample_rate).astype(int)
    output, spoken = second.encode(samples[first:end]).output, hypothesis.spoken(phrase)
    for reading in read_sentences(second.whisper, output, [spoken], decoder.language):
        chance = verify("decoder", words_read(words, reading)).sentence
    return chance


def decoder_readings(hypothesis: Hypothesis, sentences: Sequence[list[str]]) -> "list[Reading]":
    """Return each sentence's reading; none unless one window holds all the best path's words."""
    decoder, frames = hypothesis.decoder, hypothesis.segments.word_frames()
    if not (hypothesis.windows and len(frames) and (second := decoder.second_pass)):
        return []
    from wfst_asr.pretrained.forced import read_sentences

    for window in hypothesis.windows if second.whisper.knows(decoder.language) else ():
        if window.first <= frames[0, 0] and frames[-1, 1] <= window.end:
            return read_sentences(second.whisper, window.output, sentences, decoder.language)
    return []


def _features(hypothesis: Hypothesis, own: Segments) -> Features:
    decoder, model = hypothesis.decoder, hypothesis.decoder.model
    words = word_features(own, hypothesis.reference, model, hypothesis.spoken(own))
    native = primary_language(decoder.language) == primary_language(model.language)
    return words if native else approximated(words)


def _free_words(hypothesis: Hypothesis) -> Bools:
    compiled, spoken = hypothesis.decoder.compiled, hypothesis.spoken()
    if compiled.grammar is None or not compiled.grammar.ngrams:
        return np.array([word == GARBAGE for word in spoken], bool)
    own = set(map(fold, compiled.grammar.tokens()))
    own.update(word for ways in compiled.readings.values() for way in ways for word in way)
    return np.array([fold(word) not in own for word in spoken], bool)
