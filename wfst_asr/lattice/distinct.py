"""Thinning a state lattice to one path, the best, for each word sequence.

This is determinisation over word labels, pruned and run best first, in which each member of a
subset remembers the member that it came from. Following those pointers back from the end leaves
real paths of the search, so times and both kinds of cost stay true. Only the points at which a
label is written, a word begins or a pause begins are kept.
"""

import heapq
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from wfst_asr.core.arrays import Bools, Doubles, Floats, Indices, Ints, frozen, offsets_of
from wfst_asr.core.jit import kernel
from wfst_asr.core.phones import Position, position_of
from wfst_asr.lattice.states import StateLattice

END, WORD_BEGINS, PAUSE_BEGINS = 0, -1, -2
"""The events that are not word labels."""

# `cost` and `graph` count from the start. `sibling` links the members of a subset, `rival` the
# subsets with one best node, and `alias` the rows that join the same row.
_ROW = np.dtype(
    [("cost", "f8"), ("graph", "f8")]
    + [(name, "i4") for name in ("parent", "event", "node", "joins", "sibling", "rival", "alias")],
    align=True,
)
_TOKEN = np.dtype([("cost", "f8"), ("graph", "f8"), ("row", "i4")], align=True)
_SAME_COST = 1e-3
_ROWS_PER_FRAME, _EVENTS_PER_FRAME = 2000, 40  # beyond these, the beam is narrowed
Rows = NDArray[Any]


class Events(NamedTuple):
    """Arcs between points, which are numbered upward from 0, the start. Sorted by source.

    Each arc is a stretch of one path, with its event and its frame at the far end.
    """

    source: Indices
    target: Indices
    event: Indices
    frame: Indices
    graph_cost: Doubles
    loglike: Doubles


@kernel
def _cost_ahead(source: Ints, target: Ints, cost: Doubles, ahead: Doubles) -> None:
    for arc in range(len(source) - 1, -1, -1):
        ahead[source[arc]] = min(ahead[source[arc]], cost[arc] + ahead[target[arc]])


@kernel
def _add_row(rows: Rows, at: int, parent: int, event: int, node: int, costs: Any) -> None:
    row = rows[at]
    row.parent, row.event, row.node, row.cost, row.graph = parent, event, node, costs[0], costs[1]
    row.joins, row.sibling, row.rival, row.alias = at, -1, -1, -1


@kernel
def _settle(rows: Rows, head: int, ahead: Doubles, limit: float, held: Ints, known: Ints) -> int:
    """Tidy a new subset; return its best row, which heads it, or -1 if it joins an earlier one.

    It joins one that has the same costs, but for an offset, on all the nodes within the beam.
    """
    at, best = head, head
    while at >= 0:
        row = rows[at]
        if held[row.node] < 0 or row.cost < rows[held[row.node]].cost:
            held[row.node] = at
            if row.cost + ahead[row.node] <= rows[best].cost + ahead[rows[best].node]:
                best = at
        at = row.sibling
    best = held[rows[best].node]
    at, others, size = head, -1, 1
    while at >= 0:
        row = rows[at]
        following = row.sibling
        if held[row.node] == at and at != best:
            row.sibling, others, size = others, at, size + 1
        at = following
    leader = rows[best]
    leader.sibling = others

    earlier = known[leader.node]
    while earlier >= 0:
        at, shared, offset = earlier, 0, leader.cost - rows[earlier].cost
        while at >= 0:
            row, own = rows[at], held[rows[at].node]
            if own >= 0 and abs(row.cost + offset - rows[own].cost) <= _SAME_COST:
                shared += 1
            elif own >= 0 or row.cost + offset + ahead[row.node] < limit - _SAME_COST:
                break
            at = row.sibling
        if at < 0 and shared == size:
            break
        earlier = rows[earlier].rival
    at = earlier
    while at >= 0:
        row, own = rows[at], held[rows[at].node]
        if own >= 0:
            joining = rows[own]
            joining.joins, joining.alias, row.alias = at, row.alias, own
        at = row.sibling
    at = best
    while at >= 0:
        held[rows[at].node], at = -1, rows[at].sibling
    if earlier >= 0:
        return -1
    leader.rival, known[leader.node] = known[leader.node], best
    return best


@kernel
def _determinise(
    first: Indices,
    target: Ints,
    boundary: Ints,
    word: Ints,
    cost: Doubles,
    graph: Floats,
    ahead: Doubles,
    limit: float,
    tokens: Rows,
    held: Ints,
    known: Ints,
    heads: Ints,
    least: Doubles,
    written: Ints,
    rows: Rows,
) -> int:
    """Fill `rows` with events; return how many, or -1 if they do not fit."""
    wide = np.int64
    count: Any = wide(0)
    _add_row(rows, count, wide(-1), wide(PAUSE_BEGINS), count, (0.0, 0.0))
    queue = [(ahead[0], count)]
    count += 1
    while queue:
        at = _settle(rows, heapq.heappop(queue)[1], ahead, limit, held, known)
        last: Any = -1
        node, words = len(ahead), 0
        while at >= 0:
            row, token = rows[at], tokens[rows[at].node]
            token.cost, token.graph, token.row = row.cost, row.graph, at
            node, last, at = min(node, row.node), max(last, row.node), row.sibling
        for here in range(node, len(ahead)):
            if here > last:
                break
            token = tokens[here]
            if token.cost == np.inf:
                continue
            if count + 2 * (first[here + 1] - first[here]) >= len(rows):
                return -1
            so_far, token.cost = (token.cost, token.graph), np.inf
            if here == len(ahead) - 1:
                _add_row(rows, count, wide(token.row), wide(END), here, so_far)
                count += 1
            for arc in range(first[here], first[here + 1]):
                after, label, parent = wide(target[arc]), wide(word[arc]), wide(token.row)
                costs = so_far[0] + cost[arc], so_far[1] + graph[arc]
                whole = costs[0] + ahead[after]
                if whole > limit or (not label and costs[0] >= tokens[after].cost):
                    continue
                if boundary[arc]:
                    _add_row(rows, count, parent, wide(boundary[arc]), here, so_far)
                    parent, count = count, count + 1
                if not label:
                    reached = tokens[after]
                    reached.cost, reached.graph, reached.row = costs[0], costs[1], parent
                    last = max(last, after)
                    continue
                _add_row(rows, count, parent, label, after, costs)
                if heads[label] < 0:
                    written[words], least[label], words = label, whole, words + 1
                member = rows[count]
                member.sibling, heads[label] = heads[label], count
                least[label], count = min(least[label], whole), count + 1
        for label in written[:words]:
            heapq.heappush(queue, (least[label], wide(heads[label])))
            heads[label] = -1
    return count


@kernel
def _flag_live(rows: Rows, stack: Ints, depth: int, live: Bools) -> None:
    """Flag the rows that lead to those on the stack."""
    while depth:
        depth -= 1
        at = stack[depth]
        while at >= 0:
            live[at], parent = True, rows[at].parent
            if parent >= 0 and not live[parent]:
                live[parent], stack[depth], depth = True, parent, depth + 1
            at = rows[at].alias


def costs_ahead(num_nodes: int, source: Ints, target: Ints, cost: Doubles) -> Doubles:
    """Return each node's least cost to the last, over arcs sorted by source that run upward."""
    ahead = np.append(np.full(num_nodes - 1, np.inf), 0.0)
    _cost_ahead(frozen(source, np.int32), frozen(target, np.int32), frozen(cost, np.float64), ahead)
    return ahead


def distinct_paths(lattice: StateLattice, acoustic_scale: float, beam: float) -> Events:
    """Return at most one path for each word sequence, and the best for all those within the beam.

    A lattice so dense that this would take far longer than the search gets a narrower beam.
    """
    frames, cost = lattice.frames(), frozen(lattice.costs(acoustic_scale), np.float64)
    ahead = costs_ahead(lattice.num_nodes, lattice.source, lattice.target, cost)
    if ahead[0] == np.inf:
        raise ValueError("the lattice has no complete path")
    length = int(frames[-1]) + 200
    while True:
        rows = _live_rows(lattice, cost, ahead, beam, _ROWS_PER_FRAME * length)
        if rows is not None and (len(rows[1]) <= _EVENTS_PER_FRAME * length or beam < 1):
            break
        beam = min(beam, 20) * 0.7
        length *= 1 if beam >= 1 else 2

    table, live = rows
    order = live[np.argsort(table["node"][live], kind="stable")]
    point = np.empty(len(table), np.int32)
    point[order] = np.arange(len(order))
    own = table[live[1:][np.argsort(point[table["parent"][live[1:]]], kind="stable")]]
    before = table[own["parent"]]
    graph = own["graph"] - before["graph"]
    loglike = (graph - (own["cost"] - before["cost"])) / acoustic_scale
    ends = point[own["parent"]], point[own["joins"]]
    return Events(*ends, own["event"], frames[own["node"]], graph, loglike)


def _live_rows(
    lattice: StateLattice, cost: Doubles, ahead: Doubles, beam: float, room: int
) -> tuple[Rows, Indices] | None:
    """Return the table of events and which of its rows lie on a complete path, if it fits."""
    nodes, labels = lattice.num_nodes, int(lattice.word.max(initial=0)) + 1
    first = offsets_of(np.bincount(lattice.source, minlength=nodes))
    marked = np.flatnonzero(lattice.mark)
    kinds = np.zeros(len(Position), np.int32)
    kinds[[Position.BEGIN, Position.SINGLE]], kinds[Position.BETWEEN] = WORD_BEGINS, PAUSE_BEGINS
    boundary = np.zeros(len(cost), np.int32)
    boundary[marked] = kinds[position_of(lattice.mark[marked])]
    tokens, rows = np.empty(nodes, _TOKEN), np.empty(room, _ROW)
    tokens["cost"] = np.inf
    held, known = np.full((2, nodes), -1, np.int32)
    heads, written = np.full((2, labels), -1, np.int32)
    count = _determinise(
        first, lattice.target, boundary, lattice.word, cost, lattice.graph_cost, ahead,
        ahead[0] + min(beam, 1e9) + _SAME_COST, tokens, held, known, heads, np.empty(labels),
        written, rows,
    )  # fmt: skip
    if count < 0:
        return None
    ends = np.flatnonzero(rows["event"][:count] == END)
    stack, live = np.empty(count, np.int32), np.zeros(count, bool)
    stack[: len(ends)] = ends
    _flag_live(rows, stack, len(ends), live)
    return rows[:count], np.flatnonzero(live)
