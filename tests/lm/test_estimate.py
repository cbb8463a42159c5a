import math
from collections import Counter

import numpy as np
import pytest

from wfst_asr.lm.estimate import kneser_ney, perplexity
from wfst_asr.lm.ngram import BEGIN, END, MARKERS, ROOT
from wfst_asr.lm.reshape import _normalised, _visits, interpolated, pruned

WORDS = (*MARKERS, *"abcdefghijkl")


def sentences(seed, count=60):
    rng = np.random.default_rng(seed)
    draw = lambda: np.minimum(rng.geometric(0.3, rng.integers(1, 7)) + 2, 13)  # noqa: E731
    return [(BEGIN, *draw().tolist(), END) for _ in range(count)]


def train(seed, order=3, count=60, words=WORDS):
    return kneser_ney(np.concatenate(sentences(seed, count)), words, order=order)


def distributions(ngram):
    """Return the (N, V) probability of each label after each node."""
    states, labels = np.divmod(np.arange(len(ngram.word) * len(ngram.words)), len(ngram.words))
    return np.exp(-ngram.step(states, labels)[0]).reshape(len(ngram.word), -1)


def textbook(text, order):
    seen = Counter(s[i : i + n] for s in text for n in range(1, order + 1)
                   for i in range(len(s) - n + 1))  # fmt: skip
    counts = {
        gram: count if len(gram) == order or gram[0] == BEGIN else sum(g[1:] == gram for g in seen)
        for gram, count in seen.items()
        if gram != (BEGIN,)
    }

    def probability(gram):
        if not gram:
            return 1 / (len(WORDS) - 2)
        n = Counter(count for g, count in counts.items() if len(g) == len(gram))
        take = [0, 0.5, 1, 1.5]
        if all(n[k] for k in (1, 2, 3, 4)):
            y = n[1] / (n[1] + 2 * n[2])
            fitted = [k - (k + 1) * y * n[k + 1] / n[k] for k in (1, 2, 3)]
            take = [0, *fitted] if min(fitted) > 0 else take
        rivals = [count for g, count in counts.items() if g[:-1] == gram[:-1]]
        own = counts.get(gram, 0)
        spare = sum(take[min(count, 3)] for count in rivals)
        return (own - take[min(own, 3)] + spare * probability(gram[1:])) / sum(rivals)

    return probability


@pytest.mark.parametrize("order", [1, 2, 3, 5])
def test_estimates_equal_the_textbook_recursion(order):
    ngram, probability = train(order, order), textbook(sentences(order), order)
    for length, level in enumerate(ngram.levels, 1):
        for gram, cost in zip(ngram.rows(length).tolist(), ngram.cost[level], strict=True):
            if gram != [BEGIN]:
                assert math.exp(-cost) == pytest.approx(probability(tuple(gram)), rel=1e-5)


@pytest.mark.parametrize(
    "make",
    [
        lambda: train(0, 4),
        lambda: train(0, 20, count=1),
        lambda: pruned(train(1, 4), 1e-3),
        lambda: interpolated([train(2), train(3, 2, words=(*MARKERS, *"ZYXABCDEFGHI"))], [1, 3]),
    ],
)
def test_every_history_sums_to_one(make):
    assert distributions(make()).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_pruning_drops_the_ngrams_that_cost_least_relative_entropy():
    ngram = train(4, 2)
    before, visits, losses = distributions(ngram)[:, END:], _visits(ngram), {}
    for node in range(len(WORDS), len(ngram.word)):
        columns = (np.delete(column, node) for column in (ngram.parent, ngram.word, ngram.cost))
        history = ngram.parent[node]
        after = distributions(_normalised(WORDS, *columns))[history, END:]
        divergence = (before[history] * np.log(before[history] / after)).sum()
        losses[ngram.keys[node]] = visits[history] * divergence
    expected = [key for key, loss in losses.items() if loss >= math.log1p(1e-3)]
    assert 0 < len(expected) < len(losses)
    assert pruned(ngram, 1e-3).keys[len(WORDS) :].tolist() == expected


def test_listed_ngrams_get_the_exact_mixture():
    first, second = train(5, 2), train(6, 2)
    mixed = interpolated([first, second], [0.25, 0.75])
    expected = (
        0.25 * distributions(first)[: len(WORDS)] + 0.75 * distributions(second)[: len(WORDS)]
    )
    assert np.exp(-mixed.cost) == pytest.approx(expected[mixed.parent, mixed.word], rel=1e-5)


def test_perplexity_leaves_out_unknown_words():
    ngram = train(7)
    cost = ngram.advance(ngram.start, "a")[0] + ngram.final_cost(ROOT)
    score = perplexity(ngram, np.array([BEGIN, 3, ROOT, END]))
    assert score == pytest.approx((math.exp(cost / 2), 1, 2, 1))
