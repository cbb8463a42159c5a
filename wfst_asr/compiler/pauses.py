"""Making a long pause within a sentence cost something.

People seldom stop for a second in mid-command. If that were free, any clatter long after a
command could be taken for its last word.
"""

from dataclasses import replace

import numpy as np

from wfst_asr.compiler.hmm import StateMachine
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Bools, Floats, Indices, Ints

LONG_PAUSE = 100
"""The frames at which a pause has reached its whole cost."""


def with_pause_cost(h: StateMachine, silence: Ints, cost: float) -> StateMachine:
    """Charge each pause after speech by its length, up to `cost`. No sentence is gained or lost.

    `h` is H, or anything composed with H. Looping in a state of silence, whose pdfs are given,
    costs a little each frame. A pause's last state also gets a twin in which to wait, or to end,
    for nothing, and only the way back from it is charged. So a path that waits does not fall out of
    the beam however long it does so.
    """
    if not cost:
        return h
    silent = np.isin(h.pdf, silence)
    h, opening = _with_own_opening(h, silent | (h.pdf < 0))
    machine, pausing = h.machine, silent[h.loop] & ~opening
    leads_on = machine.final < np.inf
    leads_on[machine.source[~silent[machine.ilabel] | (h.mark[machine.ilabel] > 0)]] = True
    last = np.flatnonzero(pausing & leads_on)
    twins, loop, staying = (
        machine.num_states + np.arange(len(last)),
        h.loop[last],
        h.loop_cost[last],
    )
    extended = ArrayFst(
        machine.start,
        np.append(machine.final, _ending_costs(machine)[last]),
        np.concatenate([machine.source, last, twins]),
        np.concatenate([machine.target, twins, last]),
        np.concatenate([machine.ilabel, loop, loop]),
        np.pad(machine.olabel, (0, 2 * len(last))),
        np.concatenate([machine.cost, staying, staying + cost]),
    )
    loop_cost = np.append(h.loop_cost + pausing * cost / LONG_PAUSE, staying).astype(np.float32)
    return replace(h, machine=extended, loop=np.append(h.loop, loop), loop_cost=loop_cost)


def _with_own_opening(h: StateMachine, quiet_label: Bools) -> tuple[StateMachine, Bools]:
    """Copy the states that are reached both before and after speech; flag all that come before."""
    machine = h.machine
    quiet = quiet_label[machine.ilabel]
    opening = _reached(np.array([machine.start]), machine, np.flatnonzero(quiet))
    inner = quiet & opening[machine.source]
    returns = machine.target[~inner]
    both = _reached(returns[opening[returns]], machine, np.flatnonzero(inner))
    if not len(copied := np.flatnonzero(both)):
        return h, opening
    before = np.arange(machine.num_states)  # each state as it is before speech
    before[copied] = machine.num_states + np.arange(len(copied))
    onward = np.where(quiet, before[machine.target], machine.target)
    arcs = np.flatnonzero(both[machine.source])
    split = ArrayFst(
        int(before[machine.start]),
        np.append(machine.final, machine.final[copied]),
        np.append(machine.source, before[machine.source[arcs]]),
        np.append(
            np.where((opening & ~both)[machine.source], onward, machine.target), onward[arcs]
        ),
        np.append(machine.ilabel, machine.ilabel[arcs]),
        np.append(machine.olabel, machine.olabel[arcs]),
        np.append(machine.cost, machine.cost[arcs]),
    )
    original = np.append(np.arange(machine.num_states), copied)
    flags = np.append(opening & ~both, np.ones(len(copied), bool))
    return replace(h, machine=split, loop=h.loop[original], loop_cost=h.loop_cost[original]), flags


def _reached(fresh: Indices, machine: ArrayFst, arcs: Indices) -> Bools:
    """Flag these states, and those that these arcs lead to from them."""
    source, target = machine.source[arcs], machine.target[arcs]
    reached = np.zeros(machine.num_states, bool)
    while len(fresh):
        reached[fresh] = True
        fresh = target[reached[source] & ~reached[target]]
    return reached


def _ending_costs(machine: ArrayFst) -> Floats:
    """Return each state's cost of stopping, there or after arcs that read and write nothing."""
    idle = np.flatnonzero((machine.ilabel == 0) & (machine.olabel == 0))
    source, target, cost = machine.source[idle], machine.target[idle], machine.cost[idle]
    ending = machine.final.copy()
    for _ in range(len(idle)):
        if not (better := (through := cost + ending[target]) < ending[source]).any():
            break
        np.minimum.at(ending, source[better], through[better])
    return ending
