import itertools
import math
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from wfst_asr.core.errors import AsrError
from wfst_asr.g2p import align
from wfst_asr.g2p.model import G2P
from wfst_asr.g2p.train import fit_g2p, held_out_tenth, word_accuracy
from wfst_asr.lexicon.entries import Pronunciation

TINY = Path(__file__).parents[1] / "formats/v1/tiny.g2p"


def toy_phones(word):
    """A language in which c is soft before e, x is two sounds and h is silent."""
    sounds = word.replace("ce", "se").replace("c", "k").replace("x", "ks").replace("h", "")
    return tuple(sounds.upper())


def toy_lexicon():
    syllables = ["".join(pair) for pair in itertools.product("chtx", "aeo")]
    words = map("".join, itertools.product(syllables, repeat=3))
    return {word: (Pronunciation(toy_phones(word)),) for word in words}


def test_a_regular_spelling_is_learnt(tmp_path):
    rest, tenth = held_out_tenth(toy_lexicon())
    fit_g2p(rest, order=3).save(tmp_path / "toy.g2p")
    assert len(tenth) > 100 and not set(tenth) & set(rest)
    assert word_accuracy(G2P.load(tmp_path / "toy.g2p"), tenth) == 1


def test_alignment_equals_enumeration():
    rng = np.random.default_rng(0)
    (batch,), weights = align._batches([("abca", "PQRPQ")])
    weights = rng.random(weights.shape)
    expected, chances = np.zeros(weights.shape), {}
    for widths in itertools.product(range(3), repeat=4):
        if sum(widths) == 5:
            starts = np.cumsum(widths) - widths
            runs = [batch.chunks[width][at, 0] for width, at in zip(widths, starts, strict=True)]
            chances[widths] = weights[batch.letters[:, 0], runs].prod()
            np.add.at(expected, (batch.letters[:, 0], runs), chances[widths])
    counts = np.zeros(weights.shape)
    align._add_counts(batch, weights, counts)
    assert counts == pytest.approx(expected / sum(chances.values()))
    assert tuple(align._best_widths(batch, weights)[:, 0]) == max(chances, key=chances.get)


@pytest.mark.parametrize("seed", range(4))
def test_search_equals_enumeration(seed, monkeypatch):
    monkeypatch.setattr("wfst_asr.g2p.model._MAX_PATHS", 10_000)
    rng = np.random.default_rng(seed)
    words = ["".join(rng.choice(list("ab"), rng.integers(1, 5))) for _ in range(40)]
    sounds = lambda word: tuple(rng.choice(["A0", "A1", "B"], len(word)).tolist())  # noqa: E731
    model = fit_g2p({word: [Pronunciation(sounds(word))] for word in words}, order=3)
    source = np.repeat(np.arange(len(model.num_arcs)), model.num_arcs)
    arcs = {key: at for at, key in enumerate(zip(source, model.label, strict=True))}

    def cost(labels):
        state, total = model.start, 0.0
        for label in reversed(labels):
            while (state, label) not in arcs:
                state, total = model.shorter[state], total + float(model.backoff[state])
            arc = arcs[state, label]
            state, total = model.target[arc], total + float(model.cost[arc])
        stresses = min(phones(labels).count("A1"), 2)
        return total + float(model.final[state]) + model.stress_cost[stresses]

    def phones(labels):
        return tuple(phone for label in labels for phone in model.graphones[label][1])

    asked = ["a", "bab", "ba", "abb"]
    for word, guess in zip(asked, model.guess(asked, beam=100), strict=True):
        choices = [[n for n, g in enumerate(model.graphones) if g[0] == letter] for letter in word]
        paths = list(itertools.product(*choices))
        reached = min((cost(path) for path in paths if phones(path) == guess), default=math.inf)
        assert reached == pytest.approx(min(map(cost, paths)), abs=1e-4)


@given(
    st.sampled_from(["num_arcs", "shorter", "label", "target", "cost", "backoff"]),
    st.integers(0, 999),
    st.integers(0, 40),
)
def test_inconsistent_arrays_are_refused_or_harmless(name, at, value):
    model = G2P.load(TINY)
    column = getattr(model, name).copy()
    column[at % len(column)] = value
    try:
        damaged = replace(model, **{name: column})
    except ValueError:
        return
    assert len(damaged.guess(["cecaxo", "ha"])) == 2


@given(st.binary(min_size=1, max_size=4), st.integers(0, 1500))
def test_damaged_bytes_are_refused(tmp_path_factory, noise, at):
    path, good = tmp_path_factory.getbasetemp() / "damaged.g2p", TINY.read_bytes()
    path.write_bytes(good[:at] + noise + good[at + len(noise) :])
    with suppress(AsrError):
        assert G2P.load(path).guess(["ta"]) == [("T", "A")]


@pytest.mark.parametrize("lexicon", [{}, {"中": [Pronunciation(("zh", "o", "ng"))]}])
def test_a_lexicon_that_cannot_be_aligned_is_refused(lexicon):
    with pytest.raises(AsrError, match="phones to a letter"):
        fit_g2p(lexicon)
