import math
from itertools import pairwise, product

import numpy as np
import pytest

from wfst_asr.core.errors import AsrError
from wfst_asr.hmm.plain import HiddenMarkovModel, MarkovChain

PRESSURE = MarkovChain(["Low", "High"], [0.4, 0.6], [[0.3, 0.7], [0.2, 0.8]])
WEATHER = HiddenMarkovModel(PRESSURE, ["Rain", "Dry"], [[0.6, 0.4], [0.4, 0.6]])


def every_path(model, observed):
    """Map each path, as state indices, to its probability together with the symbols."""
    chain, seen = model.chain, [model.symbols.index(symbol) for symbol in observed]
    return {
        path: chain.start[path[0]]
        * math.prod(chain.transitions[step] for step in pairwise(path))
        * math.prod(model.emissions[pair] for pair in zip(path, seen, strict=True))
        for path in product(range(len(chain.states)), repeat=len(observed))
    }


def random_model(rng):
    def rows(count, size):
        table = rng.random((count, size)) * (rng.random((count, size)) > 0.3)
        table[range(count), rng.integers(size, size=count)] += 0.1
        return table / table.sum(axis=1, keepdims=True)

    size = int(rng.integers(1, 4))
    chain = MarkovChain(range(size), rows(1, size)[0], rows(size, size))
    return HiddenMarkovModel(chain, "abc", rows(size, 3))


def test_the_weather_example_by_hand():
    low_low, low_high = 0.4 * 0.4 * 0.3 * 0.6, 0.4 * 0.4 * 0.7 * 0.4
    high_low, high_high = 0.6 * 0.6 * 0.2 * 0.6, 0.6 * 0.6 * 0.8 * 0.4
    total = low_low + low_high + high_low + high_high
    assert WEATHER.probability(["Dry", "Rain"]) == pytest.approx(total)
    assert WEATHER.viterbi(["Dry", "Rain"]) == (["High"] * 2, pytest.approx(math.log(high_high)))
    assert PRESSURE.probability(["High", "High", "Low"]) == pytest.approx(0.6 * 0.8 * 0.2)
    assert PRESSURE.stationary() == pytest.approx({"Low": 2 / 9, "High": 7 / 9})


def test_every_five_days_of_weather_agree_with_enumeration_and_sum_to_one():
    days = list(product(WEATHER.symbols, repeat=5))
    found = [WEATHER.probability(observed) for observed in days]
    assert found == pytest.approx([sum(every_path(WEATHER, seen).values()) for seen in days])
    assert sum(found) == pytest.approx(1)


@pytest.mark.parametrize("seed", range(30))
def test_inference_and_one_em_step_agree_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    model = random_model(rng)
    _, observed = model.sample(1 + seed % 5, rng)
    paths = every_path(model, observed)
    total, size = sum(paths.values()), len(model.chain.states)
    occupied, moves = np.zeros((len(observed), size)), np.zeros((size, size))
    emitted = np.zeros((size, 3))
    for path, chance in paths.items():
        for step, state in enumerate(path):
            occupied[step, state] += chance / total
            emitted[state, "abc".index(observed[step])] += chance / total
        for step in pairwise(path):
            moves[step] += chance / total

    best, loglike = model.viterbi(observed)
    better, history = model.baum_welch([observed], iterations=1)

    assert history == pytest.approx([math.log(total)])
    assert math.exp(loglike) == pytest.approx(max(paths.values())) == paths[tuple(best)]
    assert model.posteriors(observed) == pytest.approx(occupied)
    assert better.chain.start == pytest.approx(occupied[0])
    assert better.chain.transitions * moves.sum(axis=1, keepdims=True) == pytest.approx(moves)
    assert better.emissions * emitted.sum(axis=1, keepdims=True) == pytest.approx(emitted)


def test_baum_welch_never_loses_likelihood_and_recovers_the_source():
    chain = MarkovChain("xy", [0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]])
    source = HiddenMarkovModel(chain, "ab", [[0.9, 0.1], [0.15, 0.85]])
    rng = np.random.default_rng(0)
    guess = HiddenMarkovModel(MarkovChain("xy", [0.5] * 2, [[0.6, 0.4], [0.4, 0.6]]), "ab",
                              [[0.6, 0.4], [0.4, 0.6]])  # fmt: skip
    learnt, history = guess.baum_welch([source.sample(2000, rng)[1] for _ in range(5)])
    assert (np.diff(history) > -1e-8).all()
    assert learnt.emissions == pytest.approx(source.emissions, abs=0.03)
    assert learnt.chain.transitions == pytest.approx(chain.transitions, abs=0.03)


def test_counting_sampled_paths_recovers_the_chain():
    rng = np.random.default_rng(1)
    counted = MarkovChain.from_paths([["Low"], *(PRESSURE.sample(10, rng) for _ in range(2000))])
    assert counted.start == pytest.approx(PRESSURE.start, abs=0.03)
    assert counted.transitions == pytest.approx(PRESSURE.transitions, abs=0.03)


def test_a_path_that_falls_far_behind_is_not_lost():
    chain = MarkovChain("xy", [0.5, 0.5], np.eye(2))
    model = HiddenMarkovModel(chain, "ab", [[1, 0], [0.01, 0.99]])
    observed = "a" * 1000 + "b"
    assert model.loglike(observed) == pytest.approx(math.log(0.5 * 0.99) + 1000 * math.log(0.01))
    assert model.posteriors(observed)[:, 1] == pytest.approx(1)


def test_an_impossible_sequence_has_no_probability_and_no_path():
    model = HiddenMarkovModel(PRESSURE, "ab", [[1, 0], [1, 0]])
    assert model.probability("aba") == 0
    for method in model.viterbi, model.posteriors, lambda seen: model.baum_welch([seen]):
        with pytest.raises(AsrError, match="cannot produce"):
            method("aba")


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: MarkovChain("ab", [0.5, 0.6], np.eye(2)), "sum to 1"),
        (lambda: MarkovChain("ab", [np.nan, 1], np.eye(2)), "sum to 1"),
        (lambda: MarkovChain("ab", [1, 0], np.eye(3)), "shape"),
        (lambda: MarkovChain("aa", [1, 0], np.eye(2)), "distinct"),
        (lambda: MarkovChain("ab", [1, 0], np.eye(2)).stationary(), "closed groups"),
        (lambda: WEATHER.viterbi(["Snow"]), "'Snow' is not a symbol"),
        (lambda: WEATHER.loglike([]), "nothing observed"),
        (lambda: WEATHER.baum_welch([]), "nothing to learn"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(AsrError, match=message):
        mistake()
