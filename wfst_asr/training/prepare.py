"""From a list of utterances to shards of mel powers and the phone graphs of their transcripts."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import fields, replace

import numpy as np

from wfst_asr.audio.read import describe_audio, read_audio
from wfst_asr.compiler.hclg import side_by_side
from wfst_asr.compiler.lg import PhoneGraphs
from wfst_asr.compiler.sources import pronouncer_for, rules_for
from wfst_asr.compiler.transcript import Script, transcript_acceptor, written_words
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Floats
from wfst_asr.core.container import pack_text, unpack_text
from wfst_asr.core.errors import AsrError
from wfst_asr.core.progress import track
from wfst_asr.corpus.utterance import Utterance
from wfst_asr.features.filterbank import Filterbank
from wfst_asr.features.normalise import speech_shape
from wfst_asr.model.model import Model
from wfst_asr.training.shard import Clip, Shard
from wfst_asr.training.trainer import Trainer

MAX_UTTERANCE_SECONDS = 600
_SHARD_SECONDS = 30, 1800  # the least that is worth a task, and the most that one should hold
_SHARDS_WANTED = 8
_SHARD_CLIPS = 20_000


def script_for(model: Model, texts: Iterable[str]) -> Script:
    """Return how a model says the words of these texts."""
    words = (word for text in texts for word in written_words(text))
    return Script.of(words, pronouncer_for(model), rules_for(model, None))


def stored_script(trainer: Trainer, model: Model) -> Script:
    """Return how a model says the shards' transcripts, keeping the labels that their words have."""
    shards = trainer.shards(copies=False)
    script = script_for(model, (clip.text for shard in shards for clip in shard.clips))
    return replace(
        script, words=tuple(dict.fromkeys([*transcript_words(shards[0]), *script.words]))
    )


def sayable(trainer: Trainer, utterances: Sequence[Utterance], script: Script) -> list[Utterance]:
    """Return the utterances whose words can all be said. The rest, and guesses, are recorded."""
    record = trainer.record
    record.guessed = list(script.guessed)
    for utterance in utterances:
        if utterance.text is None:
            record.skipped[utterance.id] = "it has no text"
        elif unknown := [w for w in written_words(utterance.text) if not script.readings[w]]:
            record.skipped[utterance.id] = f"there is no pronunciation for {unknown[0]!r}"
    return [utterance for utterance in utterances if utterance.id not in record.skipped]


def store_audio(trainer: Trainer, utterances: Sequence[Utterance], bank: Filterbank) -> Floats:
    """Make the trainer's shards, and return the mean shape of the spectrum of their speech.

    Utterances whose audio cannot be used go into the trainer's record.
    """
    groups = _divide(utterances, trainer.record.skipped)
    calls = [(f"shard-{index}", group, bank) for index, group in enumerate(groups)]
    shapes = []
    stored = track(trainer.run(_store, calls), "Reading audio", total=len(calls))
    for (name, *_), (shape, skipped) in zip(calls, stored, strict=True):
        trainer.record.skipped |= skipped
        trainer.originals += [name] * bool(shape)
        shapes += shape
    if not shapes:
        first = next(iter(trainer.record.skipped.values()), "the corpus is empty")
        raise AsrError(f"no utterance can be used; the first: {first}")
    return np.mean(shapes, axis=0)


def store_transcripts(trainer: Trainer, model: Model, script: Script) -> None:
    """Give each original shard the phone graphs of its transcripts."""
    graphs = PhoneGraphs(
        script.words, script.lexicon, model.phones,
        silence_probability=model.settings.silence_probability, rules=script.rules,
    )  # fmt: skip
    trainer.map(_store_graphs, graphs, script, copies=False)


def phone_graphs(shard: Shard) -> ArrayFst:
    """Return a shard's transcripts `side_by_side`, as machines from phone labels to words."""
    arrays = shard.read("transcripts")
    return ArrayFst(0, *(arrays[item.name] for item in fields(ArrayFst)[1:]))


def transcript_words(shard: Shard) -> list[str]:
    """Return the word of each label in a shard's phone graphs."""
    return unpack_text(shard.read("transcripts")["words"]).split("\n")


def _store_graphs(shard: Shard, graphs: PhoneGraphs, script: Script) -> None:
    union = side_by_side([graphs.compose(transcript_acceptor(c.text, script)) for c in shard.clips])
    arrays = {item.name: getattr(union, item.name) for item in fields(ArrayFst)[1:]}
    shard.write("transcripts", arrays | {"words": pack_text("\n".join(script.words))})


def _divide(utterances: Sequence[Utterance], skipped: dict[str, str]) -> list[list[Utterance]]:
    """Group utterances into shards of like length, keeping each speaker's together if they fit."""
    seconds: dict[str, float] = {}
    for utterance in utterances:
        try:
            seconds[utterance.id] = _duration(utterance)
        except AsrError as error:
            skipped[utterance.id] = str(error)
    size = float(np.clip(sum(seconds.values()) / _SHARDS_WANTED, *_SHARD_SECONDS))
    usable = sorted((u for u in utterances if u.id in seconds), key=_speaker)
    groups: list[list[Utterance]] = [[]]
    filled = 0.0
    for _, spoken in itertools.groupby(usable, _speaker):
        for index, utterance in enumerate(spoken):
            if filled >= size * (1.5 if index else 0.92) or len(groups[-1]) >= _SHARD_CLIPS:
                groups.append([])
                filled = 0.0
            groups[-1].append(utterance)
            filled += seconds[utterance.id]
    # Longest first, so that the workers finish together.
    return sorted(groups, key=lambda group: -sum(seconds[utterance.id] for utterance in group))


def _duration(utterance: Utterance) -> float:
    start, end = utterance.span or (0.0, np.inf)
    seconds = (end if end < np.inf else describe_audio(utterance.audio).seconds) - start
    if seconds > MAX_UTTERANCE_SECONDS:
        problem = f"{utterance.audio} is longer than the limit of {MAX_UTTERANCE_SECONDS} s"
        raise AsrError(problem, "cut it into sentences with `wfst-asr align --cut`")
    return seconds


def _speaker(utterance: Utterance) -> str:
    return utterance.speaker or f"unknown {utterance.id}"


def _store(
    shard: Shard, utterances: list[Utterance], bank: Filterbank
) -> tuple[list[Floats], Mapping[str, str]]:
    clips, powers, skipped = [], [], {}
    for utterance in utterances:
        try:
            power = bank.power(read_audio(utterance.audio, bank.sample_rate, **utterance.part))
            if len(power) < 3:
                raise AsrError(f"{utterance.audio} is too short to hold any speech")
        except AsrError as error:
            skipped[utterance.id] = str(error)
            continue
        clips.append(Clip(utterance.id, _speaker(utterance), utterance.text or "", len(power)))
        powers.append(power)
    if clips:
        shard.create(clips, powers)
    return [speech_shape(power) for power in powers[:: 1 + len(powers) // 40]], skipped
