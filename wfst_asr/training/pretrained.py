"""The stage that trains a head on a frozen Whisper encoder, which gives a model a second pass."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np

from wfst_asr.audio.read import find_audio, read_audio
from wfst_asr.core.arrays import Floats
from wfst_asr.core.errors import AsrError, require_extra
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.core.progress import track
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.hmm.tree import CENTRE, SLOT
from wfst_asr.model.model import Model
from wfst_asr.pretrained.encoder import ROW_RATE
from wfst_asr.pretrained.head import Head
from wfst_asr.pretrained.hub import DEFAULT_CHECKPOINT
from wfst_asr.pretrained.whisper import load_whisper
from wfst_asr.training.alignment import read_alignment
from wfst_asr.training.head_batches import HeadBatches
from wfst_asr.training.network import optimise
from wfst_asr.training.recipes import Count, Within
from wfst_asr.training.shard import Shard
from wfst_asr.training.surroundings import RATE, Surroundings
from wfst_asr.training.trainer import Trainer

_PRIOR_SCALE = 0.8  # dividing by the whole prior would make rare states too cheap
_VOICES, _VOICE_FRAMES = 120, 600
_HOURS = 2.0, 40.0  # the least and the most that are heard, unless a recipe says
_EPOCHS = 10
_log = logging.getLogger(__name__)


def pretrained(
    trainer: Trainer,
    model: Model,
    *,
    checkpoint: str = DEFAULT_CHECKPOINT,
    hours: float | None = None,
    width: Count = 384,
    hidden: Count = 768,
    blocks: Count = 3,
    batch: Annotated[int, Within(64, 100_000)] = 2000,
    learning_rate: float = 0.003,
    noise_folder: PathArg | None = None,
    room_folder: PathArg | None = None,
) -> Model:
    """Add a head that scores the model's own tied states, so its graphs still fit.

    `hours` counts the distorted audio that the head hears, and `batch` its rows, 50 a second.
    The stage keeps its own checkpoints, so a killed run loses a few minutes at most.
    """
    torch = require_extra("torch", "network")
    from wfst_asr.training.network_layers import HeadLayers

    whisper, bank = load_whisper(checkpoint), model.frontend.filterbank
    calls = [
        (shard.folder.name, [trainer.utterances[clip.id] for clip in shard.clips], bank)
        for shard in trainer.shards(copies=False)
    ]
    list(track(trainer.run(_store_samples, calls), "Reading audio", total=len(calls)))
    seed, shards = int(trainer.rng().integers(2**31)), trainer.shards(copies=False)
    depth, pdfs = whisper.encoder.num_layers, model.tree.num_pdfs
    read = tuple(dict.fromkeys(max(depth * quarter // 4 - 1, 0) for quarter in (2, 3, 4)))
    surroundings = Surroundings(_read(room_folder), _read(noise_folder), _voices(shards))
    batches = HeadBatches(shards, model, whisper.encoder, read, surroundings, batch, seed)
    torch.manual_seed(seed)
    layers = HeadLayers(len(read) * whisper.encoder.width, pdfs, width, hidden, blocks)
    own_hours = trainer.frames * bank.frame_shift / bank.sample_rate / 3600
    hours = hours or float(np.clip(_EPOCHS * own_hours, *_HOURS))
    updates = max(2, round(hours * 3600 * ROW_RATE / batch))
    identity = repr((seed, whisper.encoder_id, width, hidden, blocks, batch, model.tying_id))
    threads = max(1, trainer.jobs // 2)  # the encoder, which makes the batches, needs the rest
    priors = optimise(trainer, layers, batches, updates, learning_rate, identity, threads)

    silent, speech = _silent_pdfs(model, shards[0]), np.ones(pdfs, np.float32)
    speech[[*silent, model.garbage_pdf]] = 0
    source = np.arange(pdfs)
    source[silent] = batches.silence
    network = layers.export(model.garbage_pdf, priors[source] ** _PRIOR_SCALE, speech)
    network = replace(network, exit=network.exit[:, source])
    return replace(model, head=Head(whisper.name, whisper.encoder_id, read, network))


def _store_samples(shard: Shard, utterances: Sequence[Utterance], bank: Filterbank) -> None:
    """Keep each clip's samples as a row for each frame, centred on that frame."""
    if shard.version("samples"):
        return
    hop = bank.frame_shift * RATE // bank.sample_rate
    lead = (bank.frame_length - bank.frame_shift) * RATE // bank.sample_rate // 2
    values = np.zeros((shard.spans[-1].stop, hop), np.int16)
    for utterance, span in zip(utterances, shard.spans, strict=True):
        own = values[span].reshape(-1)
        samples = read_audio(utterance.audio, RATE, **utterance.part)[lead : lead + len(own)]
        own[: len(samples)] = np.rint(samples * (32767 / max(np.abs(samples).max(), 1e-4)))
    shard.write("samples", {"values": values})


def _read(folder: PathArg | None) -> list[Floats]:
    recordings = []
    for file in find_audio([folder] if folder else []):
        try:
            recordings.append(read_audio(file, RATE))
        except AsrError as error:
            _log.warning("Left out %s", error)
    return [samples for samples in recordings if samples.any()]


def _voices(shards: Sequence[Shard]) -> list[Floats]:
    spans = [(shard, span) for shard in shards for span in shard.spans]
    return [
        shard.read("samples")["values"][span][:_VOICE_FRAMES].ravel() / np.float32(32768)
        for shard, span in spans[:: 1 + len(spans) // _VOICES]
    ]


def _silent_pdfs(model: Model, shard: Shard) -> list[int]:
    """Return the pdfs of silence, in whatever contexts an imported tree tells apart."""
    table = read_alignment(shard)
    table = table[(table[:, CENTRE] > 0) & (phone_of(table[:, CENTRE]) == SILENCE)]
    return np.union1d(
        model.tree.lookup(table[:, : SLOT + 1]), model.pdfs_of_phone(SILENCE)
    ).tolist()
