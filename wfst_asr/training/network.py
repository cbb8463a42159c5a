"""The stage that trains a network on a model's alignments, making a hybrid NN/HMM."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wfst_asr.core import container
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import require_extra
from wfst_asr.core.phones import SILENCE
from wfst_asr.core.progress import track
from wfst_asr.model.model import Model
from wfst_asr.training.augment import distorter_for
from wfst_asr.training.distort import Distorter
from wfst_asr.training.network_batches import STEP, Batches
from wfst_asr.training.trainer import Trainer

_CHECKPOINT_UPDATES = 500
_WARM_UP = 0.04  # share of the updates over which the learning rate rises
_log = logging.getLogger(__name__)


def network(
    trainer: Trainer,
    model: Model,
    *,
    epochs: float = 20.0,
    width: int = 256,
    hidden: int = 640,
    blocks: int = 8,
    dropout: float = 0.05,
    batch: int = 2048,
    learning_rate: float = 0.003,
    noise_folder: str | None = None,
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
    """Minimise cross-entropy with AdamW under a cosine schedule; return the pdfs' priors."""
    import torch

    device = next(layers.parameters()).device
    accelerated = device.type != "cpu"
    optimiser = torch.optim.AdamW(
        layers.parameters(), betas=(0.9, 0.98), weight_decay=0.05, fused=True
    )
    counts = torch.ones(batches.tree.num_pdfs, device=device, dtype=torch.float64)
    done = _restore(checkpoint, layers, optimiser, counts) if checkpoint.exists() else 0
    workers = trainer.jobs if accelerated else 0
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
        rate = learning_rate * min(progress / _WARM_UP, 0.5 + 0.5 * np.cos(np.pi * progress))
        optimiser.param_groups[0]["lr"] = float(rate)
        torch.manual_seed(batches.seed + update)  # so that dropout resumes exactly
        steps, pdfs = steps.to(device, non_blocking=True), pdfs.to(device, non_blocking=True).long()
        counts.index_add_(0, pdfs.clamp(min=0).ravel(), (pdfs >= 0).ravel().double())
        loss = loss_of(steps, pdfs)
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(layers.parameters(), 1.0)
        optimiser.step()
        if (update + 1) % _CHECKPOINT_UPDATES == 0 or update + 1 == updates:
            trainer.record.passes.append((trainer.stage, -loss.item()))
            _log.info("update %d of %d: cross-entropy %.3f", update + 1, updates, loss.item())
            _save(checkpoint, update + 1, layers, optimiser, counts)
    return (counts / counts.sum()).float().cpu().numpy()


def _save(path: Path, done: int, layers: Any, optimiser: Any, counts: Any) -> None:
    tensors = {"counts": counts} | {f"layers/{name}": t for name, t in layers.state_dict().items()}
    for index, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": tensor for name, tensor in moments.items()}
    container.save(
        path, "checkpoint", {"done": done}, {n: t.cpu().numpy() for n, t in tensors.items()}
    )


def _restore(path: Path, layers: Any, optimiser: Any, counts: Any) -> int:
    import torch

    with container.load(path, "checkpoint") as file:
        parts: dict[str, dict[str, Any]] = {}
        for key, array in file.arrays.items():
            owner, _, name = key.rpartition("/")
            parts.setdefault(owner, {})[name] = torch.tensor(array).squeeze()
        counts.copy_(parts.pop("")["counts"])
        layers.load_state_dict(parts.pop("layers"))
        state = {int(index): moments for index, moments in parts.items()}
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
        return file.manifest["done"]
