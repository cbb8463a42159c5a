import numpy as np
import pytest

from wfst_asr.model.model import Model

torch = pytest.importorskip("torch")
TINY = {
    "stage": "network",
    "width": 16,
    "hidden": 32,
    "blocks": 2,
    "batch": 128,
    "learning_rate": 0.01,
}


def test_numpy_computes_what_torch_does_for_clips_joined_with_gaps():
    from wfst_asr.training.network_layers import Layers

    torch.manual_seed(0)
    layers = Layers(3, 16, 5, width=8, hidden=12, blocks=3, ahead=2, dropout=0)
    steps, inside = torch.randn(30, 48), torch.ones(30, 1)
    inside[11:15] = steps[11:15] = 0
    layers(steps, inside)  # moves the running statistics off their defaults
    expected = layers.eval()(steps, inside).log_softmax(1).detach().numpy()
    priors, speech = np.array([0.1, 0.2, 0.3, 0.3, 0.1]), np.array([0, 1, 1, 1, 0])
    score = layers.export(4, priors, speech).scorer(np.arange(5))

    for clip in slice(0, 11), slice(15, 30):
        scores = score(steps[clip].numpy().reshape(-1, 16))[::3]
        scaled = expected[clip] - np.log(priors)
        scaled[:, 4] = np.log(np.exp(expected[clip]) @ speech / 0.8)
        assert scores - scores[:, :1] == pytest.approx(scaled - scaled[:, :1], abs=0.01)


def test_training_lowers_the_loss_and_a_killed_run_resumes_to_the_same_weights(
    six, tmp_path, kill_at
):
    trainer, model = six.after(tmp_path / "whole", TINY | {"epochs": 10})
    fits = [fit for stage, fit in trainer.record.passes if stage == "network"]
    assert fits[-1] > fits[0]

    calls = kill_at(15)
    with pytest.raises(KeyboardInterrupt):
        six.after(tmp_path / "killed", TINY | {"epochs": 10})
    resumed = six.train([six.first, TINY | {"epochs": 10}], work=tmp_path / "killed" / "work")
    resumed.save(tmp_path / "network.model")

    assert calls[15] == calls[10]  # it went on from the checkpoint
    assert np.array_equal(
        Model.load(tmp_path / "network.model").emissions.exit, model.emissions.exit
    )
