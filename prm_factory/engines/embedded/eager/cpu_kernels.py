"""Attention's two memory-bound parts as Numba loops. As tensor operations on a CPU, each takes several passes."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba import prange, uint32
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

from prm_factory.engines.embedded.cache import NO_SCORE, PAGE

_NO_SCORE = np.float32(NO_SCORE)
_CACHE_LINE = 64  # bytes
# Of 2**x, highest power first. Within a half of 0 it is as exact as a float32.
_SERIES = tuple(np.float32(math.log(2) ** power / math.factorial(power)) for power in range(6, -1, -1))

_inline: Any = numba.njit(inline="always", fastmath=True)


class Kernels(NamedTuple):
    weigh: Callable[..., None]
    attend_tails: Callable[..., None]


def _compiled(arrays: str) -> Any:
    """Each argument is an array, given as its type and its number of dimensions."""
    parts = (array.split(":") for array in arrays.split())
    types = (numba.types.Array(numba.from_dtype(np.dtype(kind)), int(count), "C") for kind, count in parts)
    return numba.njit(numba.void(*types), parallel=True, fastmath=True, error_model="numpy", nogil=True)


@cache
def kernels_for(size: int, group: int, is_bfloat16: bool) -> Kernels:
    """Compiled for one shape of head, since loops of a known length become vector code. Bfloat16 comes as its bits."""
    widen, narrow, stored = (_widen, _narrow, "u2") if is_bfloat16 else (np.float32, np.float32, "f4")
    width = np.dtype(stored).itemsize

    def product(rows: int, columns: int) -> Any:
        """Adds, for each of a group's heads, a weighted sum of a block's rows. Meanwhile it fetches another."""
        step = math.gcd(rows, 8)
        lines = math.ceil(step * columns * width / _CACHE_LINE)

        def add(weights: Any, first_weight: int, block: Any, sums: Any, first_sum: int, ahead: int) -> None:
            for start in range(0, rows, step):
                for line in range(lines):
                    _prefetch(ahead + (start // step * lines + line) * _CACHE_LINE)
                # Three heads at a time, so that a number is widened once for all of them.
                for one in range(0, group, 3):
                    two, three = min(one + 1, group - 1), min(one + 2, group - 1)
                    for column in range(columns):
                        at = uint32(first_sum + column)  # unsigned, or Numba checks for a negative index
                        first, second, third = sums[one, at], sums[two, at], sums[three, at]
                        for row in range(step):
                            number = widen(block[uint32(start + row), uint32(column)])
                            first += weights[one, uint32(first_weight + start + row)] * number
                            second += weights[two, uint32(first_weight + start + row)] * number
                            third += weights[three, uint32(first_weight + start + row)] * number
                        sums[one, at], sums[two, at], sums[three, at] = first, second, third

        return _inline(add)

    score, blend = product(size, PAGE), product(PAGE, size)

    @_compiled(f"{stored}:3 i8:1 f4:2 f4:2")
    def weigh(scores: Any, lengths: Any, peaks: Any, totals: Any) -> None:
        """Turns [kv head, query, token] scores into weights, in place. A query sees only its length."""
        for job in prange(peaks.size):
            head, query = job // len(lengths), job % len(lengths)
            own, peak, total = scores[head, query], _NO_SCORE, np.float32(0)
            for token in range(lengths[query]):
                peak = _higher(peak, widen(own[token]))
            for token in range(lengths[query]):
                weight = _exp2(widen(own[token]) - peak)
                own[token], total = narrow(weight), total + weight
            own[lengths[query] :] = 0
            peaks[head, query], totals[head, query] = peak, total

    @_compiled(f"{stored}:4 {stored}:3 {stored}:3 {stored}:4 {stored}:4 i8:1 i8:1 i8:1 {stored}:4 f4:3 f4:3 {stored}:4")
    def attend_tails(
        queries: Any,
        new_keys: Any,
        new_values: Any,
        keys: Any,
        values: Any,
        pages: Any,
        first_pages: Any,
        lengths: Any,
        trunk_sums: Any,
        trunk_peaks: Any,
        trunk_totals: Any,
        outputs: Any,
    ) -> None:
        """Queries and the trunks' results are [kv head, row, head of the group]; the rest have the row first."""
        kv_heads, rows = queries.shape[:2]
        for job in prange(rows * kv_heads):
            head, row = job // rows, job % rows
            length, first = lengths[row], first_pages[row]
            count = (length + PAGE - 1) // PAGE
            weights, work = np.zeros((group, count * PAGE), np.float32), np.empty((group, size + 1), np.float32)
            for member in range(group):
                for at in range(size):
                    work[member, at] = widen(queries[head, row, member, at])
            for n in range(count):
                page = pages[first + n]
                if n == count - 1:
                    for at in range(size):
                        keys[page, head, at, (length - 1) % PAGE] = new_keys[row, head, at]
                score(work, 0, keys[page, head], weights, n * PAGE, values[page, head].ctypes.data)
            for member in range(group):
                own, peak = weights[member], trunk_peaks[head, row, member]
                own[length:] = _NO_SCORE
                for token in range(count * PAGE):
                    peak = _higher(peak, own[token])
                scale = _exp2(trunk_peaks[head, row, member] - peak)
                total = trunk_totals[head, row, member] * scale
                for n in range(count):
                    for slot in range(PAGE):
                        weight = _exp2(own[uint32(n * PAGE + slot)] - peak)
                        own[uint32(n * PAGE + slot)], total = weight, total + weight
                for at in range(size):
                    work[member, at] = widen(trunk_sums[head, row, member, at]) * scale
                work[member, size] = total
            for at in range(size):
                values[pages[first + count - 1], head, (length - 1) % PAGE, at] = new_values[row, head, at]
            for n in range(count):
                ahead = keys[pages[(first + count + n) % len(pages)], head]  # the next row's, more or less
                blend(weights, n * PAGE, values[pages[first + n], head], work, 0, ahead.ctypes.data)
            for member in range(group):
                share = np.float32(1) / work[member, size]
                for at in range(size):
                    outputs[row, head, member, at] = narrow(work[member, at] * share)

    return Kernels(weigh, attend_tails)


@_inline
def _widen(bits: Any) -> Any:
    return np.uint32(bits << 16).view(np.float32)


@_inline
def _narrow(number: Any) -> Any:
    return np.uint16(np.uint32(np.float32(number).view(np.uint32) + 0x8000) >> 16)


@_inline
def _exp2(power: Any) -> Any:
    """For a power of 0 or less, and exactly 0 far below. The C library's would be called for one number at a time."""
    power = _higher(power, np.float32(-127))
    whole, series = np.floor(power + np.float32(0.5)), np.float32(0)
    for term in _SERIES:
        series = series * (power - whole) + term
    return series * np.int32((np.int32(whole) + 127) << 23).view(np.float32)


@intrinsic
def _higher(_: Any, first: Any, second: Any) -> Any:
    """A loop with Numba's own `max` does not become vector code."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.FloatType(), [ir.FloatType()] * 2)
        return builder.call(
            get_or_insert_function(builder.module, kind, "llvm.maxnum.f32"), arguments, fastmath=["fast"]
        )

    return numba.float32(numba.float32, numba.float32), emit


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    """Pages lie scattered, so the processor cannot foresee the next."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        word, pointer = ir.IntType(32), ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
        read, into_every_cache, data = word(0), word(3), word(1)
        prefetch = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(prefetch, [builder.inttoptr(arguments[0], pointer), read, into_every_cache, data])

    return numba.void(address), emit
