"""The result of decoding free text, under an n-gram or a foreign graph."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from wfst_asr.core.result import Alternative, Result, Word
from wfst_asr.decode.evidence import Features, with_posteriors, word_features
from wfst_asr.decode.hypothesis import Hypothesis
from wfst_asr.decode.text import is_doubtful, text_of, text_result
from wfst_asr.decode.verifier import verify
from wfst_asr.lattice.words import WordLattice, is_spoken

_SLACK = 2.0  # determinising at the search's own lattice beam loses paths that the search had kept


class _Choice(NamedTuple):
    """One text of each piece so far: its probability against the best, as a log; a linked list."""

    odds: float
    texts: Any


def lattice_of(
    hypothesis: Hypothesis, rescore: Callable[[WordLattice], WordLattice] | None = None
) -> WordLattice:
    """Return the word lattice of one piece. If the search kept no path, it is a pause.

    After a second pass under an n-gram, the words that Whisper's decoder proposes cost less.
    """
    decoder, scale = hypothesis.decoder, hypothesis.decoder.pruning.acoustic_scale
    if hypothesis.lattice is None:
        return WordLattice.pause((hypothesis.start, hypothesis.end), scale)
    words, beam = decoder.compiled.words, (decoder.pruning.lattice_beam or 0) + _SLACK
    lattice = WordLattice.of(hypothesis.lattice, words, scale, beam=beam, clock=hypothesis.seconds)
    lattice = rescore(lattice) if rescore else lattice
    if hypothesis.windows and decoder.compiled.grammar is None and len(lattice.nbest(2)) > 1:
        from wfst_asr.decode.guidance import guided

        return guided(lattice, hypothesis)
    return lattice


def dictation_result(
    pieces: Iterable[Hypothesis],
    *,
    lattices: Callable[[Hypothesis], WordLattice] = lattice_of,
    mbr: bool = False,
) -> Result:
    """Return the words of a recording's consecutive pieces as one result.

    Args:
        lattices: Gives each piece's lattice, and so can keep it or rescore it.
        mbr: Whether to take the words of least risk in place of the best path.
    """
    pieces = iter(pieces)
    first = next(pieces)
    threshold, count = first.decoder.threshold, first.decoder.options.nbest
    choices = [_Choice(0.0, None)]

    def texts(hypotheses: Iterable[Hypothesis]) -> Iterator[list[Word]]:
        nonlocal choices
        for hypothesis in hypotheses:
            lattice = lattices(hypothesis)
            words, features = dictated_words(hypothesis, lattice, mbr=mbr)
            chances = verify("lattice", features).words.round(4).tolist() if words else []
            words = [replace(w, confidence=c) for w, c in zip(words, chances, strict=True)]
            if count and not is_doubtful(words, threshold):
                found = lattice.nbest(2 * count) if hypothesis.lattice else []
                choices = _extended(choices, text_of(words), found, 2 * count)
            yield words

    result = text_result(texts(chain([first], pieces)), threshold)
    if count and result.status == "match":
        return replace(result, nbest=_alternatives(choices, result.confidence)[:count])
    return result


def dictated_words(
    hypothesis: Hypothesis, lattice: WordLattice, *, mbr: bool = False
) -> tuple[list[Word], Features]:
    """Return a piece's words, and the features of the path's word at the time of each."""
    if hypothesis.path is None or not len(frames := hypothesis.segments.word_frames()):
        return [], {}
    times = [tuple(map(hypothesis.seconds, ends)) for ends in frames.tolist()]
    if hypothesis.lattice is None:
        pairs = zip(hypothesis.spoken(), times, strict=True)
        words = [Word(text, start, end, 0.5) for text, (start, end) in pairs if is_spoken(text)]
    else:
        words = lattice.mbr() if mbr else lattice.best_path()
    middles = [((word.start or 0) + (word.end or 0)) / 2 for word in words]
    nearest = np.searchsorted([end for _, end in times], middles).clip(max=len(times) - 1)
    parts = hypothesis.segments, hypothesis.reference, hypothesis.decoder.model
    own = word_features(*parts, hypothesis.spoken())
    shares = None if hypothesis.lattice is None else np.array([word.confidence for word in words])
    return words, with_posteriors({name: values[nearest] for name, values in own.items()}, shares)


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
