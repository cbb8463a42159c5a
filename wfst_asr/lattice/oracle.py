"""The fewest word errors that any path of a lattice makes."""

import numpy as np

from wfst_asr.core.arrays import Indices, Ints, frozen
from wfst_asr.core.jit import kernel


@kernel
def _spread_errors(
    source: Ints, target: Ints, word: Ints, reference: Ints, offset: int, errors: Ints
) -> None:
    # errors[node - offset, n] is the least edit distance between n reference words and a path to
    # the node. Deletions can be taken on arrival, since the first row already allows them.
    for arc in range(len(source)):
        before, after = errors[source[arc] - offset], errors[target[arc] - offset]
        gap = 1 if word[arc] else 0
        least = before[0] + gap
        after[0] = min(after[0], least)
        for n in range(len(reference)):
            least = min(least + 1, before[n + 1] + gap, before[n] + (word[arc] != reference[n]))
            after[n + 1] = min(after[n + 1], least)


def fewest_errors(
    source: Ints, target: Ints, word: Ints, reference: Indices, parts: list[slice]
) -> int:
    """Return the least edit distance from the labels of a path, 0 aside, to `reference`.

    Arcs are sorted by source and run upward. Each of `parts` is a run of arcs whose first source
    and highest target lie on every path, so that only one part's table is held at a time.
    """
    reference, row = frozen(reference, np.int32), np.arange(len(reference) + 1)
    for part in parts:
        first, last = int(source[part][0]), int(target[part].max())
        errors = np.full((last - first + 1, len(row)), 2**30, np.int32)
        errors[0] = row
        _spread_errors(source[part], target[part], word[part], reference, first, errors)
        row = errors[-1]
    return int(row[-1])
