"""Renumbering a large graph so that states which are active together lie together in memory."""

import numpy as np

from wfst_asr.core.arrays import Bools, Ints, frozen
from wfst_asr.core.jit import kernel
from wfst_asr.search.graph import LARGE, Graph


@kernel
def _visit(
    first: Ints, target: Ints, writes: Bools, waiting: Ints, numbers: Ints, order: Ints, arcs: Ints
) -> tuple[int, int]:
    # `waiting` is a queue from its front, where the start is, and a stack from its back.
    head, tail, top, count, taken = 0, 1, len(waiting), 0, 0
    while head < tail or top < len(waiting):
        if top < len(waiting):
            state, top = waiting[top], top + 1
        else:
            state, head = waiting[head], head + 1
        if numbers[state] < 0:
            numbers[state], order[count] = count, state
            count += 1
            for arc in range(first[state], first[state + 1]):
                arcs[taken] = arc
                taken += 1
            for arc in range(first[state + 1] - 1, first[state] - 1, -1):
                if writes[arc]:
                    waiting[tail], tail = target[arc], tail + 1
                else:
                    waiting[top - 1], top = target[arc], top - 1
    return count, taken


def localised(graph: Graph) -> Graph:
    """Return the part of a LARGE graph that its start reaches, renumbered; a small one as it is.

    The walk is depth first but puts off each arc that writes a word, so every history's tree of
    words is one run of memory, and short histories come first.
    """
    if graph.num_states <= LARGE:
        return graph
    first, words = frozen(graph.states["first"], np.int32), np.zeros(len(graph.arcs), np.int32)
    words[graph.word_arcs] = graph.word_labels
    waiting, taken = np.empty(len(words) + 1, np.int32), np.empty(len(words), np.int32)
    numbers, order = np.full((2, graph.num_states), -1, np.int32)
    waiting[0] = graph.start
    sizes = _visit(first, graph.arcs["target"], words > 0, waiting, numbers, order, taken)
    order, taken = order[: sizes[0]], taken[: sizes[1]]
    del waiting
    states = graph.states.take(np.append(order, np.int32(graph.num_states)))
    states["first"][0], states["first"][1:] = 0, np.cumsum(np.diff(first)[order], dtype=np.int32)
    arcs, words = graph.arcs.take(taken), words[taken]
    arcs["target"] = numbers[arcs["target"]]
    word_arcs = np.flatnonzero(words).astype(np.int32)
    return Graph(0, states, arcs, graph.final[order], word_arcs, words[word_arcs], graph.pdfs)
