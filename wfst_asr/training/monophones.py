"""The first model: context-independent phones, started from an even division of each clip."""

from dataclasses import replace
from functools import partial

import numpy as np

from wfst_asr.core.arrays import Indices
from wfst_asr.core.machine import Machine
from wfst_asr.core.phones import ANY_SPEECH, SILENCE, PhoneSet, Position, label_of, unstressed
from wfst_asr.emissions.base import Statistics
from wfst_asr.emissions.diagonal import DiagonalGmm, mean_and_variance, with_squares
from wfst_asr.features.normalise import normalise
from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import Tree
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import COLUMNS, realign, tabulate
from wfst_asr.training.em import refine, with_transitions
from wfst_asr.training.prepare import phone_graphs
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer

GARBAGE_STATES = 8  # so a wildcard lasts at least this many frames
_STARTING_FRAMES = 120_000  # the shortest clips, up to this many frames, train the monophones
_PAUSE = label_of(SILENCE, Position.BETWEEN)


def monophone_tying(
    phones: PhoneSet, speech: Topology, silence: Topology
) -> tuple[tuple[Topology, ...], Tree]:
    """Return each phone's topology, and a tree in which only stress variants share pdfs."""
    garbage = replace(Topology.left_to_right(GARBAGE_STATES), slots=(0,) * GARBAGE_STATES)
    topologies = tuple(
        {SILENCE: silence, ANY_SPEECH: garbage}.get(p, speech) for p in range(len(phones))
    )
    slots = max(topology.num_slots for topology in topologies)
    pdfs: dict[tuple[str, int], int] = {}
    table = [
        [pdfs.setdefault((unstressed(name), min(slot, topology.num_slots - 1)), len(pdfs))
         for slot in range(slots)]
        for name, topology in zip(phones.names, topologies, strict=True)
    ]  # fmt: skip
    by_label = np.repeat(table, len(Position), axis=0)
    return topologies, Tree.context_independent(np.vstack([by_label[:1], by_label]))


def monophones(trainer: Trainer, model: Model, *, passes: int = 14, gaussians: int = 600) -> Model:
    """Train monophones from a flat start."""
    topologies, tree = monophone_tying(
        model.phones, Topology.left_to_right(), Topology.left_to_right(loop=0.8)
    )
    mean, variance = mean_and_variance(trainer.total(_overall_moments, model)["moments"])
    flat = DiagonalGmm.single(*(np.tile(v, (tree.num_pdfs, 1)) for v in (mean, variance + 1e-6)))
    model = replace(model, topologies=topologies, tree=tree, emissions=flat)
    lengths = np.sort([c.frames for shard in trainer.shards(copies=False) for c in shard.clips])
    longest = lengths[min(np.cumsum(lengths).searchsorted(_STARTING_FRAMES), len(lengths) - 1)]
    trainer.map(_divide_evenly, model, longest, copies=False)
    align = partial(realign, longest=longest)
    realign_at = [*range(1, passes // 2), *range(passes // 2, passes, 2)]
    model = refine(
        trainer, model, passes=passes, realign_at=realign_at, gaussians=gaussians, align=align
    )
    model = with_transitions(trainer, model)
    realign(trainer, model)
    return model


def _overall_moments(shard: Shard, model: Model) -> Statistics:
    return {"moments": with_squares(shard.features(model.frontend)[::5]).sum(0, np.float64)}


def _divide_evenly(shard: Shard, model: Model, longest: int) -> None:
    """Share the loud part of each clip among its phones' states, and give the rest to silence."""
    table = np.zeros((shard.spans[-1].stop, COLUMNS), np.int32)
    sizes = np.repeat([len(topology) for topology in model.topologies], len(Position))
    sequences = _plain_readings(phone_graphs(shard))
    for span, power, spoken in zip(shard.spans, shard.powers(), sequences, strict=True):
        if len(power) > longest:
            continue
        loud = np.flatnonzero(normalise(power, model.frontend.usual).loud)
        begin, end = (loud[0], loud[-1] + 1) if len(loud) and len(spoken) else (0, len(power))
        labels = np.concatenate([[_PAUSE], spoken, [_PAUSE]]).astype(int)
        edges = np.concatenate([[0], np.linspace(begin, end, len(spoken) + 1), [len(power)]])
        place = np.interp(np.arange(len(power)) + 0.5, edges, np.arange(len(edges)))
        phone = place.astype(int)
        state = ((place - phone) * sizes[labels[phone] - 1]).astype(int)
        table[span] = tabulate(labels, phone, state, model)
    shard.write("alignment", {"table": table})


def _plain_readings(union: Machine) -> list[Indices]:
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
