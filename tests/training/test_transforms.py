import math

import numpy as np
import pytest

import wfst_asr as asr
from wfst_asr.core.phones import Position, label_of
from wfst_asr.emissions.diagonal import DiagonalGmm
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT
from wfst_asr.training.alignment import COLUMNS
from wfst_asr.training.denominators import DenominatorLattices, word_loop
from wfst_asr.training.triphones import blurred

LDA = {"stage": "lda", "passes": 3, "dimension": 20}
SAT, MMI = {"stage": "sat", "passes": 3}, {"stage": "mmi", "passes": 2}


def test_training_and_decoding_hear_the_same_features_after_every_stage(six, tmp_path):
    steps = LDA | {"cepstra": 16, "splice": 2}, {"stage": "vtln", "passes": 2}, SAT, MMI
    trainer, model = six.after(tmp_path, *steps)
    shard = trainer.shards()[0]
    audio = asr.read_audio(next(six.examples.glob(f"{shard.clips[0].id}.*")), 16000)
    assert model.frontend.transform.shape == (20, 5 * 16 + 1)
    assert model.speaker_adapted.num_pdfs == model.emissions.num_pdfs
    stored = shard.features(model.frontend)[shard.spans[0]]
    assert np.abs(stored - model.frontend.features(audio).values).mean() < 0.05


def test_every_stage_takes_in_distorted_copies_and_mmi_gains_on_them(six, tmp_path):
    steps = {"stage": "augment", "copies": 4}, LDA, {"stage": "vtln", "passes": 1}, SAT
    trainer, _ = six.after(tmp_path, *steps, MMI | {"fraction": 0.8, "smoothing": 5})
    plain, better_plain, adapted, better_adapted = (
        value for stage, value in trainer.record.passes if stage == "mmi"
    )
    assert plain < better_plain < 0
    assert adapted < better_adapted < 0


def test_lda_refuses_more_dimensions_than_it_is_given(six, tmp_path):
    with pytest.raises(asr.AsrError, match="cannot make 40 dimensions"):
        six.after(tmp_path, {"stage": "lda", "splice": 1, "cepstra": 13})


def test_blurring_changes_only_neighbours_across_the_edge_of_a_word():
    rng = np.random.default_rng(0)
    table, position = np.zeros((4000, COLUMNS), "i4"), rng.integers(len(Position), size=4000)
    table[:, CENTRE], table[:, [LEFT, RIGHT]] = (
        label_of(3, position),
        rng.integers(99, size=(4000, 2)),
    )
    changed = blurred(table, 0.5, rng) != table
    for side, edge in (LEFT, Position.BEGIN), (RIGHT, Position.END):
        outer = np.isin(position, [edge, Position.SINGLE])
        assert changed[outer, side].mean() == pytest.approx(0.5, abs=0.06)
        changed[outer, side] = False
    assert not changed.any()


def test_the_word_loop_gives_each_word_its_share():
    counts = {(1, 2, 3): 4, (1, 2, 4): 1, (1, 5): 2, (6,): 3}
    loop = word_loop(counts)
    for word, count in counts.items():
        state, cost = loop.start, 0.0
        for label in word:
            (arc,) = np.flatnonzero((loop.source == state) & (loop.ilabel == label))
            state, cost = loop.target[arc], cost + loop.cost[arc]
        assert (state, math.exp(-cost)) == (loop.start, pytest.approx(count / 10))


@pytest.mark.parametrize("seed", range(10))
def test_posteriors_of_pairs_equal_the_sum_over_listed_paths(seed):
    rng = np.random.default_rng(seed)
    ends = [(n, n + 1) for n in range(5)] + [
        tuple(sorted(rng.choice(6, 2, False))) for _ in range(7)
    ]
    source, target = np.array(sorted(ends), "i4").T.copy()
    cost, pair, costs = rng.random(12, "f4"), rng.integers(5, size=12), rng.normal(size=4)

    def paths(node):
        if node == 5:
            yield []
        for arc in np.flatnonzero(source == node):
            yield from ([arc, *rest] for rest in paths(target[arc]))

    expected, total = np.zeros(5), 0.0
    for path in paths(0):
        mass = math.exp(-sum(cost[arc] + [*costs, 0][pair[arc]] for arc in path))
        np.add.at(expected, pair[path], mass)
        total += mass
    found = DenominatorLattices(source, target, cost, pair, None, None).posteriors(costs)
    assert found == pytest.approx(expected[:4] / total, rel=1e-5)


def test_sparse_rescoring_equals_scoring_everything():
    rng = np.random.default_rng(0)
    gmm = DiagonalGmm([2] * 30, [0.5] * 60, rng.normal(size=(60, 3)), np.ones((60, 3)))
    features = rng.normal(size=(900, 3)).astype("f4")
    frame, pdf = np.sort(rng.integers(900, size=40)), rng.integers(30, size=40)
    found = DenominatorLattices(None, None, None, None, frame, pdf).loglikes(gmm, features)
    assert found == pytest.approx(gmm.scorer(np.arange(30))(features)[frame, pdf], abs=1e-4)
