"""Attention in three kernels. Each program serves one kv head, whose heads pose as more queries.

Triton's blocks have sides that are powers of two, so `padded_size` and `height` round a head and its queries up.
"""

import math

import triton
import triton.language as tl

from prm_factory.engines.embedded.cache import NO_SCORE, PAGE
from prm_factory.engines.embedded.table import Column

_PAGE, _NO_SCORE, _LOG2_E, _COLUMNS = map(tl.constexpr, (PAGE, NO_SCORE, math.log2(math.e), len(Column)))
_, _TRUNK, _TRUNK_LENGTH, _SHARED, _OWN, _PAGES, _TILE_START, _TILE_ROWS, _TILES = map(tl.constexpr, map(int, Column))

_kernel = triton.jit(do_not_specialize=["layer"])


@_kernel
def rotate_and_store(
    table: tl.tensor,
    layer: tl.tensor,
    pool: tl.tensor,
    pool_tokens: tl.tensor,
    states: tl.tensor,
    cos: tl.tensor,
    signed_sin: tl.tensor,
    query_norm: tl.tensor,
    key_norm: tl.tensor,
    epsilon: tl.tensor,
    queries: tl.tensor,
    kv_heads: tl.constexpr,
    group: tl.constexpr,
    size: tl.constexpr,
    padded_size: tl.constexpr,
    height: tl.constexpr,
) -> None:
    """A row of `states` has its queries, then its keys, then its values."""
    row, head = tl.program_id(0), tl.program_id(1)
    line, members, dims = table + row * _COLUMNS, tl.arange(0, height)[:, None], tl.arange(0, padded_size)[None, :]
    states += row * kv_heads * (group + 2) * size
    cos = tl.load(cos + row * size + dims, dims < size)
    signed_sin = tl.load(signed_sin + row * size + dims, dims < size)
    starts, wanted = (head * group + members) * size, (members < group) & (dims < size)
    query = _rotated(states + starts, dims, wanted, cos, signed_sin, query_norm, epsilon, size)
    tl.store(queries + row * kv_heads * group * size + starts + dims, query, wanted)

    states += (kv_heads * group + head) * size
    key = _rotated(states, dims, dims < size, cos, signed_sin, key_norm, epsilon, size)
    value = tl.load(states + kv_heads * size + dims, dims < size)
    own = tl.load(line + _OWN)
    if own > 0:
        slot = _slots(line, own - 1, own)
        keys, values = _head_states(pool, pool_tokens, layer, kv_heads, size)
    else:
        slot = tl.load(line + _SHARED) - 1
        keys, values = _trunk_states(line, pool, layer, kv_heads, size)
    if slot >= 0:
        tl.store(keys + slot * size + dims, key, dims < size)
        tl.store(values + slot * size + dims, value, dims < size)


@_kernel
def attend_trunks(
    table: tl.tensor,
    layer: tl.tensor,
    queries: tl.tensor,
    outputs: tl.tensor,
    log_totals: tl.tensor,
    kv_heads: tl.constexpr,
    group: tl.constexpr,
    size: tl.constexpr,
    padded_size: tl.constexpr,
    height: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """A tile's rows read their trunk once, each as far as it shares it."""
    places, dims = tl.arange(0, height), tl.arange(0, padded_size)[None, :]
    for tile in range(tl.program_id(0), tl.load(table + _TILES).to(tl.int32), tl.num_programs(0)):
        first = tl.load(table + tile * _COLUMNS + _TILE_START).to(tl.int32)
        rows, real = first + places // group, places // group < tl.load(table + tile * _COLUMNS + _TILE_ROWS)
        heads = (rows * kv_heads + tl.program_id(1)) * group + places % group
        lengths = tl.load(table + rows * _COLUMNS + _SHARED, real, 0).to(tl.int32)
        keys, values = _trunk_states(table + first * _COLUMNS, queries, layer, kv_heads, size)
        at, wanted = heads[:, None] * size + dims, real[:, None] & (dims < size)
        query, longest = tl.load(queries + at, wanted, 0), tl.max(lengths)
        sums = tl.zeros((height, padded_size), tl.float32)
        peaks, totals = tl.full((height,), _NO_SCORE, tl.float32), tl.zeros((height,), tl.float32)
        for start in range(0, longest, block):
            tokens = start + tl.arange(0, block)
            visible = tokens[None, :] < lengths[:, None]
            sums, peaks, totals = _absorb(
                query, keys, values, tokens, tokens < longest, visible, sums, peaks, totals, size
            )
        totals = tl.maximum(totals, 1.0)  # it is less only where nothing was seen
        tl.store(outputs + at, sums / totals[:, None], wanted)
        tl.store(log_totals + heads, peaks + tl.log2(totals), real)


@_kernel
def attend_tails(
    table: tl.tensor,
    layer: tl.tensor,
    pool: tl.tensor,
    pool_tokens: tl.tensor,
    queries: tl.tensor,
    outputs: tl.tensor,
    log_totals: tl.tensor,
    kv_heads: tl.constexpr,
    group: tl.constexpr,
    size: tl.constexpr,
    padded_size: tl.constexpr,
    height: tl.constexpr,
    block: tl.constexpr,
) -> None:
    """Goes on through a row's pages. The trunk's result counts as one token, whose score is its log total."""
    line = table + tl.program_id(0) * _COLUMNS
    own = tl.load(line + _OWN).to(tl.int32)
    if own > 0:
        members, dims = tl.arange(0, height), tl.arange(0, padded_size)[None, :]
        heads = (tl.program_id(0) * kv_heads + tl.program_id(1)) * group + members
        at, wanted = heads[:, None] * size + dims, (members < group)[:, None] & (dims < size)
        keys, values = _head_states(pool, pool_tokens, layer, kv_heads, size)
        query, sums = tl.load(queries + at, wanted, 0), tl.load(outputs + at, wanted, 0).to(tl.float32)
        peaks, totals = tl.load(log_totals + heads, members < group, 0), tl.full((height,), 1, tl.float32)
        for start in range(0, own, block):
            tokens = start + tl.arange(0, block)
            slots, written = _slots(line, tokens, own), tokens < own
            sums, peaks, totals = _absorb(
                query, keys, values, slots, written, written[None, :], sums, peaks, totals, size
            )
        tl.store(outputs + at, sums / totals[:, None], wanted)


@triton.jit
def _absorb(
    query: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    slots: tl.tensor,
    written: tl.tensor,
    visible: tl.tensor,
    sums: tl.tensor,
    peaks: tl.tensor,
    totals: tl.tensor,
    size: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Adds a block of tokens to a running softmax, whose sums and totals are weighed against its peaks."""
    dims = tl.arange(0, query.shape[1])[None, :]
    at, wanted = slots[:, None] * size + dims, written[:, None] & (dims < size)
    key, value = tl.load(keys + at, wanted, 0), tl.load(values + at, wanted, 0)
    scores = tl.dot(query, tl.trans(key), input_precision="ieee") * (_LOG2_E / size**0.5)
    scores = tl.where(visible, scores, -float("inf"))
    higher = tl.maximum(peaks, tl.max(scores, 1))
    weights, scales = tl.exp2(scores - higher[:, None]), tl.exp2(peaks - higher)
    sums = tl.dot(weights.to(value.dtype), value, sums * scales[:, None], input_precision="ieee")
    return sums, higher, totals * scales + tl.sum(weights, 1)


@triton.jit
def _rotated(
    starts: tl.tensor,
    dims: tl.tensor,
    wanted: tl.tensor,
    cos: tl.tensor,
    signed_sin: tl.tensor,
    norm: tl.tensor,
    epsilon: tl.tensor,
    size: tl.constexpr,
) -> tl.tensor:
    partners = (dims + size // 2) % size
    heads, swapped = (
        tl.load(starts + dims, wanted, 0).to(tl.float32),
        tl.load(starts + partners, wanted, 0).to(tl.float32),
    )
    if norm is not None:
        scales = tl.rsqrt(tl.sum(heads * heads, 1, keep_dims=True) / size + epsilon)
        heads *= scales * tl.load(norm + dims, dims < size)
        swapped *= scales * tl.load(norm + partners)
    return heads * cos + swapped * signed_sin


@triton.jit
def _slots(line: tl.tensor, tokens: tl.tensor, own: tl.tensor) -> tl.tensor:
    """Where in the pool some of a row's own tokens are."""
    pages = tl.load(line + _PAGES).to(tl.pointer_type(tl.int32))
    return tl.load(pages + tokens // _PAGE, tokens < own, 0).to(tl.int64) * _PAGE + tokens % _PAGE


@triton.jit
def _trunk_states(
    line: tl.tensor, like: tl.tensor, layer: tl.tensor, kv_heads: tl.constexpr, size: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    states = tl.multiple_of(tl.load(line + _TRUNK).to(like.dtype), 16)  # known to be aligned, it is read in vectors
    return _head_states(states, tl.load(line + _TRUNK_LENGTH), layer, kv_heads, size)


@triton.jit
def _head_states(
    states: tl.tensor, tokens: tl.tensor, layer: tl.tensor, kv_heads: tl.constexpr, size: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Where this program's keys and its values begin."""
    stride = tokens.to(tl.int64) * size
    keys = states + (2 * layer * kv_heads + tl.program_id(1)) * stride
    return keys, keys + kv_heads * stride
