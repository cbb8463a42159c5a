"""The best distinct word sequences of a lattice."""

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices, Ints, frozen
from wfst_asr.core.jit import kernel

_MOST_HOMOPHONES = 64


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


def sentences_saying(
    num_nodes: int, source: Ints, target: Ints, word: Ints, phone: Indices, wanted: Indices
) -> set[tuple[int, ...]]:
    """Return the label sequences of the paths whose phones, 0 aside, are just the `wanted` ones.

    At most _MOST_HOMOPHONES ways to reach a node are followed. Arcs are as for `best_sentences`.
    """
    expected = [*wanted.tolist(), -1]
    ways: dict[int, set[tuple[int, tuple[int, ...]]]] = {0: {(0, ())}}
    arcs = zip(source.tolist(), target.tolist(), word.tolist(), phone.tolist(), strict=True)
    for before, after, label, sound in arcs:
        for said, labels in ways.get(before, ()):
            if (
                sound in (0, expected[said])
                and len(ways.setdefault(after, set())) < _MOST_HOMOPHONES
            ):
                ways[after].add((said + (sound > 0), (*labels, label) if label else labels))
    return {labels for said, labels in ways.get(num_nodes - 1, ()) if said == len(wanted)}
