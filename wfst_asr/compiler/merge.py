"""Array operations that shrink machines too large to minimise exactly in reasonable time."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from wfst_asr.core.arrayfst import ArrayFst
from wfst_asr.core.arrays import Bools, Floats, Indices, Ints, offsets_of, ranges

_COST_STEP = 1 / 4096  # costs this close count as equal
_WORTH_ANOTHER_ROUND = 0.985
_BLOCK = 1 << 14
Hashes = NDArray[np.uint64]


def number(*columns: Indices) -> tuple[Ints, Indices]:
    """Number the distinct rows of these non-negative columns, in sorted order.

    Returns each row's number, and for each number the index of one row that has it.
    """
    key = columns[0]
    for column in columns[1:]:
        size = int(column.max(initial=0)) + 1
        if int(key.max(initial=0)) * size >= 2**62:
            key = number(key)[0]
        key = np.multiply(key, size, dtype=np.int64)
        key += column
    order = np.argsort(key)
    key = key[order]
    new = np.ones(len(key), bool)
    new[1:] = key[1:] != key[:-1]
    numbers = np.empty(len(key), np.int32)
    numbers[order] = np.cumsum(new, dtype=np.int32) - 1
    return numbers, order[new]


def arcs_leaving(states: Indices, source: Indices, num_states: int) -> tuple[Indices, Indices]:
    """Pair each entry of `states` with each arc that leaves it: (entry indices, arc indices)."""
    counts = np.bincount(source, minlength=num_states)
    fanout = counts[states]
    arcs = np.argsort(source, kind="stable")[ranges(offsets_of(counts)[states], fanout)]
    return np.repeat(np.arange(len(states), dtype=np.int32), fanout), arcs


def merge_futures(machine: ArrayFst, colour: Indices | None = None) -> tuple[ArrayFst, Indices]:
    """Merge states of one colour whose arcs are the same, until little more is gained.

    Every path keeps its labels and cost, and none is gained or lost. States are compared by a
    64-bit hash, so ten million of them have one chance in 300,000 of a false merge. Returns the
    machine and, for each of its states, one of the states that it stands for.
    """
    own = _mix(_rounded(np.minimum(machine.final, 1e9)))
    own = own if colour is None else _mix(own + colour.astype(np.uint64))
    del colour
    labels = np.empty(machine.num_arcs, np.uint64)
    for part in _blocks(len(labels)):
        read = _mix(_mix(_rounded(machine.cost[part])) + machine.ilabel[part].astype(np.uint64))
        labels[part] = _mix(read + machine.olabel[part].astype(np.uint64))
    start, source, target = machine.start, machine.source, machine.target
    states, arcs = np.arange(len(own), dtype=np.int32), np.arange(len(source), dtype=np.int32)
    while True:
        signature = own.copy()
        for part in _blocks(len(labels)):
            np.add.at(signature, source[part], _mix(labels[part] + target[part].astype(np.uint64)))
        renumbered, kept = _first_of_each(signature)
        del signature
        remaining = kept[source]
        source, target = renumbered[source[remaining]], renumbered[target[remaining]]
        labels, arcs, start = labels[remaining], arcs[remaining], int(renumbered[start])
        own, states = own[kept], states[kept]
        if kept.all() or (len(own) > 100_000 and kept.mean() > _WORTH_ANOTHER_ROUND):
            del own, labels
            rest = machine.ilabel[arcs], machine.olabel[arcs], machine.cost[arcs]
            return ArrayFst(start, machine.final[states], source, target, *rest), states


def _first_of_each(hashes: Hashes) -> tuple[Ints, Bools]:
    """Flag one of each distinct hash, and give every hash its flagged twin's rank among those."""
    order = np.argsort(hashes).astype(np.int32)
    hashes.sort()
    new = np.append(True, hashes[1:] != hashes[:-1])
    chosen, kept, numbers = order[new], np.zeros(len(new), bool), np.empty_like(order)
    kept[chosen] = True
    ranks = (np.cumsum(kept, dtype=np.int32) - 1)[chosen]
    numbers[order] = ranks[np.cumsum(new, dtype=np.int32) - 1]
    return numbers, kept


def _blocks(size: int) -> Iterator[slice]:
    """Cut work into pieces whose temporary arrays stay in the cache."""
    return (slice(begin, begin + _BLOCK) for begin in range(0, size, _BLOCK))


def _rounded(costs: Floats) -> Hashes:
    return np.rint(costs / _COST_STEP).astype(np.int64).view(np.uint64)


def _mix(values: Hashes) -> Hashes:
    """Scramble in place, with the constants of Steele, Lea and Flood's SplitMix64."""
    values += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values
