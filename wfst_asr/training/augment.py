"""The stage that adds distorted copies of the corpus, for later stages to train on."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from typing import Annotated, Any

import numpy as np

from wfst_asr.audio.read import find_audio, read_audio
from wfst_asr.core.arrays import Floats, Ints
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import SILENCE
from wfst_asr.hmm.tree import CENTRE
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import read_alignment
from wfst_asr.training.distort import Distorter
from wfst_asr.training.recipes import Count, Share, Within
from wfst_asr.training.shard import Clip, Shard
from wfst_asr.training.trainer import Trainer

_EXCERPT_WORDS = 1, 1, 1, 1, 2, 3, 5, 8
_VOICES, _VOICE_FRAMES = 80, 600


def augment(
    trainer: Trainer,
    model: Model,
    *,
    copies: Count = 1,
    noise_folder: PathArg | None = None,
    noise: Share = 0.7,
    least_decibels: float = 3.0,
    most_decibels: float = 35.0,
    reverberation: Share = 0.35,
    narrow_band: Share = 0.2,
    silence: Share = 0.6,
    speed: Annotated[float, Within(1, 2)] = 1.15,
    excerpts: Share = 0.35,
    causal: Share = 0.4,
) -> Model:
    """Add `copies` times the corpus in distorted clips, which keep the latest alignment.

    `speed` is the largest factor by which time is stretched. The decibels bound the ratio of the
    loudest speech to the loudest noise. The other numbers are shares:
    of the clips that get noise, reverberation, a telephone's bandwidth, added silence and a live
    stream's normalisation, and of the audio that is cut into single words and short phrases.
    """
    distorter = distorter_for(
        trainer, model, noise_folder, noise=noise, reverberation=reverberation, silence=silence,
        narrow_band=narrow_band, speed=speed, decibels=(least_decibels, most_decibels),
    )  # fmt: skip
    rng, made = trainer.rng(), len(trainer.copies)
    sources = trainer.shards(copies=False) * copies
    calls = [
        (f"copy-{made + index}", source, distorter, excerpts, causal, rng.integers(2**62))
        for index, source in enumerate(sources)
    ]
    filled = list(trainer.run(_copy, calls))
    trainer.copies += [name for (name, *_), any_clip in zip(calls, filled, strict=True) if any_clip]
    return model


def distorter_for(
    trainer: Trainer, model: Model, noise_folder: PathArg | None, **chances: Any
) -> Distorter:
    """Return a distorter that draws on the corpus's voices, and on a folder of noise if given."""
    bank = model.frontend.filterbank
    files = find_audio([noise_folder]) if noise_folder else []
    powers = (bank.power(read_audio(file, bank.sample_rate)) for file in files)
    noises = tuple(power for power in powers if power.any())
    shards = trainer.shards(copies=False)
    shards = shards[:: 1 + len(shards) // _VOICES]
    clips = (power for shard in shards for power in islice(shard.powers(), _VOICES // len(shards)))
    voices = tuple(power[:_VOICE_FRAMES].copy() for power in clips)
    return Distorter(bank, noises, model.topologies[SILENCE].slots, voices, **chances)


def variations(
    power: Floats, alignment: Ints, distorter: Distorter, excerpts: float, rng: np.random.Generator
) -> Iterator[tuple[Floats, Ints]]:
    """Yield a clip distorted whole or, by chance, excerpts that add up to about its length."""
    if not alignment[0, CENTRE]:
        return
    if rng.random() >= excerpts:
        yield distorter(power, alignment, rng)
        return
    wanted = len(power)
    while wanted > 0:
        clip = distorter(power, alignment, rng, words=int(rng.choice(_EXCERPT_WORDS)))
        wanted -= len(clip[0])
        yield clip


def _copy(
    shard: Shard, source: Shard, distorter: Distorter, excerpts: float, causal: float, seed: int
) -> bool:
    rng, alignment = np.random.default_rng(seed), read_alignment(source)
    clips: list[Clip] = []
    powers, tables = [], []
    for clip, span, original in zip(source.clips, source.spans, source.powers(), strict=True):
        for power, table in variations(original, alignment[span], distorter, excerpts, rng):
            clips.append(
                replace(clip, id=f"{clip.id} {shard.folder.name} {len(clips)}", text="",
                        speaker=f"{clip.speaker} {shard.folder.name}", frames=len(power),
                        causal=bool(rng.random() < causal))
            )  # fmt: skip
            powers.append(power)
            tables.append(table)
    if clips:
        shard.create(clips, powers)
        shard.write("alignment", {"table": np.concatenate(tables)})
    return bool(clips)
