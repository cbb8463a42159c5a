"""The stage that trains a network on a model's alignments, making a hybrid NN/HMM."""

import logging
from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from wfst_asr.core import container
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import require_extra
from wfst_asr.core.files import PathArg
from wfst_asr.core.parallel import in_order
from wfst_asr.core.phones import SILENCE
from wfst_asr.core.progress import track
from wfst_asr.features.frontend import Frontend
from wfst_asr.model.model import Model
from wfst_asr.training.augment import distorter_for
from wfst_asr.training.network_batches import STEP, Batches
from wfst_asr.training.recipes import Count, Share, Within
from wfst_asr.training.trainer import Trainer

_AHEAD = 6  # steps of the future that the network sees
_CHECKPOINT_UPDATES = 100
_WARM_UP, _COOL_DOWN = 0.02, 0.8  # shares of the updates over which the rate rises and falls
_log = logging.getLogger(__name__)


def network(
    trainer: Trainer,
    model: Model,
    *,
    epochs: float = 12.0,
    width: Count = 224,
    hidden: Count = 448,
    blocks: Count = 8,
    dropout: Share = 0.0,
    batch: Annotated[int, Within(64, 100_000)] = 3072,
    learning_rate: float = 0.004,
    noise_folder: PathArg | None = None,
) -> Model:
    """Replace the emissions by a network trained on the latest alignments, distorted afresh.

    `batch` counts steps of three frames. The stage keeps its own checkpoints, so a killed run
    loses a few minutes at most.
    """
    sizes: dict[str, Any] = {"width": width, "hidden": hidden, "blocks": blocks, "dropout": dropout}
    torch = require_extra("torch", "network")
    from wfst_asr.training.network_layers import Layers

    seed = int(trainer.rng().integers(2**31))
    frontend = replace(model.frontend, depth=Frontend.depth, denoise=True)
    torch.manual_seed(seed)
    bands, pdfs = frontend.filterbank.bands, model.tree.num_pdfs
    layers = Layers(STEP, bands, pdfs, ahead=_AHEAD, **sizes)
    distorter = distorter_for(
        trainer, model, noise_folder, vocal_tract=1.15, speed=1.25, noise=0.75, decibels=(1, 32)
    )
    batches = Batches(
        trainer.shards(copies=False), model.tree, frontend.norm, distorter, batch, seed
    )
    updates = max(2, round(epochs * trainer.frames / STEP / batch))
    identity = repr((seed, sizes, batch, model.tying_id))
    priors = optimise(trainer, layers, batches, updates, learning_rate, identity, trainer.jobs)

    speech = np.ones(pdfs, np.float32)
    speech[[*model.pdfs_of_phone(SILENCE), model.garbage_pdf]] = 0
    plain = np.eye(bands, bands + 1, dtype=np.float32)
    return replace(
        model,
        frontend=replace(frontend, basis=plain[:, :-1], transform=plain),
        emissions=layers.export(model.garbage_pdf, priors, speech),
        speaker_adapted=None,
    ).with_settings(acoustic_scale=0.16, beam=16.0, grammar_beam=28.0, word_cost=0.0)


def optimise(
    trainer: Trainer,
    layers: Any,
    batches: Any,
    updates: int,
    learning_rate: float,
    identity: str,
    threads: int,
) -> Floats:
    """Minimise cross-entropy on `batches[0]` onward, and return the pdfs' priors.

    A run resumes from the checkpoint of an earlier one with the same `identity` and schedule.
    """
    import torch

    from wfst_asr.training.network_optimiser import Optimiser

    name = container.checksum(repr((identity, updates, learning_rate)), {})
    checkpoint, optimiser = trainer.folder / f"network-{name}.checkpoint", Optimiser(layers)
    counts = torch.ones(layers.exit.out_features, dtype=torch.float64)
    state = {
        str(n): t for n, t in enumerate([counts, *layers.state_dict().values(), *optimiser.state()])
    }
    done = 0
    if checkpoint.exists():
        with container.load(checkpoint, "checkpoint") as file:
            done = file.manifest["done"]
            for name, tensor in state.items():
                tensor.copy_(torch.tensor(file.arrays[name]).reshape(tensor.shape))
    torch.set_flush_denormal(True)  # the softmax underflows, and denormals are slow
    torch.set_num_threads(threads)

    made = in_order(batches.__getitem__, range(done, updates), trainer.jobs)
    for update, batch in enumerate(track(made, trainer.stage, total=updates - done), done):
        progress = (update + 1) / (updates + 1)
        rate = learning_rate * min(progress / _WARM_UP, 1, (1 - progress) / _COOL_DOWN)
        torch.manual_seed(batches.seed + update)  # so that dropout resumes exactly
        steps, pdfs = map(torch.from_numpy, batch)
        inside, pdfs = (pdfs[:, :1] >= 0).float(), pdfs.clamp(min=0).long()
        counts.index_add_(0, pdfs.ravel(), inside.expand_as(pdfs).ravel().double())
        logs = layers(steps, inside).log_softmax(dim=1).gather(1, pdfs)
        loss = -(logs * inside).sum() / (pdfs.shape[1] * inside.sum())
        layers.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimiser.step(rate)
        if (update + 1) % _CHECKPOINT_UPDATES == 0 or update + 1 == updates:
            trainer.record.passes.append((trainer.stage, -loss.item()))
            _log.info("update %d of %d: cross-entropy %.3f", update + 1, updates, loss.item())
            arrays = {name: tensor.numpy() for name, tensor in state.items()}
            container.save(checkpoint, "checkpoint", {"done": update + 1}, arrays)
    torch.set_flush_denormal(False)
    return (counts / counts.sum()).float().numpy()
