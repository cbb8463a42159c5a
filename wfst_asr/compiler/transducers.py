"""C and H as transducers, for OpenFst to compose.

Both cover only the contexts that they are given, since marked phones have millions. A table of
contexts has (left, centre, right) rows of phone labels, and row 0 is epsilon.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from wfst_asr.compiler.hmm import StateMachine, TransitionCosts, tie
from wfst_asr.compiler.merge import arcs_leaving, number
from wfst_asr.compiler.pauses import with_pause_cost
from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Indices, offsets_of, ranges
from wfst_asr.core.phones import SILENCE, phone_of
from wfst_asr.hmm.tree import LEFT, RIGHT
from wfst_asr.model.model import Model


class FrameFst(NamedTuple):
    """A transducer that reads HMM states, one for each frame, such as H or HCLG.

    Attributes:
        pdf, mark: For each input label, the pdf that scores the frame (-1 for epsilon), and the
            label of the phone that it begins, or 0.
    """

    machine: ArrayFst
    pdf: Indices
    mark: Indices


def c_transducer(contexts: Indices, labels: Indices, model: Model) -> ArrayFst:
    """Return C, from rows of `contexts` to the phone `labels`, which may have disambiguation marks.

    An arc reads a context and writes its centre. Its target remembers that phone, and the right
    neighbour that has to come next. So each string of phones has at most one path, and the only
    epsilons are loops that read nothing for a label that is a mark alone.
    """
    left, centre, right = contexts[1:].T
    as_left, as_right = model.tree.stand_ins(LEFT)[centre], model.tree.stand_ins(RIGHT)[centre]
    states = number(np.append(left, as_left), np.append(as_right, right))[0] + 1
    source, target = states.reshape(2, -1)
    final = np.full(states.max(initial=0) + 1, np.inf, np.float32)
    final[0] = final[target[right == 0]] = 0

    plain = labels % model.phones.num_labels
    row, written = arcs_leaving(centre, plain, model.phones.num_labels)
    opening = left[row] == 0  # the start has no phone before it, and lets any come next
    marks = labels[(plain == 0) & (labels > 0)]
    every = np.arange(len(final)).repeat(len(marks))
    parts = [
        (source[row], target[row], row + 1, labels[written]),
        (0 * row[opening], target[row[opening]], row[opening] + 1, labels[written[opening]]),
        (every, every, 0 * every, np.tile(marks, len(final))),
    ]
    source, target, ilabel, olabel = map(np.concatenate, zip(*parts, strict=True))
    return ArrayFst(0, final, source, target, ilabel, olabel, np.zeros(len(source), np.float32))


def h_transducer(contexts: Indices, model: Model, pause_cost: float = 0.0) -> FrameFst:
    """Return H, from HMM states to rows of `contexts`, with the model's scaled transition costs.

    A context is written on its HMM's first arc, so that composition enters only the HMMs that can
    follow. Contexts that are tied share one HMM, and an epsilon leads from its end to the start.
    """
    hmm_of_context, hmms = tie(contexts, model)
    costs = TransitionCosts.of(model.topologies, model.settings.transition_scale)
    phone = phone_of(hmms.label[1:])
    sizes = costs.last[phone] + 1
    first = offsets_of(sizes)[:-1] + 1  # state 0 lies between HMMs
    hmm, state = np.arange(len(sizes)).repeat(sizes), ranges(0 * sizes, sizes)
    own, pdf, last = phone[hmm], hmms.pdfs[hmm + 1, state], state == sizes[hmm] - 1

    # (states, rows) the cost of reaching each state from the entry (row 0) or from another.
    ways = costs.table[own, :, state].copy()
    looping = ways[np.arange(len(state)), state + 1]
    ways[np.arange(len(state)), state + 1] = np.inf
    ways[last] += costs.table[own[last], state[last] + 1, state[last] + 1][:, None]
    entered = np.flatnonzero(ways[:, 0] < np.inf)
    pdfs = np.concatenate([[-1], pdf, pdf[entered]])
    marks = np.concatenate([[0], 0 * pdf, hmms.label[hmm[entered] + 1]])
    labels, examples = number(marks, pdfs + 1)
    staying, entering = labels[1 : len(pdf) + 1], labels[len(pdf) + 1 :]

    context, entry = arcs_leaving(hmm_of_context[1:] - 1, hmm[entered], len(sizes))
    begun, ends = entered[entry], np.flatnonzero(last)
    reached, before = np.nonzero(ways[:, 1:] < np.inf)
    step = ways[reached, before + 1]
    parts = [
        (0 * begun, begun + 1, entering[entry], context + 1, ways[begun, 0]),
        (first[hmm[reached]] + before, reached + 1, staying[reached], 0 * reached, step),
        (ends + 1, 0 * ends, 0 * ends, 0 * ends, 0 * ends),
    ]
    final = np.append(0, np.full(len(state), np.inf)).astype(np.float32)
    h = StateMachine(
        ArrayFst(0, final, *map(np.concatenate, zip(*parts, strict=True))),
        pdfs[examples],
        marks[examples],
        np.append(0, np.where(looping < np.inf, staying, 0)).astype(np.int32),
        np.append(0, np.where(looping < np.inf, looping, 0)).astype(np.float32),
    )
    return with_loops(with_pause_cost(h, model.pdfs_of_phone(SILENCE), pause_cost))


def with_loops(states: StateMachine) -> FrameFst:
    """Return a machine with its self-loops among its arcs."""
    machine, looping = states.machine, np.flatnonzero(states.loop)
    looped = replace(
        machine,
        source=np.append(machine.source, looping),
        target=np.append(machine.target, looping),
        ilabel=np.append(machine.ilabel, states.loop[looping]),
        olabel=np.append(machine.olabel, 0 * looping),
        cost=np.append(machine.cost, states.loop_cost[looping]),
    )
    return FrameFst(looped, states.pdf, states.mark)
