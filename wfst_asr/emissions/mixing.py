"""Scoring mixtures whose components are linear in expanded features, in numpy.

Mixtures are sorted by size and scored a cache-sized tile at a time: one matrix product, and then a
log-sum-exp in place. Those of one size are laid out component by component, so that every step
runs along long rows. BLAS rounds by a frame's place in its tile, so a score can move in its last
digits when frames are grouped differently.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from wfst_asr.core.arrays import Floats, Indices, offsets_of

_TILE_COMPONENTS, _TILE_FRAMES = 1024, 384

# exp(x + _OFFSET) is taken as ((_SCALE * x + _SHIFT)² + _BASE) squared _SQUARINGS times, in half
# the time of np.exp without AVX-512. The quadratic is twice the series of exp(x / 64), refitted
# by least squares so that exp(x) is within 2e-4 for every x <= 0.
_SQUARINGS, _SCALE = 6, 1 / 64
_SHIFT, _BASE, _OFFSET = 1.03107368, 0.99978021, 46.343120
_FLOOR = _SHIFT - 30 * _SCALE  # further down, the quadratic would turn and rise


class _Run(NamedTuple):
    """Mixtures of one size within a tile: their rows there, and their places among its mixtures."""

    size: int
    rows: slice
    places: slice


class _Tile(NamedTuple):
    """Some mixtures: their places in order of size, and their terms times _SCALE, run after run."""

    places: slice
    terms: Floats
    runs: list[_Run]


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
    tiles, rank = list(_tiles(terms, starts[order], sizes[order])), np.argsort(order)
    tallest = max((len(tile.terms) for tile in tiles), default=0)

    def score(features: Floats) -> Floats:
        loglikes = np.empty((len(features), len(sizes)), np.float32)
        parts = -(-len(features) // _TILE_FRAMES)
        for part in range(parts):
            block = slice(len(features) * part // parts, len(features) * (part + 1) // parts)
            frames = np.ascontiguousarray(expand(features[block]).T, np.float32)
            scratch = np.empty((tallest, frames.shape[1]), np.float32)
            mixed = np.empty((len(sizes), frames.shape[1]), np.float32)
            for places, rows, runs in tiles:
                _log_sum_exp(np.matmul(rows, frames, out=scratch[: len(rows)]), runs, mixed[places])
            loglikes[block] = mixed.take(rank, axis=0).T
        return loglikes

    return score


def _tiles(terms: Floats, starts: Indices, sizes: Indices) -> Iterator[_Tile]:
    """Divide mixtures that are sorted by size into tiles."""
    bounds = offsets_of(sizes)
    cuts = np.flatnonzero(np.diff(bounds[:-1] // _TILE_COMPONENTS, prepend=-1, append=-1)).tolist()
    for begin, end in pairwise(cuts):
        own, top = sizes[begin:end], bounds[begin : end + 1] - bounds[begin]
        edges = np.flatnonzero(np.diff(own, prepend=0, append=0)).tolist()
        runs = [
            _Run(int(own[a]), slice(int(top[a]), int(top[b])), slice(a, b))
            for a, b in pairwise(edges)
        ]
        rows = [np.arange(run.size)[:, None] + starts[begin:end][run.places] for run in runs]
        chosen = terms.take(np.concatenate(rows, axis=None), axis=0)
        chosen *= _SCALE
        yield _Tile(slice(begin, end), chosen, runs)


def _log_sum_exp(scaled: Floats, runs: list[_Run], out: Floats) -> None:
    """Set `out` to the log of each mixture's sum of exp(scaled / _SCALE), spoiling `scaled`."""
    peaks = np.empty_like(out)
    stacks = [scaled[run.rows].reshape(run.size, -1) for run in runs]
    for run, stack in zip(runs, stacks, strict=True):
        stack -= np.maximum.reduce(stack, out=peaks[run.places].reshape(-1)) - _SHIFT
    scaled.clip(_FLOOR, _SHIFT, out=scaled)
    np.square(scaled, out=scaled)
    scaled += _BASE
    for _ in range(_SQUARINGS):
        np.square(scaled, out=scaled)
    for run, stack in zip(runs, stacks, strict=True):
        np.add.reduce(stack, out=out[run.places].reshape(-1))
    np.log(out, out=out)
    out -= _OFFSET
    peaks /= _SCALE
    out += peaks
