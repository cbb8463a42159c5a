"""Explicit state durations, as longer HMMs that every graph and search then uses."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from wfst_asr.core.errors import AsrError
from wfst_asr.core.phones import ANY_SPEECH, phone_of
from wfst_asr.hmm.topology import MAX_STATES
from wfst_asr.hmm.tree import CENTRE
from wfst_asr.model.model import Model
from wfst_asr.training.alignment import BEGINS, STATE, read_alignment
from wfst_asr.training.em import with_transitions
from wfst_asr.training.recipes import Share, Within
from wfst_asr.training.shard import Shard
from wfst_asr.training.trainer import Trainer


def durations(
    trainer: Trainer,
    model: Model,
    *,
    longest: Annotated[int, Within(2, 30)] = 5,
    weight: Share = 0.1,
) -> Model:
    """Learn each speech state's probability of lasting 1, 2, ... frames.

    From `longest` frames on, the probabilities fall off geometrically. `weight` becomes
    the model's `transition_scale`.
    """
    special, speech = model.topologies[: ANY_SPEECH + 1], model.topologies[ANY_SPEECH + 1 :]
    if any(len(topology) > topology.num_slots for topology in speech):
        raise AsrError("the model has explicit durations already", "use that stage once")
    if (states := max(map(len, speech))) * longest > MAX_STATES:
        problem = f"{states} states with longest = {longest} pass the limit of {MAX_STATES} states"
        raise AsrError(problem, "lower longest, or use fewer states")
    trainer.map(_count_time, model, longest, copies=False)
    timed = (*special, *(topology.with_durations(longest) for topology in speech))
    model = with_transitions(trainer, replace(model, topologies=timed))
    return model.with_settings(transition_scale=weight)


def _count_time(shard: Shard, model: Model, longest: int) -> None:
    """Restate the alignment in the states of `Topology.with_durations`, where it has one path."""
    table = read_alignment(shard).copy()
    state, phone = table[:, STATE].copy(), phone_of(table[:, CENTRE])
    arrives = (table[:, BEGINS] > 0) | (np.diff(state, prepend=-1) != 0) | (phone <= ANY_SPEECH)
    frames = np.arange(len(table))
    elapsed = frames - np.maximum.accumulate(frames * arrives)
    last = state == np.array([len(topology) for topology in model.topologies])[phone] - 1
    copy = np.minimum(elapsed, longest - 1 - last)
    copy[last & np.append(arrives[1:], True)] = longest - 1
    table[:, STATE] = np.where(phone > ANY_SPEECH, state * longest + copy, state)
    shard.write("alignment", {"table": table})
