"""The best distinct word sequences of a lattice."""

import numpy as np

from wfst_asr.core.arrays import Bools, Doubles, Indices, Ints, frozen
from wfst_asr.core.jit import kernel


@kernel
def _keep_best(
    source: Ints,
    target: Ints,
    word: Ints,
    cost: Doubles,
    held: Ints,
    costs: Doubles,
    keys: Indices,
    tails: Ints,
    history: Ints,
) -> None:
    # Each node holds its best few distinct sequences, cheapest first. A sequence is a hash of its
    # words and its last row in `history`, a table of (word, earlier row).
    room, rows = costs.shape[1], 0
    for arc in range(len(source)):
        before, after = source[arc], target[arc]
        for entry in range(held[before]):
            total, key = costs[before, entry] + cost[arc], keys[before, entry]
            if word[arc]:
                key = (key ^ (key >> 29)) * 6364136223846793005 + word[arc]
            place = 0
            while place < held[after] and keys[after, place] != key:
                place += 1
            if place == held[after] and place < room:
                held[after] += 1
            else:
                place = min(place, room - 1)
                if total >= costs[after, place]:
                    continue
            while place > 0 and costs[after, place - 1] > total:
                costs[after, place] = costs[after, place - 1]
                keys[after, place] = keys[after, place - 1]
                tails[after, place] = tails[after, place - 1]
                place -= 1
            costs[after, place], keys[after, place] = total, key
            tails[after, place] = tails[before, entry]
            if word[arc]:
                history[rows, 0], history[rows, 1] = word[arc], tails[before, entry]
                tails[after, place] = rows
                rows += 1


def best_sentences(
    num_nodes: int, source: Ints, target: Ints, word: Ints, cost: Doubles, count: int
) -> list[tuple[tuple[int, ...], float]]:
    """Return up to `count` different label sequences, each with its best path's cost, best first.

    Paths run from node 0 to the last node over arcs that are sorted by source and run upward.
    """
    held, costs = np.zeros(num_nodes, np.int32), np.empty((num_nodes, count))
    keys, tails = np.empty((num_nodes, count), np.int64), np.empty((num_nodes, count), np.int32)
    history = np.empty((np.count_nonzero(word) * count, 2), np.int32)
    held[0], costs[0, 0], keys[0, 0], tails[0, 0] = 1, 0.0, 1, -1
    _keep_best(source, target, word, frozen(cost, np.float64), held, costs, keys, tails, history)
    sentences = []
    for row, total in zip(tails[-1, : held[-1]].tolist(), costs[-1].tolist(), strict=False):
        labels = []
        while row >= 0:
            label, row = history[row].tolist()
            labels.append(label)
        sentences.append((tuple(reversed(labels)), total))
    return sentences


@kernel
def _follow_phones(
    source: Ints, target: Ints, phone: Ints, wanted: Ints, said: Ints, kept: Bools
) -> None:
    # said[node] counts the wanted phones behind the node, or is -1 if no such path reaches it.
    for arc in range(len(source)):
        before = said[source[arc]]
        if before >= 0 and (phone[arc] == 0 or phone[arc] == wanted[before]):
            after = before + (phone[arc] != 0)
            if target[arc] == len(said) - 1 and after < len(wanted) - 1:
                continue
            if said[target[arc]] in (-1, after):
                said[target[arc]], kept[arc] = after, True


def arcs_saying(
    num_nodes: int, source: Ints, target: Ints, phone: Indices, wanted: Indices
) -> Bools:
    """Return arcs among which every path to the last node has just the `wanted` phones, 0 aside.

    A node is held to one place among those phones, the first that reaches it. That loses a path
    only if one state of a graph stands at two places in a sentence during the same frame.
    """
    said, kept = np.full(num_nodes, -1, np.int32), np.zeros(len(source), bool)
    said[0] = 0
    ended = frozen(np.append(wanted, -1), np.int32)
    _follow_phones(source, target, frozen(phone, np.int32), ended, said, kept)
    return kept
