"""Aligning spellings with pronunciations by EM. Each letter sounds as none, one or two phones."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Doubles, Indices

WIDEST = 2
_PASSES = 8
_FIRST_WEIGHTS = (0.1, 1.0, 0.01)  # of a letter that takes 0, 1 and 2 phones

Entry = tuple[str, Sequence[str]]


class _Batch(NamedTuple):
    """W entries, each of L letters and P phones.

    Attributes:
        members: Their places in the list of entries.
        letters: (L, W) letter numbers.
        chunks: For each width, (P + 1 - width, W) numbers of the runs of that many phones.
    """

    members: list[int]
    letters: Indices
    chunks: list[Indices]


def align(entries: Sequence[Entry]) -> list[list[int] | None]:
    """Return how many phones each letter of each entry takes, or None where nothing fits."""
    batches, weights = _batches(entries)
    for _ in range(_PASSES):
        counts = np.full(weights.shape, 1e-4)
        for batch in batches:
            _add_counts(batch, weights, counts)
        weights = counts / counts.sum(axis=1, keepdims=True)
    widths: list[list[int] | None] = [None] * len(entries)
    for batch in batches:
        for member, row in zip(batch.members, _best_widths(batch, weights).T.tolist(), strict=True):
            widths[member] = row if sum(row) == len(entries[member][1]) else None
    return widths


def _batches(entries: Sequence[Entry]) -> tuple[list[_Batch], Doubles]:
    shapes = defaultdict(list)
    for at, (word, phones) in enumerate(entries):
        if 0 < len(phones) <= WIDEST * len(word):
            shapes[len(word), len(phones)].append(at)
    alphabet: defaultdict[str, int] = defaultdict(lambda: len(alphabet))
    runs: defaultdict[tuple[str, ...], int] = defaultdict(lambda: len(runs))
    batches = []
    for (_, length), members in shapes.items():
        letters = np.array([[alphabet[letter] for letter in entries[at][0]] for at in members]).T
        columns = list(zip(*(entries[at][1] for at in members), strict=True))
        chunks = [np.full((length + 1, len(members)), runs[()])]
        for width in range(1, WIDEST + 1):
            starts = range(length + 1 - width)
            rows = [
                [runs[run] for run in zip(*columns[s : s + width], strict=True)] for s in starts
            ]
            chunks.append(np.array(rows, np.int64).reshape(-1, len(members)))
        batches.append(_Batch(members, letters, chunks))
    return batches, np.tile([_FIRST_WEIGHTS[len(run)] for run in runs], (len(alphabet), 1))


def _cells(batch: _Batch, weights: Doubles) -> list[Indices]:
    """Return, for each width, (L, P + 1 - width, W) places in the flattened weights."""
    return [batch.letters[:, None] * weights.shape[1] + chunk for chunk in batch.chunks]


def _add_counts(batch: _Batch, weights: Doubles, counts: Doubles) -> None:
    cells = _cells(batch, weights)
    steps = [weights.take(cell) for cell in cells]
    length, (places, size) = len(batch.letters), batch.chunks[0].shape
    forward, backward = np.zeros((2, length + 1, places, size))
    forward[0, 0] = backward[-1, -1] = 1
    for at, back in zip(range(length), reversed(range(length)), strict=True):
        for width, step in enumerate(steps):
            forward[at + 1, width:] += forward[at, : places - width] * step[at]
            backward[back, : places - width] += backward[back + 1, width:] * step[back]
    forward /= np.maximum(backward[0, 0], 1e-300)
    for width, (cell, step) in enumerate(zip(cells, steps, strict=True)):
        share = forward[:-1, : places - width] * step * backward[1:, width:]
        np.add.at(counts.reshape(-1), cell.ravel(), share.ravel())


def _best_widths(batch: _Batch, weights: Doubles) -> Indices:
    # Whole numbers make ties exact, so that both letters of "ll" are always treated alike.
    steps = [np.round(1e4 * np.log(weights.take(cell))) for cell in _cells(batch, weights)]
    length, (places, size) = len(batch.letters), batch.chunks[0].shape
    best = np.full((places, size), -np.inf)
    best[0] = 0
    choices = []
    for at in range(length):
        options = np.full((len(steps), places, size), -np.inf)
        for width, step in enumerate(steps):
            options[width, width:] = best[: places - width] + step[at]
        best = options.max(axis=0)
        choices.append(options.argmax(axis=0))
    place = np.full(size, places - 1)
    widths = np.empty((length, size), np.int64)
    for at in reversed(range(length)):
        widths[at] = choices[at][place, np.arange(size)]
        place -= widths[at]
    return widths
