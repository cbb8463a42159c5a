"""The result of hearing free text, under an n-gram or a foreign graph."""

import heapq
import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from statistics import fmean
from typing import Any, NamedTuple

from wfst_asr.core.result import Alternative, Result, Word
from wfst_asr.core.words import fold
from wfst_asr.decode.confidence import gather_evidence, probabilities
from wfst_asr.decode.decoder import Heard
from wfst_asr.lattice.words import WordLattice, is_spoken

# Posteriors are too sure, since the right word may not be in the lattice at all. This logistic
# map was fitted on LibriSpeech's dev-clean-2 and AN4's training set, which nearly agree on it.
_SLOPE, _SHIFT, _DOUBT = 0.68, -0.35, 0.003
_UNKNOWN = "<unk>"  # a foreign graph may write it; it holds its place in the text alone


class _Choice(NamedTuple):
    """One text of each piece so far: its probability against the best, as a log; a linked list."""

    odds: float
    texts: Any


# Determinising at the search's own lattice beam loses rivals that the search had kept.
_SLACK = 2.0


def lattice_of(heard: Heard) -> WordLattice:
    """Return the word lattice of one piece. If the search kept no path, it is a pause."""
    decoder, scale = heard.decoder, heard.decoder.pruning.acoustic_scale
    if heard.lattice is None:
        return WordLattice.pause((heard.start, heard.end), scale)
    words, beam = decoder.compiled.words, decoder.options.lattice_beam + _SLACK
    return WordLattice.of(heard.lattice, words, scale, beam=beam, clock=heard.seconds)


def dictation_result(
    pieces: Iterable[Heard],
    *,
    lattices: Callable[[Heard], WordLattice] = lattice_of,
    mbr: bool = False,
) -> Result:
    """Return the words of a recording's consecutive pieces as one result.

    Its confidence is the probability that every word is right. Rejection drops each piece whose
    words are on average less likely than the threshold, since any long text has some error.

    Args:
        lattices: Gives each piece's lattice, and so can keep it or rescore it.
        mbr: Whether to take the words of least risk in place of the best path.
    """
    words: list[Word] = []
    doubted: list[Word] = []
    choices, count = [_Choice(0.0, None)], 0
    for heard in pieces:
        lattice, threshold = lattices(heard), heard.decoder.threshold
        if heard.lattice is None:
            own = _fitting_words(heard)
        else:
            own = list(map(_calibrated, lattice.mbr() if mbr else lattice.best_path()))
        if threshold is not None and own:
            fits = _fitting_words(heard) or own
            if min(fmean(word.confidence for word in each) for each in (own, fits)) < threshold:
                doubted += own
                continue
        words += own
        if count := heard.decoder.options.nbest:
            found = lattice.nbest(2 * count) if heard.lattice else []
            choices = _extended(choices, _text(own), found, 2 * count)
    if not words:
        reason = (
            "the words heard are too unlikely to be right" if doubted else "no speech was heard"
        )
        return Result("no_match", reason=reason, nearest=_text(doubted))
    confidence = math.prod(word.confidence for word in words)
    nbest = _alternatives(choices, confidence)[:count] if count else None
    known = [word for word in words if fold(word.text) != _UNKNOWN]
    return Result("match", _text(words), round(confidence, 4), words=known, nbest=nbest)


def _text(words: list[Word]) -> str:
    return " ".join(word.text for word in words)


def _calibrated(word: Word) -> Word:
    odds = (
        math.exp(_SHIFT) * ((word.confidence + _DOUBT) / (1 - word.confidence + _DOUBT)) ** _SLOPE
    )
    return replace(word, confidence=round(odds / (1 + odds), 4))


def _fitting_words(heard: Heard) -> list[Word]:
    """Return the best path's words, judged only by how well they fit the audio."""
    if heard.path is None:
        return []
    evidence = gather_evidence(heard.segments, heard.background)
    fits, _ = probabilities(evidence, heard.decoder.model.settings.confidence)
    frames = heard.segments.word_frames().tolist()
    return [
        Word(text, heard.seconds(first), heard.seconds(end), round(fit, 4))
        for text, (first, end), fit in zip(heard.spoken(), frames, fits.tolist(), strict=True)
        if is_spoken(text)
    ]


def _extended(
    choices: list[_Choice], chosen: str, found: list[Alternative], count: int
) -> list[_Choice]:
    """Return the best few ways to follow these choices with a text of the next piece."""
    odds = {chosen: 0.0}
    for other in found:
        if other.confidence > 0:
            odds.setdefault(other.text, math.log(other.confidence / found[0].confidence))
    pairs = (
        _Choice(choice.odds + own, (text, choice.texts))
        for rank, (text, own) in enumerate(odds.items(), 1)
        for choice in choices[: count // rank]  # any later pair has `count` that are no worse
    )
    return heapq.nlargest(count, pairs, key=lambda choice: choice.odds)


def _alternatives(choices: list[_Choice], confidence: float) -> list[Alternative]:
    """Scale the odds from the result's own confidence, so that the rest share what it leaves."""
    odds: dict[str, float] = {}
    for own, texts in choices:
        parts = []
        while texts is not None:
            text, texts = texts
            parts.append(text)
        odds.setdefault(" ".join(filter(None, reversed(parts))), math.exp(own))
    best, *others = odds
    scale = min(confidence, (1 - confidence) / (sum(map(odds.__getitem__, others)) or 1))
    shares = chain([(best, confidence)], ((text, scale * odds[text]) for text in others))
    return [Alternative(text, round(share, 4)) for text, share in shares]
