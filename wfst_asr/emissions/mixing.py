"""Scoring mixtures whose components are linear in expanded features, in numpy.

Mixtures of one size are scored together, a cache-sized tile at a time: one matrix product, and
then a log-sum-exp in place. A tile is laid out component by component, so that every step runs
along long rows. BLAS rounds by a frame's place in its tile, so a score can move in its last digits
when frames are grouped differently.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats, Indices, offsets_of

_TILE_COMPONENTS, _TILE_FRAMES = 1024, 256

# exp(x + _OFFSET) is taken as ((_SCALE * x + _SHIFT)² + _BASE) squared _SQUARINGS times, in half
# the time of np.exp without AVX-512. The quadratic is twice the series of exp(x / 64), refitted
# by least squares so that exp(x) is within 2e-4 for every x <= 0.
_SQUARINGS, _SCALE = 6, 1 / 64
_SHIFT, _BASE, _OFFSET = 1.03107368, 0.99978021, 46.343120
_FLOOR = _SHIFT - 30 * _SCALE  # further down, the quadratic would turn and rise


class _Group(NamedTuple):
    """Mixtures of one size: their places in order of size, and (size * mixtures, E) their terms."""

    places: slice
    size: int
    terms: Floats


def mixture_scorer(
    terms: Floats,
    sizes: Indices,
    expand: Callable[[Floats], Floats],
    starts: Indices | None = None,
) -> Callable[[Floats], Floats]:
    """Return a scorer for mixtures whose components are linear in expanded features.

    Args:
        terms: (G, E) one row for each weighted component.
        sizes: (K,) components in each mixture, at least 1.
        expand: Maps (T, D) features to (T, E), so that a row's product is a log-likelihood.
        starts: (K,) each mixture's first row. By default they fill `terms` one after another.
    """
    if sizes.min(initial=1) < 1 or (starts is None and sizes.sum() != len(terms)):
        raise ValueError("the mixtures' sizes must be positive and add up to the rows of terms")
    starts = offsets_of(sizes)[:-1] if starts is None else starts
    order = np.argsort(sizes, kind="stable")
    groups, rank = list(_groups(terms, starts[order], sizes[order])), np.argsort(order)
    tallest = max((len(group.terms) for group in groups), default=0)

    def score(features: Floats) -> Floats:
        loglikes = np.empty((len(features), len(sizes)), np.float32)
        for block in _even_parts(len(features), _TILE_FRAMES):
            frames = np.ascontiguousarray(expand(features[block]).T, np.float32)
            tile = np.empty((tallest, frames.shape[1]), np.float32)
            mixed = np.empty((len(sizes), frames.shape[1]), np.float32)
            for places, size, rows in groups:
                scores = np.matmul(rows, frames, out=tile[: len(rows)])
                _log_sum_exp(scores.reshape(size, -1), mixed[places].reshape(-1))
            loglikes[block] = mixed.take(rank, axis=0).T
        return loglikes

    return score


def _groups(terms: Floats, starts: Indices, sizes: Indices) -> Iterator[_Group]:
    """Divide mixtures that are sorted by size into tiles, with their terms times _SCALE."""
    for size, first, count in zip(
        *(part.tolist() for part in np.unique(sizes, return_index=True, return_counts=True)),
        strict=True,
    ):
        for part in _even_parts(count, max(1, _TILE_COMPONENTS // size)):
            places = slice(first + part.start, first + part.stop)
            rows = terms.take((np.arange(size)[:, None] + starts[places]).ravel(), axis=0)
            rows *= _SCALE
            yield _Group(places, size, rows)


def _even_parts(count: int, most: int) -> Iterator[slice]:
    parts = -(-count // most)
    return (slice(count * n // parts, count * (n + 1) // parts) for n in range(parts))


def _log_sum_exp(scaled: Floats, out: Floats) -> None:
    """Set `out` to log(exp(scaled / _SCALE).sum(axis=0)), spoiling `scaled`."""
    peak = np.maximum.reduce(scaled)
    scaled -= peak - _SHIFT
    scaled.clip(_FLOOR, _SHIFT, out=scaled)
    np.square(scaled, out=scaled)
    scaled += _BASE
    for _ in range(_SQUARINGS):
        np.square(scaled, out=scaled)
    np.log(np.add.reduce(scaled, out=out), out=out)
    out -= _OFFSET
    peak /= _SCALE
    out += peak
