"""Making one n-gram model from others: entropy pruning and linear interpolation."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from wfst_asr.core.arrays import Doubles, Floats, Indices
from wfst_asr.core.errors import AsrError
from wfst_asr.core.words import fold
from wfst_asr.lm.ngram import BEGIN, END, MARKERS, ROOT, NGram, build_trie

_TINY = 1e-7  # below the rounding of float32 costs, what is left of a distribution is noise


def pruned(ngram: NGram, threshold: float, *, visits: Doubles | None = None) -> NGram:
    """Drop each n-gram whose loss raises perplexity by less than a fraction (Stolcke, 1998).

    Args:
        visits: (N,) how often each node is the history of a word. Counts are better than the
            default, the model's own estimate, which Kneser-Ney smoothing distorts.
    """
    if not 0 <= threshold < math.inf:
        raise AsrError(f"the pruning threshold cannot be {threshold}", "try one such as 1e-7")
    visits = _visits(ngram) if visits is None else visits
    keep = np.arange(len(ngram.parent)) < len(ngram.words)
    for level in reversed(ngram.levels[1:]):
        history = ngram.parent[level]
        own, lower, own_left, lower_left = _masses(ngram, level)
        own_left, lower_left = own_left[history], lower_left[history]
        before = np.log(own_left / lower_left)
        after = np.log((own_left + own) / (lower_left + lower))
        with np.errstate(divide="ignore", invalid="ignore"):
            change = own * (np.log(own / lower) - after) + own_left * (before - after)
            keep[level] |= ~(visits[history] * change < math.log1p(threshold))
        keep[history[keep[level]]] = True
    renumbered = np.cumsum(keep, dtype=np.int32) - 1
    return _normalised(
        ngram.words, renumbered[ngram.parent[keep]], ngram.word[keep], ngram.cost[keep]
    )


def interpolated(models: Sequence[NGram], weights: Sequence[float]) -> NGram:
    """Mix models into one over all their words, folded. Listed n-grams get the exact mixture."""
    if len(weights) != len(models) or not all(0 < weight < math.inf for weight in weights):
        raise AsrError("each model needs a weight above 0", "give one for each")
    words = tuple(dict.fromkeys([*MARKERS, *(fold(w) for model in models for w in model.words)]))
    labels = {word: label for label, word in enumerate(words)}
    tables = []
    for model in models:
        shared = np.array([labels[fold(word)] for word in model.words], np.int32)
        tables += [shared[model.rows(length + 1)] for length in range(model.order)]
    parent, word = np.divmod(build_trie(len(words), tables)[0], len(words))
    blank = np.zeros(len(parent), np.float32)
    levels = NGram(words, parent, word, blank, blank).levels
    mixed = np.zeros(len(parent))
    for model, weight in zip(models, weights, strict=True):
        own = np.array([model.label(spelling) or ROOT for spelling in words])[word]
        state = np.zeros(len(parent), np.int32)
        for level in levels:
            cost, state[level] = model.step(state[parent[level]], own[level])
            mixed[level] += weight / sum(weights) * np.exp(-cost)
    with np.errstate(divide="ignore"):
        return _normalised(words, parent, word, -np.log(mixed).astype(np.float32))


def _visits(ngram: NGram) -> Doubles:
    visits = np.exp(-ngram.cost.astype(np.float64))
    visits[BEGIN] = visits[END]
    for level in ngram.levels[1:]:
        visits[level] *= visits[ngram.parent[level]]
    return visits


def _masses(ngram: NGram, level: slice) -> tuple[Doubles, Doubles, Doubles, Doubles]:
    """Return a level's probabilities, those after backing off, and what each leaves by history."""
    history = ngram.parent[level]
    own = np.exp(-ngram.cost[level].astype(np.float64))
    lower = np.exp(-ngram.step(ngram.suffix[history], ngram.word[level])[0])
    own_left, lower_left = (np.maximum(1 - np.bincount(history, p), _TINY) for p in (own, lower))
    return own, lower, own_left, lower_left


def _normalised(words: tuple[str, ...], parent: Indices, word: Indices, cost: Floats) -> NGram:
    """Return the model whose back-off weights make every history's probabilities sum to one."""
    backoff = np.zeros(len(parent), np.float32)
    ngram = NGram(words, parent, word, cost, backoff)  # shares `backoff`, filled from short to long
    for histories, level in zip(ngram.levels, ngram.levels[1:], strict=False):
        _, _, own_left, lower_left = _masses(ngram, level)
        backoff[histories.start : len(own_left)] = np.log(lower_left / own_left)[histories.start :]
    return replace(ngram)
