"""`sampler.draw` as kernels. They make no copy of the logits, and top-k and top-p need no sort."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cache import NO_SCORE
from prm_factory.engines.embedded.sampler import likeliest

_BLOCK, _NO_SCORE = tl.constexpr(2048), tl.constexpr(NO_SCORE)
_TELLING_BITS = {torch.bfloat16: 16, torch.float16: 20, torch.float32: 32}  # of the same number as a float32


def draw(logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
    """Pass the tokens through `checked`."""
    if sampling.temperature == 0:
        return likeliest(logits)[rows]
    count, width = logits.shape
    scale, blocks = math.log2(math.e) / sampling.temperature, triton.cdiv(width, _BLOCK.value)
    floors = logits.new_full((count,), -math.inf, dtype=torch.float32)
    peaks, totals = floors.new_empty(count, blocks), floors.new_empty(count, blocks)
    common = logits, floors, peaks, totals, scale, width, blocks, triton.next_power_of_2(blocks)
    if 0 < sampling.top_k < width:
        _raise_floors[count,](*common, float(sampling.top_k), False, _TELLING_BITS[logits.dtype], num_warps=8)
    if sampling.top_p < 1:
        _weigh_blocks[count, blocks](*common)
        _raise_floors[count,](*common, sampling.top_p, True, _TELLING_BITS[logits.dtype], num_warps=8)
    _weigh_blocks[count, blocks](*common)
    _pick[len(rows),](*common, rows, uniforms, tokens := torch.empty_like(rows))
    return tokens


@triton.jit
def _weigh_blocks(
    logits: tl.tensor,
    floors: tl.tensor,
    peaks: tl.tensor,
    totals: tl.tensor,
    scale: tl.tensor,
    width: tl.constexpr,
    blocks: tl.constexpr,
    padded_blocks: tl.constexpr,
) -> None:
    """Each block's top logit, and its total weight against that."""
    row, block = tl.program_id(0), tl.program_id(1)
    kept = _kept(logits, floors, row, block, width)
    peak = tl.maximum(tl.max(kept), _NO_SCORE)
    tl.store(peaks + row * blocks + block, peak)
    tl.store(totals + row * blocks + block, tl.sum(tl.exp2((kept - peak) * scale)))


@triton.jit
def _raise_floors(
    logits: tl.tensor,
    floors: tl.tensor,
    peaks: tl.tensor,
    totals: tl.tensor,
    scale: tl.tensor,
    width: tl.constexpr,
    blocks: tl.constexpr,
    padded_blocks: tl.constexpr,
    enough: tl.tensor,
    by_weight: tl.constexpr,
    bits: tl.constexpr,
) -> None:
    """To the highest logit that keeps `enough` tokens, or that share of the weight. Each pass finds two of its bits."""
    row = tl.program_id(0)
    if by_weight:
        block_weights, peak = _block_weights(peaks, totals, row, scale, blocks, padded_blocks)
        enough *= tl.sum(block_weights)
    rank = tl.zeros((), tl.int64)
    for shift in range(30, 30 - bits, -2):
        tried = rank + (tl.arange(0, 4).to(tl.int64) << shift)
        lowest, amounts = _ranked_float(tried)[:, None], tl.zeros((4, _BLOCK), tl.float32)
        for block in range(blocks):
            kept = _kept(logits, floors, row, block, width)[None, :]
            amounts += tl.where(kept < lowest, 0.0, tl.exp2((kept - peak) * scale) if by_weight else 1.0)
        rank = tl.max(tl.where(tl.sum(amounts, 1) >= enough, tried, rank))
    tl.store(floors + row, tl.maximum(_ranked_float(rank), tl.load(floors + row)))


@triton.jit
def _pick(
    logits: tl.tensor,
    floors: tl.tensor,
    peaks: tl.tensor,
    totals: tl.tensor,
    scale: tl.tensor,
    width: tl.constexpr,
    blocks: tl.constexpr,
    padded_blocks: tl.constexpr,
    rows: tl.tensor,
    uniforms: tl.tensor,
    tokens: tl.tensor,
) -> None:
    row = tl.load(rows + tl.program_id(0))
    block_weights, _ = _block_weights(peaks, totals, row, scale, blocks, padded_blocks)
    block, remainder = _invert(block_weights, tl.load(uniforms + tl.program_id(0)))
    kept = _kept(logits, floors, row, block, width)
    offset, _remainder = _invert(tl.exp2((kept - tl.max(kept)) * scale), remainder)
    tl.store(tokens + tl.program_id(0), tl.where((block < blocks) & (offset < _BLOCK), block * _BLOCK + offset, -1))


@triton.jit
def _kept(logits: tl.tensor, floors: tl.tensor, row: tl.tensor, block: tl.tensor, width: tl.constexpr) -> tl.tensor:
    """A block of logits, with minus infinity for those that are filtered out."""
    columns = block * _BLOCK + tl.arange(0, _BLOCK)
    found = tl.load(logits + row.to(tl.int64) * width + columns, columns < width, -float("inf")).to(tl.float32)
    return tl.where(found < tl.load(floors + row), -float("inf"), found)


@triton.jit
def _block_weights(
    peaks: tl.tensor, totals: tl.tensor, row: tl.tensor, scale: tl.tensor, blocks: tl.constexpr, padded: tl.constexpr
) -> tuple[tl.tensor, tl.tensor]:
    """Against the row's top logit, which is also returned."""
    places = tl.arange(0, padded)
    own = tl.load(peaks + row * blocks + places, places < blocks, _NO_SCORE)
    peak = tl.max(own)
    return tl.load(totals + row * blocks + places, places < blocks, 0) * tl.exp2((own - peak) * scale), peak


@triton.jit
def _invert(weights: tl.tensor, uniform: tl.tensor) -> tuple[tl.tensor, tl.tensor]:
    """The bin that the uniform falls in, and how far into it. The bin is past the last if a weight is not a number."""
    weights, places = weights.to(tl.float64), tl.arange(0, weights.shape[0])
    edges, total = tl.cumsum(weights, 0), tl.sum(weights)
    target = tl.minimum(uniform * total, total - total * 1e-12)
    place = tl.min(tl.where((edges > target) & (weights > 0), places, weights.shape[0]))
    edge, weight = tl.sum(tl.where(places == place, edges, 0.0)), tl.sum(tl.where(places == place, weights, 0.0))
    return place, 1 - (edge - target) / weight


@triton.jit
def _ranked_float(rank: tl.tensor) -> tl.tensor:
    """The float32 that is `rank`th in ascending order. The lowest ranks, which are no numbers, give minus infinity."""
    signed = (tl.maximum(rank, 0x7FFFFF) - 0x40000000 * 2).to(tl.int32)
    return tl.where(signed < 0, signed ^ 0x7FFFFFFF, signed).to(tl.float32, bitcast=True)
