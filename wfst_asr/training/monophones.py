"""The first model: context-independent units, trained from nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Literal

import numpy as np

from wfst_asr.core.files import PathArg
from wfst_asr.core.phones import PhoneSet, Position, unstressed
from wfst_asr.emissions.base import Statistics
from wfst_asr.emissions.diagonal import DiagonalGmm, mean_and_variance, with_squares
from wfst_asr.hmm.topology import Topology
from wfst_asr.hmm.tree import Tree
from wfst_asr.model.model import Model
from wfst_asr.search.search import Pruning
from wfst_asr.training.alignment import realign
from wfst_asr.training.em import refine, with_transitions
from wfst_asr.training.expectation import Estimation, baum_welch, gatherer
from wfst_asr.training.recipes import Count, Share, Within
from wfst_asr.training.shard import Shard
from wfst_asr.training.starts import divide_evenly, follow_segmentation
from wfst_asr.training.trainer import Trainer

Start = Literal["uniform", "flat"]
Silence = Literal["chain", "ergodic"]
States = Annotated[int, Within(1, 20)]
GARBAGE_STATES = 8  # so a wildcard lasts at least this many frames
_STARTING_FRAMES = 120_000  # the shortest clips, up to this many frames, train the monophones
_FLAT_PASSES = 4
_FLAT_PRUNING = Pruning(1.0, 200.0, lattice_beam=200.0)  # no path stands out yet


@dataclass(frozen=True)
class Schedule:
    """How to train from nothing, on the clips of at most `longest` frames."""

    passes: int
    gaussians: int
    estimation: Estimation = "viterbi"
    start: Start = "uniform"
    segmentation: PathArg | None = None
    variance_floor: float = 0.01
    longest: float = np.inf


def monophones(
    trainer: Trainer,
    model: Model,
    *,
    passes: Count = 14,
    gaussians: Count = 600,
    states: States = 3,
    skips: bool = False,
    silence: Silence = "chain",
    silence_states: States | None = None,
    start: Start = "uniform",
    segmentation: PathArg | None = None,
    estimation: Estimation = "viterbi",
    variance_floor: Share = 0.01,
) -> Model:
    """Train monophones. A `segmentation`, a CTM or TextGrids of phones, replaces the `start`."""
    speech = Topology.left_to_right(states, skips=skips)
    topologies, tree = monophone_tying(
        model.phones, speech, silence_topology(silence, silence_states)
    )
    ones = np.ones((tree.num_pdfs, model.frontend.dimension))
    blank = DiagonalGmm.single(0 * ones, ones)
    model = replace(model, topologies=topologies, tree=tree, emissions=blank)
    lengths = np.sort([c.frames for shard in trainer.shards(copies=False) for c in shard.clips])
    longest = lengths[np.cumsum(lengths[:-1]).searchsorted(_STARTING_FRAMES)]
    schedule = Schedule(passes, gaussians, estimation, start, segmentation, variance_floor, longest)
    return bootstrap(trainer, model, schedule)


def silence_topology(kind: Silence = "chain", states: int | None = None) -> Topology:
    """Return three states in a row, or five whose inner ones may follow in any order."""
    if kind == "ergodic" and (states or 5) > 2:
        return Topology.ergodic(states or 5)
    return Topology.left_to_right(states or 3, loop=0.8)


def monophone_tying(
    phones: PhoneSet, speech: Topology | Mapping[str, Topology], silence: Topology
) -> tuple[tuple[Topology, ...], Tree]:
    """Return each phone's topology, and a tree in which only stress variants share pdfs."""
    garbage = replace(Topology.left_to_right(GARBAGE_STATES), slots=(0,) * GARBAGE_STATES)
    own = (speech if isinstance(speech, Topology) else speech[name] for name in phones.names[2:])
    topologies = (silence, garbage, *own)
    slots = max(topology.num_slots for topology in topologies)
    pdfs: dict[tuple[str, int], int] = {}
    table = [
        [pdfs.setdefault((unstressed(name), min(slot, topology.num_slots - 1)), len(pdfs))
         for slot in range(slots)]
        for name, topology in zip(phones.names, topologies, strict=True)
    ]  # fmt: skip
    by_label = np.repeat(table, len(Position), axis=0)
    return topologies, Tree.context_independent(np.vstack([by_label[:1], by_label]))


def bootstrap(trainer: Trainer, model: Model, schedule: Schedule) -> Model:
    """Give every pdf the Gaussian of all the data, then train them apart and align every clip."""
    mean, variance = mean_and_variance(trainer.total(_overall_moments, model)["moments"])
    rows = (np.tile(values, (model.tree.num_pdfs, 1)) for values in (mean, variance + 1e-6))
    model = replace(model, emissions=DiagonalGmm.single(*rows))
    passes, longest = schedule.passes, schedule.longest
    improve = partial(refine, trainer, variance_floor=schedule.variance_floor)
    align = partial(realign, longest=longest)
    soft = schedule.estimation == "baum-welch"
    if schedule.segmentation:
        follow_segmentation(trainer, model, schedule.segmentation)
    elif schedule.start == "uniform":
        trainer.map(divide_evenly, model, longest, copies=False)
    else:
        every_path = partial(baum_welch, pruning=_FLAT_PRUNING, longest=longest)
        model = improve(model, passes=_FLAT_PASSES, gather=every_path)
        align(trainer, model)
    if soft:
        model = improve(model, passes=1)
    realign_at = [] if soft else [*range(1, passes // 2), *range(max(passes // 2, 1), passes, 2)]
    model = improve(
        model, passes=passes, realign_at=realign_at, gaussians=schedule.gaussians, align=align,
        gather=gatherer(schedule.estimation, longest),
    )  # fmt: skip
    if not soft:
        model = with_transitions(trainer, model)
    realign(trainer, model)
    return model


def _overall_moments(shard: Shard, model: Model) -> Statistics:
    return {"moments": with_squares(shard.features(model.frontend)[::5]).sum(0, np.float64)}
