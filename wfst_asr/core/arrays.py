"""Array types, and the few array idioms that several packages share."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Ints = NDArray[np.int32]
Indices = NDArray[Any]  # integers of whatever width numpy chose
Bools = NDArray[np.bool_]


def frozen(values: ArrayLike, dtype: DTypeLike) -> NDArray[Any]:
    """Return a read-only, aligned, C-ordered array, sharing memory with `values` if it can.

    Kernels compile once for each combination of these properties, so they are all fixed here.
    """
    array = np.asarray(values, dtype=dtype, order="C")
    array = array.view() if array.flags.aligned else array.copy()
    array.flags.writeable = False
    return array


def freeze_fields(owner: object, **dtypes: DTypeLike) -> None:
    """Replace the named fields of a frozen dataclass by `frozen` arrays of the given types."""
    for name, dtype in dtypes.items():
        object.__setattr__(owner, name, frozen(getattr(owner, name), dtype))


def within(values: NDArray[Any], low: float, high: float) -> bool:
    """Tell whether every value lies in [low, high). NaN does not."""
    return values.size == 0 or bool(values.min() >= low and values.max() < high)


def offsets_of(counts: ArrayLike) -> NDArray[np.int64]:
    """Return the (N + 1,) boundaries of N consecutive runs with these lengths."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def ranges(starts: Indices, counts: Indices) -> NDArray[np.int64]:
    """Return `arange(start, start + count)` for each pair, joined end to end."""
    bounds = offsets_of(counts)
    return np.repeat(starts - bounds[:-1], counts) + np.arange(bounds[-1])


def sums_by(groups: Indices, rows: NDArray[Any]) -> tuple[Indices, NDArray[Any]]:
    """Return the groups that occur, ascending, and the sum of each one's rows."""
    order = np.argsort(groups, kind="stable")
    present, starts = np.unique(groups[order], return_index=True)
    return present, np.add.reduceat(rows[order], starts, dtype=float)
