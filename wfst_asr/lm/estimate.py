"""Interpolated modified Kneser-Ney estimation (Chen and Goodman, 1998), and perplexity.

Text is a stream of labels in which each sentence runs from BEGIN to END.
"""

import math
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, Ints
from wfst_asr.core.errors import AsrError
from wfst_asr.lm.ngram import BEGIN, END, MAX_ORDER, ROOT, NGram
from wfst_asr.lm.reshape import pruned

_USUAL_DISCOUNTS = (0.0, 0.5, 1.0, 1.5)


class _Level(NamedTuple):
    """The distinct n-grams of one length. `parent` and `suffix` index the level before."""

    parent: Ints
    word: Ints
    suffix: Ints
    times: Ints


class Perplexity(NamedTuple):
    """`perplexity` covers the sentence ends and the `words`, leaving out the `unknown` ones."""

    perplexity: float
    sentences: int
    words: int
    unknown: int


def kneser_ney(stream: Ints, words: tuple[str, ...], *, order: int = 3, prune: float = 0) -> NGram:
    """Estimate a model, and prune it if a threshold is given (see `reshape.pruned`).

    Words that the stream lacks, such as <unk>, get only their share of the uniform distribution.
    """
    if not 1 <= order <= MAX_ORDER:
        raise AsrError(f"the order cannot be {order}", f"choose one from 1 to {MAX_ORDER}")
    if not len(stream) or stream[0] != BEGIN or stream[-1] != END:
        raise ValueError("the stream must hold whole sentences")
    levels = _count(stream, len(words), order)
    lower = np.array([1 / (len(words) - 2)])
    parents, costs, backoffs = [], [], []
    first = 0
    for level, longer in zip(levels, [*levels[1:], None], strict=True):
        counts = level.times
        if longer is not None:  # only n-grams that begin a sentence have nothing before them
            contexts = np.bincount(longer.suffix, minlength=len(counts))
            counts = np.where(contexts, contexts, counts)
        if level is levels[0]:
            counts = np.where(level.word == BEGIN, 0, counts)
        discount = _discounts(counts)[np.minimum(counts, 3)]
        total = np.bincount(level.parent, counts, len(lower))
        spare = np.bincount(level.parent, discount, len(lower))
        spare = np.divide(spare, total, out=np.ones(len(lower)), where=total > 0)
        parents.append(level.parent + np.int32(first))
        first += len(lower) * (level is not levels[0])
        lower = (counts - discount) / total[level.parent] + spare[level.parent] * lower[
            level.suffix
        ]
        costs.append(-np.log(lower).astype(np.float32))
        backoffs.append(-np.log(spare).astype(np.float32))
    cost = np.concatenate(costs)
    cost[[ROOT, BEGIN]] = np.inf
    backoff = np.concatenate([*backoffs[1:], np.zeros(len(lower), np.float32)])
    word = np.concatenate([level.word for level in levels])
    ngram = NGram(words, np.concatenate(parents), word, cost, backoff)
    if not prune:
        return ngram
    visits = np.concatenate([level.times for level in levels]) / np.count_nonzero(stream != BEGIN)
    return pruned(ngram, prune, visits=visits)


def _count(stream: Ints, labels: int, order: int) -> list[_Level]:
    nothing = np.zeros(labels, np.int32)
    unigrams = np.bincount(stream, minlength=labels).astype(np.int32)
    levels = [_Level(nothing, np.arange(labels, dtype=np.int32), nothing, unigrams)]
    ending = stream.astype(np.int32)  # the n-gram that ends at each place, or -1 if none does
    for _ in range(1, order):
        places = np.flatnonzero((ending[:-1] >= 0) & (stream[1:] != BEGIN)).astype(np.int32) + 1
        if not len(places):
            break
        keys = ending[places - 1] * np.int64(labels) + stream[places]
        places = places[keys.argsort()]
        keys.sort()
        fresh = np.concatenate([[True], keys[1:] != keys[:-1]])
        del keys
        first = places[fresh]
        count = np.diff(np.flatnonzero(fresh), append=len(places)).astype(np.int32)
        levels.append(_Level(ending[first - 1], stream[first], ending[first], count))
        ending.fill(-1)
        ending[places] = np.cumsum(fresh, dtype=np.int32) - 1
    return levels


def _discounts(counts: Indices) -> Doubles:
    """Return what to take from counts of 0, 1, 2 and more: Chen and Goodman's equation 26."""
    times = np.bincount(np.minimum(counts, 5), minlength=6)
    if times[1:5].all():
        size = np.arange(1, 4)
        discounts = (
            size - (size + 1) * times[1] / (times[1] + 2 * times[2]) * times[2:5] / times[1:4]
        )
        if (discounts > 0).all():
            return np.concatenate([[0], discounts])
    return np.array(_USUAL_DISCOUNTS)  # the text is too small or too regular to estimate them


def stream_costs(ngram: NGram, stream: Ints) -> Doubles:
    """Return the cost of each label. BEGIN is free; so is 0, an unknown word that ends history."""
    inside = stream > BEGIN
    places = np.flatnonzero(inside)
    states, costs = np.array(stream, np.int32), np.zeros(len(stream))
    for _ in range(max(ngram.order - 1, 1)):  # each pass lets one more word of history through
        costs[places], states[places] = ngram.step(states[places - 1], stream[places])
    return costs


def perplexity(ngram: NGram, stream: Ints) -> Perplexity:
    """Measure a model on text in its own labels, with 0 for each unknown word."""
    sentences, unknown = int((stream == BEGIN).sum()), int((stream == ROOT).sum())
    words = len(stream) - 2 * sentences
    mean = stream_costs(ngram, stream).sum() / (words - unknown + sentences)
    return Perplexity(math.exp(mean) if mean < 700 else math.inf, sentences, words, unknown)
