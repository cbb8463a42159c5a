"""Topological order of a directed graph."""

import numpy as np

from wfst_asr.core.arrays import Indices, Ints, frozen
from wfst_asr.core.jit import kernel


@kernel
def _peel(source: Ints, target: Ints, waiting: Ints, head: Ints, chain: Ints, order: Ints) -> int:
    for arc in range(len(source)):
        waiting[target[arc]] += 1
        chain[arc] = head[source[arc]]
        head[source[arc]] = arc
    ready = 0
    for node in range(len(order)):
        if waiting[node] == 0:
            order[ready] = node
            ready += 1
    done = 0
    while done < ready:
        arc = head[order[done]]
        done += 1
        while arc >= 0:
            waiting[target[arc]] -= 1
            if waiting[target[arc]] == 0:
                order[ready] = target[arc]
                ready += 1
            arc = chain[arc]
    return ready


def topological_order(num_nodes: int, source: Indices, target: Indices) -> Ints | None:
    """Return the nodes so that every arc runs forward, or None if the arcs form a cycle.

    Every entry of `source` and `target` must already be known to lie in [0, num_nodes).
    """
    order = np.empty(num_nodes, np.int32)
    waiting, head = np.zeros(num_nodes, np.int32), np.full(num_nodes, -1, np.int32)
    ends = frozen(source, np.int32), frozen(target, np.int32)
    placed = _peel(*ends, waiting, head, np.empty(len(source), np.int32), order)
    return order if placed == num_nodes else None
