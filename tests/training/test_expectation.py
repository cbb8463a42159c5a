from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from scipy.special import logsumexp

import wfst_asr as asr
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.hmm.tree import CENTRE, LEFT, RIGHT
from wfst_asr.search.search import Pruning
from wfst_asr.training.alignment import read_alignment, realign
from wfst_asr.training.em import accumulate, refine
from wfst_asr.training.expectation import baum_welch, k_means
from wfst_asr.training.prepare import phone_graphs, script_for, store_audio, store_transcripts
from wfst_asr.training.trainer import Trainer

UNPRUNED = Pruning(1.0, 1e6, lattice_beam=1e6)


def sentences(machine, state):
    if machine.final[state] < np.inf:
        yield (), machine.final[state]
    for arc in np.flatnonzero(machine.source == state):
        for labels, cost in sentences(machine, machine.target[arc]):
            label = machine.ilabel[arc]
            yield (label,) * bool(label) + labels, cost + machine.cost[arc]


def forward(machine, model, scores, logs, total=logsumexp):
    """Sum over each phone sequence's own HMM, laid out as one dense matrix."""
    totals = []
    for labels, cost in sentences(machine, machine.start):
        padded, pdfs = (0, *labels, 0), []
        size = sum(len(model.topologies[phone_of(label)]) for label in labels)
        moves = np.full(
            (size + 1, size + 1), -np.inf
        )  # row 0 is the start; the last column, the end
        for at, phone in enumerate(phone_of(np.array(labels))):
            slots, first = model.topologies[phone].slots, len(pdfs)
            pdfs += list(model.tree.lookup(np.array([[*padded[at : at + 3], s] for s in slots])))
            entering = moves[first, first] if first else 0.0
            moves[first + 1 : len(pdfs) + 1, first : len(pdfs) + 1] = logs[phone][1:]
            moves[first, first : len(pdfs)] = entering + logs[phone][0, :-1]
        alpha = moves[0, :-1] + scores[0, pdfs]
        for row in scores[1:]:
            alpha = total(alpha[:, None] + moves[1:, :-1], axis=0) + row[pdfs]
        totals.append(alpha[-1] + moves[-1, -1] - cost)
    return total(totals)


@pytest.fixture(scope="module")
def stop(six, tmp_path_factory):
    """One short clip under blurred triphones with skips, so that many paths matter."""
    shapes = six.first | {"skips": True, "silence": "ergodic"}
    model = six.train([shapes, {"stage": "triphones", "passes": 1, "leaves": 200}])
    model = replace(
        model, emissions=replace(model.emissions, variances=model.emissions.variances * 30)
    )
    trainer = Trainer(tmp_path_factory.mktemp("stop"), jobs=1, seed=0)
    clips = [clip for clip in asr.read_corpus(six.corpus) if clip.text == "Stop."]
    store_audio(trainer, clips, model.frontend.filterbank)
    store_transcripts(trainer, model, script_for(model, ["Stop."]))
    (shard,) = trainer.shards()
    scores = model.emissions.scorer(np.arange(model.tree.num_pdfs))(shard.features(model.frontend))
    with np.errstate(divide="ignore"):
        logs = [np.log(topology.transitions) for topology in model.topologies]
    return trainer, model, phone_graphs(shard), scores.astype(float), logs


def test_baum_welch_gives_the_forward_probability_and_its_gradients(stop):
    trainer, model, machine, scores, logs = stop
    found = trainer.total(partial(baum_welch, pruning=UNPRUNED), model)
    oracle = partial(forward, machine, model, total=np.logaddexp.reduce)
    loglike, step = oracle(scores, logs), 1e-5

    assert found["loglike"] == pytest.approx(loglike, abs=0.02)
    assert found["frames"].sum() == pytest.approx(len(scores), abs=0.01)
    for pdf in np.argsort(found["frames"])[-8:]:
        nudged = oracle(scores + step * np.eye(scores.shape[1])[pdf], logs)
        assert found["frames"][pdf] == pytest.approx((nudged - loglike) / step, abs=0.01)
    for phone in SILENCE, model.phones.find("T"):
        for move in zip(*np.nonzero(model.topologies[phone].transitions[:, :-1]), strict=True):
            nudged = [table.copy() for table in logs]
            nudged[phone][move] += step
            expected = (oracle(scores, nudged) - loglike) / step
            assert found["transitions"][phone][move] == pytest.approx(expected, abs=0.01)


def test_the_alignment_is_the_best_of_all_paths(stop):
    trainer, model, machine, scores, logs = stop
    realign(trainer, model)
    table = read_alignment(trainer.shards()[0])
    aligned = scores[np.arange(len(scores)), model.tree.lookup(table[:, :4])].sum()
    best = forward(machine, model, scores, logs, np.max)
    # The gradient of the best path's score along the scores is that path's own acoustic score.
    expected = (forward(machine, model, scores * (1 + 1e-7), logs, np.max) - best) / 1e-7

    assert aligned == pytest.approx(expected, abs=0.01)
    assert table[0, LEFT] == table[-1, RIGHT] == 0 < table[:, CENTRE].min()


@pytest.mark.parametrize("gather", [partial(baum_welch, pruning=UNPRUNED), accumulate, k_means])
def test_no_pass_lowers_the_likelihood(six, tmp_path, gather):
    trainer, model = six.after(tmp_path)
    gmm, trainer.record.passes = model.emissions, []
    model = replace(model, emissions=replace(gmm, variances=gmm.variances * 4, means=gmm.means / 2))
    refine(trainer, model, passes=5, gather=gather)
    gains = np.diff([value for _, value in trainer.record.passes])

    assert gains[0] > 1
    assert gains.min() > -1e-4
