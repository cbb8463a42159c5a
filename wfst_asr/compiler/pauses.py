"""Making a long pause within a sentence cost something.

People seldom stop for a second in mid-command. If that were free, any clatter long after a
command could be taken for its last word.
"""

from dataclasses import replace

import numpy as np

from wfst_asr.compiler.hmm import StateMachine
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Ints

LONG_PAUSE = 100
"""The frames at which a pause has reached its whole cost."""


def with_pause_cost(hclg: StateMachine, silence: Ints, cost: float) -> StateMachine:
    """Charge each pause between words by its length, up to `cost`. No sentence is gained or lost.

    Looping in a state of silence, whose pdfs are given, costs a little each frame. A pause's last
    state also gets a twin in which to wait, or to end, for nothing, and only the way back from it
    is charged. So a path that waits does not fall out of the beam however long it does so.
    """
    machine, silent = hclg.machine, np.isin(hclg.pdf, silence)
    quiet = np.flatnonzero(silent[machine.ilabel] & (machine.olabel == 0))
    opening = np.zeros(machine.num_states, bool)
    fresh = np.array([machine.start])
    while len(fresh):
        opening[fresh] = True
        reached = machine.target[quiet[opening[machine.source[quiet]]]]
        fresh = reached[~opening[reached]]
    pausing = silent[hclg.loop] & ~opening

    leads_on = machine.final < np.inf
    leads_on[machine.source[~silent[machine.ilabel] | (hclg.mark[machine.ilabel] > 0)]] = True
    last = np.flatnonzero(pausing & leads_on)
    twins, loop, staying = (
        machine.num_states + np.arange(len(last)),
        hclg.loop[last],
        hclg.loop_cost[last],
    )
    extended = ArrayFst(
        machine.start,
        np.append(machine.final, machine.final[last]),
        np.concatenate([machine.source, last, twins]),
        np.concatenate([machine.target, twins, last]),
        np.concatenate([machine.ilabel, loop, loop]),
        np.pad(machine.olabel, (0, 2 * len(last))),
        np.concatenate([machine.cost, staying, staying + cost]),
    )
    loop_cost = np.append(hclg.loop_cost + pausing * cost / LONG_PAUSE, staying).astype(np.float32)
    return replace(hclg, machine=extended, loop=np.append(hclg.loop, loop), loop_cost=loop_cost)
