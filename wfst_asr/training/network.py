"""The stage that trains a network on a model's alignments, making a hybrid NN/HMM."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np

from wfst_asr.core import container
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import require_extra
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import SILENCE
from wfst_asr.core.progress import track
from wfst_asr.model.model import Model
from wfst_asr.training.augment import distorter_for
from wfst_asr.training.distort import Distorter
from wfst_asr.training.network_batches import STEP, Batches
from wfst_asr.training.recipes import Count, Share, Within
from wfst_asr.training.trainer import Trainer

_CHECKPOINT_UPDATES = 250
_WARM_UP, _COOL_DOWN = 0.02, 0.8  # shares of the updates over which the rate rises and falls
_log = logging.getLogger(__name__)


def network(
    trainer: Trainer,
    model: Model,
    *,
    epochs: float = 6.0,
    width: Count = 192,
    hidden: Count = 448,
    blocks: Count = 6,
    dropout: Share = 0.0,
    batch: Annotated[int, Within(64, 100_000)] = 2048,
    learning_rate: float = 0.005,
    noise_folder: PathArg | None = None,
    device: str = "cpu",
) -> Model:
    """Replace the emissions by a network trained on the latest alignments, distorted afresh.

    `batch` counts steps of three frames. `device` is torch's name for where to train, such as
    "cuda". The stage keeps its own checkpoints, so a killed run loses a few minutes at most.
    """
    distorter = distorter_for(model, noise_folder)
    sizes = {"width": width, "hidden": hidden, "blocks": blocks, "dropout": dropout}
    return fit_network(trainer, model, distorter, sizes, epochs, batch, learning_rate, device)


def fit_network(
    trainer: Trainer,
    model: Model,
    distorter: Distorter,
    sizes: dict[str, Any],
    epochs: float,
    batch: int,
    learning_rate: float,
    device: str,
) -> Model:
    """Do the work of `network`, with any distorter."""
    torch = require_extra("torch", "network")
    from wfst_asr.training.network_layers import Layers

    seed, frontend = int(trainer.rng().integers(2**31)), model.frontend
    torch.manual_seed(seed)
    bands, pdfs = frontend.filterbank.bands, model.tree.num_pdfs
    layers = Layers(STEP * bands, pdfs, ahead=4, **sizes).to(device)
    distorter = replace(distorter, vocal_tract=1.15, speed=1.25)  # it has room for more variety
    batches = Batches(
        trainer.shards(copies=False), model.tree, frontend.usual, distorter, batch, seed
    )
    updates = max(2, round(epochs * trainer.frames / STEP / batch))
    identity = repr((seed, sizes, updates, batch, learning_rate, model.tying_id))
    checkpoint = trainer.folder / f"network-{container.checksum(identity, {})}.checkpoint"
    priors = _optimise(trainer, layers, batches, updates, learning_rate, checkpoint)

    speech = np.ones(pdfs, np.float32)
    speech[[*model.pdfs_of_phone(SILENCE), model.garbage_pdf]] = 0
    plain = np.eye(bands, bands + 1, dtype=np.float32)
    return replace(
        model,
        frontend=replace(frontend, basis=plain[:, :-1], transform=plain),
        emissions=layers.export(STEP, model.garbage_pdf, priors, speech),
        speaker_adapted=None,
    ).with_settings(acoustic_scale=0.12, confidence=(), word_cost=0.0)


def _optimise(
    trainer: Trainer,
    layers: Any,
    batches: Batches,
    updates: int,
    learning_rate: float,
    checkpoint: Path,
) -> Floats:
    """Minimise cross-entropy; return the pdfs' priors."""
    import torch

    from wfst_asr.training.network_optimiser import Optimiser

    device = next(layers.parameters()).device
    accelerated = device.type != "cpu"
    optimiser = Optimiser(layers)
    counts = torch.ones(batches.tree.num_pdfs, device=device, dtype=torch.float64)
    state = {
        str(n): t for n, t in enumerate([counts, *layers.state_dict().values(), *optimiser.state()])
    }
    done = 0
    if checkpoint.exists():
        with container.load(checkpoint, "checkpoint") as file:
            done = file.manifest["done"]
            for name, tensor in state.items():
                tensor.copy_(torch.tensor(file.arrays[name]).reshape(tensor.shape))
    workers = trainer.jobs if accelerated else 0
    torch.set_flush_denormal(True)  # the softmax underflows, and denormals are slow
    torch.set_num_threads(1 if accelerated else trainer.jobs)
    loader = torch.utils.data.DataLoader(
        batches, batch_size=None, sampler=range(done, updates), num_workers=workers,
        pin_memory=accelerated,
    )  # fmt: skip

    def loss_of(steps: Any, pdfs: Any) -> Any:
        inside = (pdfs[:, :1] >= 0).float()
        with torch.autocast(device.type, torch.bfloat16, enabled=accelerated):
            logits = layers(steps, inside)
        logs = logits.float().log_softmax(dim=1).gather(1, pdfs.clamp(min=0))
        return -(logs * inside).sum() / (STEP * inside.sum())

    loss_of = torch.compile(loss_of) if accelerated else loss_of
    for update, (steps, pdfs) in enumerate(
        track(loader, trainer.stage, total=updates - done), done
    ):
        progress = (update + 1) / (updates + 1)
        rate = learning_rate * min(progress / _WARM_UP, 1, (1 - progress) / _COOL_DOWN)
        torch.manual_seed(batches.seed + update)  # so that dropout resumes exactly
        steps, pdfs = steps.to(device, non_blocking=True), pdfs.to(device, non_blocking=True).long()
        counts.index_add_(0, pdfs.clamp(min=0).ravel(), (pdfs >= 0).ravel().double())
        loss = loss_of(steps, pdfs)
        layers.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimiser.step(rate)
        if (update + 1) % _CHECKPOINT_UPDATES == 0 or update + 1 == updates:
            trainer.record.passes.append((trainer.stage, -loss.item()))
            _log.info("update %d of %d: cross-entropy %.3f", update + 1, updates, loss.item())
            arrays = {name: tensor.cpu().numpy() for name, tensor in state.items()}
            container.save(checkpoint, "checkpoint", {"done": update + 1}, arrays)
    return (counts / counts.sum()).float().cpu().numpy()
