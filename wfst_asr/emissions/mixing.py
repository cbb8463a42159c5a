"""Scoring mixtures whose components are linear in expanded features, sixteen frames at a time.

The product and the log-sum-exp are fused, so component scores never leave the first-level cache,
and a frame's scores do not depend on which frames come with it. Both are written as LLVM vector
operations, which compile to whatever the processor has; numba alone would not keep them in
registers.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wfst_asr.core.arrays import Floats, Indices, frozen, offsets_of
from wfst_asr.core.jit import kernel

_LANES, _ROWS = 16, 6  # twelve running sums of eight floats, as in BLAS kernels for AVX2
_BLOCK_FRAMES = 256
_CACHED_TERMS = 40_000  # floats that stay in the second-level cache from one tile to the next
_EXP2 = 0.01353417, 0.05201146, 0.24144275, 0.69300383, 1.00000259  # on [0, 1), error 4e-6


class _Lanes:
    """Emits arithmetic on vectors that hold one float for each of _LANES frames."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.builder = builder
        self.floats, self.ints = (
            ir.VectorType(t, _LANES) for t in (ir.FloatType(), ir.IntType(32))
        )
        self.args = [
            context.make_array(kind)(context, builder, arg).data if kind != types.intp else arg
            for kind, arg in zip(signature.args, args, strict=True)
        ]

    def row(self, data: Any, index: Any) -> Any:
        return self.builder.gep(self.builder.bitcast(data, self.floats.as_pointer()), [index])

    def load(self, data: Any, index: Any) -> Any:
        return self.builder.load(self.row(data, index), align=4)

    def spread(self, value: Any) -> Any:
        first = self.builder.insert_element(self.floats(None), value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, self.ints(None))

    def call(self, name: str, *values: Any) -> Any:
        kind = ir.FunctionType(self.floats, [self.floats] * len(values))
        known = cgutils.get_or_insert_function(
            self.builder.module, kind, f"llvm.{name}.v{_LANES}f32"
        )
        return self.builder.call(known, values)

    def larger(self, first: Any, second: Any) -> Any:
        return self.builder.select(self.builder.fcmp_ordered(">", first, second), first, second)

    def polynomial(self, x: Any, coefficients: tuple[float, ...]) -> Any:
        value = self.floats(coefficients[0])
        for coefficient in coefficients[1:]:
            value = self.call("fmuladd", value, x, self.floats(coefficient))
        return value

    def exp(self, x: Any) -> Any:
        """For x <= 0: a polynomial of the fraction, with the whole part added to its exponent."""
        b = self.builder
        x = self.larger(b.fmul(x, self.floats(1 / math.log(2))), self.floats(-100.0))
        whole = self.call("floor", x)
        curve = b.bitcast(self.polynomial(b.fsub(x, whole), _EXP2), self.ints)
        return b.bitcast(
            b.add(curve, b.shl(b.fptosi(whole, self.ints), self.ints(23))), self.floats
        )

    def log(self, x: Any) -> Any:
        """For x >= 1: the exponent, and the series of 2 artanh for the mantissa."""
        b, one = self.builder, self.floats(1.0)
        whole = b.sub(b.lshr(b.bitcast(x, self.ints), self.ints(23)), self.ints(127))
        rest = b.bitcast(b.sub(b.bitcast(x, self.ints), b.shl(whole, self.ints(23))), self.floats)
        z = b.fdiv(b.fsub(rest, one), b.fadd(rest, one))
        series = b.fmul(z, self.polynomial(b.fmul(z, z), (2 / 9, 2 / 7, 2 / 5, 2 / 3, 2.0)))
        return self.call("fmuladd", b.sitofp(whole, self.floats), self.floats(math.log(2)), series)


@intrinsic
def _multiply(_: Any, terms: Any, first: Any, last: Any, width: Any, tiles: Any, at: Any,
              scores: Any, to: Any) -> Any:  # fmt: skip
    """scores[to + r] = terms[min(first + r, last)] @ tiles[at : at + width], for r < _ROWS."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = _Lanes(context, builder, signature, args)
        terms, first, last, width, tiles, at, scores, to = v.args
        rows = [builder.add(first, first.type(r)) for r in range(_ROWS)]
        rows = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in rows]
        rows = [builder.gep(terms, [builder.mul(row, width)]) for row in rows]
        sums = [cgutils.alloca_once_value(builder, v.floats(None)) for _ in rows]
        with cgutils.for_range(builder, width) as loop:
            x = v.load(tiles, builder.add(at, loop.index))
            for row, total in zip(rows, sums, strict=True):
                term = v.spread(builder.load(builder.gep(row, [loop.index])))
                builder.store(v.call("fmuladd", term, x, builder.load(total)), total)
        for r, total in enumerate(sums):
            builder.store(builder.load(total), v.row(scores, builder.add(to, to.type(r))), align=4)

    index = types.intp
    return types.void(terms, index, index, index, tiles, index, scores, index), emit


@intrinsic
def _add_logs(_: Any, scores: Any, first: Any, end: Any) -> Any:
    """scores[first] = log(exp(scores[first:end]).sum(axis=0))."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        v = _Lanes(context, builder, signature, args)
        scores, first, end = v.args
        peak = cgutils.alloca_once_value(builder, v.load(scores, first))
        total = cgutils.alloca_once_value(builder, v.floats(None))
        with cgutils.for_range(builder, end, first) as loop:
            builder.store(v.larger(v.load(scores, loop.index), builder.load(peak)), peak)
        with cgutils.for_range(builder, end, first) as loop:
            share = v.exp(builder.fsub(v.load(scores, loop.index), builder.load(peak)))
            builder.store(builder.fadd(builder.load(total), share), total)
        result = builder.fadd(builder.load(peak), v.log(builder.load(total)))
        builder.store(result, v.row(scores, first), align=4)

    return types.void(scores, types.intp, types.intp), emit


@kernel
def _score(terms: Floats, bounds: Indices, tiles: Floats, scores: Floats, loglikes: Floats) -> None:
    u, width, first = np.uint64, terms.shape[1], 0
    while first < len(bounds) - 1:
        end, top = first + 1, bounds[first]
        while end < len(bounds) - 1 and (bounds[end + 1] - top) * width <= _CACHED_TERMS:
            end += 1
        for tile in range(len(tiles)):
            row, frame = top, tile * _LANES
            for mixture in range(first, end):
                while row < bounds[mixture + 1]:
                    _multiply(
                        terms, row, len(terms) - 1, width, tiles, tile * width, scores, row - top
                    )
                    row += _ROWS
                own = bounds[mixture] - top
                _add_logs(scores, own, bounds[mixture + 1] - top)
                for lane in range(min(_LANES, len(loglikes) - frame)):
                    loglikes[u(frame + lane), u(mixture)] = scores[u(own), u(lane)]
        first = end


def _aligned_zeros(*shape: int) -> Floats:
    """Return an array whose rows of _LANES floats are each one cache line."""
    spare = np.zeros(math.prod(shape) + _LANES, np.float32)
    return spare[-spare.ctypes.data % 64 // 4 :][: math.prod(shape)].reshape(shape)


def mixture_scorer(
    terms: Floats, sizes: Indices, expand: Callable[[Floats], Floats]
) -> Callable[[Floats], Floats]:
    """Return a scorer for mixtures whose components are linear in expanded features.

    Args:
        terms: (G, E) one row for each weighted component, mixture after mixture.
        sizes: (K,) components in each mixture, at least 1.
        expand: Maps (T, D) features to (T, E), so that a row's product is a log-likelihood.
    """
    terms, bounds = frozen(terms, np.float32), frozen(offsets_of(sizes), np.int64)
    width = terms.shape[1]
    if bounds[-1] != len(terms) or sizes.min(initial=1) < 1:
        raise ValueError("the mixtures' sizes must be positive and add up to the rows of terms")
    room = _ROWS + max(_CACHED_TERMS // width, int(sizes.max(initial=1)))

    def score(features: Floats) -> Floats:
        loglikes = np.empty((len(features), len(sizes)), np.float32)
        scores = _aligned_zeros(room, _LANES)
        for begin in range(0, len(features), _BLOCK_FRAMES):
            block = expand(features[begin : begin + _BLOCK_FRAMES])
            whole, rest = divmod(len(block), _LANES)
            tiles = _aligned_zeros(whole + (rest > 0), width, _LANES)
            by_frame = tiles.transpose(0, 2, 1)
            by_frame[:whole] = block[: whole * _LANES].reshape(whole, _LANES, width)
            by_frame[whole:, :rest] = block[whole * _LANES :]
            _score(terms, bounds, tiles, scores, loglikes[begin : begin + _BLOCK_FRAMES])
        return loglikes

    return score
