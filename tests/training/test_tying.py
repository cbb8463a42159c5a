import itertools

import numpy as np
import pytest
from scipy.stats import norm

from wfst_asr.core.phones import ANY_SPEECH, phone_of, unstressed
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT, SLOT
from wfst_asr.training import tying
from wfst_asr.training.alignment import read_alignment


def grown(contexts, frames, questions, leaves, fixed=()):
    sums = np.array([np.r_[x.sum(0), (x**2).sum(0), len(x)] for x in frames])
    seen, roots = tying.Seen(contexts, sums), np.zeros((5, 1), int)
    tree, _ = tying.grow(seen, roots, questions, leaves, np.full(2, 1e-6), set(fixed))
    return tree.lookup(contexts)


@pytest.mark.parametrize("seed", range(10))
def test_the_first_split_is_the_question_that_gains_most(seed):
    rng = np.random.default_rng(seed)
    contexts = np.array([(left, 1, right, 0) for left, right in np.ndindex(5, 5)])
    frames = rng.normal(size=(25, 50, 2)) * rng.uniform(1, 2, (25, 1, 2)) + rng.normal(
        size=(25, 1, 2)
    )
    subsets = np.array([*itertools.product([False, True], repeat=5)])[1:16]

    def loglike(yes):
        sides = (frames[side].reshape(-1, 2) for side in (yes, ~yes))
        return sum(norm(x.mean(0), x.std(0)).logpdf(x).sum() for x in sides)

    best = max(loglike(asked[contexts[:, c]]) for c in (LEFT, RIGHT) for asked in subsets)
    pdfs = grown(contexts, frames, {LEFT: subsets, RIGHT: subsets}, 2)
    assert loglike(pdfs == 0) == pytest.approx(best)


def test_scarce_data_and_fixed_roots_are_not_split():
    contexts, questions = np.array([[1, 1, 0, 0], [2, 1, 0, 0]]), {LEFT: np.eye(5, dtype=bool)}
    frames = np.random.default_rng(0).normal(size=(2, 100, 2)) + np.array([0, 9])[:, None, None]

    assert len(set(grown(contexts, frames, questions, 9))) == 2
    assert len(set(grown(contexts, frames[:, :5], questions, 9))) == 1
    assert len(set(grown(contexts, frames, questions, 9, fixed=[0]))) == 1


@pytest.mark.parametrize(
    ("context", "unasked"),
    [("none", {LEFT, RIGHT}), ("left", {RIGHT}), ("right", {LEFT}), ("triphone", set())],
)
def test_a_tree_asks_only_about_its_context(six, tmp_path, monkeypatch, context, unasked):
    monkeypatch.setattr(tying, "_LEAF_FRAMES", 2)
    tree = tying.retie(*six.after(tmp_path), leaves=200, context=context).tree
    assert {LEFT, RIGHT} - set(tree.nodes[:, 0]) == unasked


@pytest.mark.parametrize(
    ("sharing", "within", "between"), [("state", 0, 0), ("phone", 1, 0), ("all", 1, 1)]
)
def test_sharing_ties_states_within_and_between_hmms(six, tmp_path, sharing, within, between):
    trainer, model = six.after(tmp_path)
    model = tying.retie(trainer, model, leaves=40, sharing=sharing)
    table = read_alignment(trainer.shards()[0])
    table = table[phone_of(table[:, CENTRE]) > ANY_SPEECH]
    phones = [unstressed(model.phones.names[phone]) for phone in phone_of(table[:, CENTRE])]
    pdfs = model.tree.lookup(table[:, : SLOT + 1])
    pairs = set(zip(pdfs, phones, strict=True))

    assert (len(set(zip(pdfs, phones, table[:, SLOT], strict=True))) > len(pairs)) == within
    assert (len(pairs) > len(set(pdfs))) == between
