"""First alignments, made without a model: an even division, or phone times that a user gives."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence

import numpy as np

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Doubles, Indices, Ints
from wfst_asr.core.errors import SourceError
from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import SILENCE, Position, label_of, phone_of, unstressed
from wfst_asr.corpus.lines import Interval
from wfst_asr.corpus.transcripts import read_segmentation
from wfst_asr.features.normalise import normalise
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import COLUMNS, tabulate
from wfst_asr.training.prepare import phone_graphs
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

_PAUSE = label_of(SILENCE, Position.BETWEEN)
_PAUSE_NAMES = {"sil", "sp", "pau", "spn", "nsn", "h#", "epi", "<sil>", "<eps>", "<p:>", "#", "_"}
_OVERRUN_SECONDS = 0.25
_log = logging.getLogger(__name__)


def divide_evenly(shard: Shard, model: Model, longest: float) -> None:
    """Align the clips of at most `longest` frames by an even division."""
    table = _divided(shard, model, lambda frames, _: frames <= longest)
    shard.write("alignment", {"table": table})


def _divided(shard: Shard, model: Model, wanted: Callable[[int, Indices], bool]) -> Ints:
    """Share the loud part of each wanted clip among its states, and give the rest to silence."""
    table = np.zeros((shard.spans[-1].stop, COLUMNS), np.int32)
    sequences = _plain_readings(phone_graphs(shard))
    for span, power, spoken in zip(shard.spans, shard.powers(), sequences, strict=True):
        if not wanted(len(power), phone_of(spoken)):
            continue
        loud = np.flatnonzero(normalise(power, model.frontend.norm).loud)
        begin, end = (loud[0], loud[-1] + 1) if len(loud) and len(spoken) else (0, len(power))
        shares = np.cumsum([0, *(len(model.topologies[p]) for p in phone_of(spoken))])
        edges = np.concatenate([[0], begin + (end - begin) * shares / max(shares[-1], 1)])
        labels = np.concatenate([[_PAUSE], spoken, [_PAUSE]]).astype(int)
        table[span] = _even_states(labels, np.append(edges, len(power)), len(power), model)
    return table


def _even_states(labels: Indices, edges: Doubles, frames: int, model: Model) -> Ints:
    """Return the alignment that shares the frames between each phone's edges among its states."""
    sizes = np.array([len(topology) for topology in model.topologies])[phone_of(labels)]
    place = np.interp(np.arange(frames) + 0.5, edges, np.arange(len(edges)))
    place = np.minimum(place, len(labels) - 1e-6)
    phone = place.astype(int)
    return tabulate(labels, phone, ((place - phone) * sizes[phone]).astype(int), model)


def _plain_readings(union: ArrayFst) -> list[Indices]:
    """Return one pause-free phone sequence through each machine of a `side_by_side` union."""
    cheapest_last = np.lexsort((-union.cost, union.ilabel != _PAUSE))
    onward = np.full(union.num_states, -1)
    onward[union.source[cheapest_last]] = cheapest_last
    arc_from, target = onward.tolist(), union.target.tolist()
    sequences = []
    for state in union.target[union.source == union.start].tolist():
        arcs = []
        while (arc := arc_from[state]) >= 0:
            arcs.append(arc)
            state = target[arc]
        labels = union.ilabel[arcs]
        sequences.append(labels[(labels > 0) & (labels != _PAUSE)])
    return sequences


def follow_segmentation(trainer: Trainer, model: Model, path: PathArg) -> None:
    """Align the clips for which a file has phone times. Gaps count as silence.

    Of the other clips, those with a phone that the file never has are divided evenly.
    """
    given = read_segmentation(path)
    shards = trainer.shards(copies=False)
    chosen = [{c.id: given[c.id] for c in shard.clips if c.id in given} for shard in shards]
    if not any(chosen):
        problem = f"it names no utterance of the corpus; its first is {next(iter(given))!r}"
        raise SourceError(path, None, problem, f"use ids such as {shards[0].clips[0].id!r}")
    names = {phone.text for part in chosen for phones in part.values() for phone in phones}
    labels = {name: _label(name, model, path) for name in sorted(names)}
    _log.info("Starting from the phone times of %d utterances", sum(map(len, chosen)))
    pairs = zip(trainer.originals, chosen, strict=True)
    list(trainer.run(_follow, [(name, model, part, labels, path) for name, part in pairs]))


def _label(name: str, model: Model, path: PathArg) -> int:
    bare = re.sub(r"(?<=.)_[BIES]$", "", name)  # Kaldi's marks of position
    phone = model.phones.find(bare)
    if phone == SILENCE or (phone is None and bare.lower() in _PAUSE_NAMES):
        return _PAUSE
    if phone is None:
        remedy = f"use the lexicon's phones: {' '.join(model.phones.names[2:])}"
        raise SourceError(path, None, f"{name!r} is not a phone of the model", remedy)
    return label_of(phone, Position.INSIDE)


def _follow(
    shard: Shard,
    model: Model,
    given: Mapping[str, Sequence[Interval]],
    labels: Mapping[str, int],
    path: PathArg,
) -> None:
    families = np.array([unstressed(name) for name in model.phones.names])
    covered = np.isin(families, families[[SILENCE, *map(phone_of, labels.values())]])
    table = _divided(shard, model, lambda _, phones: not covered[phones].all())
    seconds = model.frontend.seconds
    for clip, span in zip(shard.clips, shard.spans, strict=True):
        if not (phones := sorted(given.get(clip.id, ()), key=lambda phone: phone.start)):
            continue
        if phones[-1].start > (length := seconds(clip.frames)) + _OVERRUN_SECONDS:
            problem = f"{clip.id} lasts {length:.2f} s, and has a phone at {phones[-1].start:g}"
            raise SourceError(path, None, problem, "give seconds from the utterance's own start")
        times = np.maximum.accumulate([0, *(t for p in phones for t in (p.start, p.end)), length])
        edges = (times - seconds(0)) / (seconds(1) - seconds(0))
        spoken = np.full(2 * len(phones) + 1, _PAUSE)
        spoken[1::2] = [labels[phone.text] for phone in phones]
        table[span] = _even_states(spoken, edges, clip.frames, model)
    shard.write("alignment", {"table": table})
