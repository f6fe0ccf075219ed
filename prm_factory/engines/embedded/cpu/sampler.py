"""`sampler.draw` as a kernel that reads a row's logits while they are in the cache, and never sorts."""

from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor
from torch.nn.functional import pad

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cpu.arrays import array_of
from prm_factory.engines.embedded.cpu.compiling import at, kernel, routine
from prm_factory.engines.embedded.cpu.vectors import (
    LANES,
    LOG2_E,
    exp2,
    highest,
    load,
    spread,
    store,
    total,
    where_below,
)
from prm_factory.engines.embedded.sampler import likeliest

_BLOCK = 128
_ABOVE_ONE = int(np.float32(2).view(np.int32))


def draw(logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
    if sampling.temperature == 0:
        return likeliest(logits)[rows]
    if short := -logits.shape[1] % _BLOCK:
        logits = pad(logits, (0, short), value=-torch.inf)
    firsts, tokens = np.searchsorted(rows.numpy(), np.arange(len(logits) + 1)), np.empty(len(rows), np.int64)
    scale = min(LOG2_E / sampling.temperature, float(np.finfo(np.float32).max))
    _draw(array_of(logits), firsts, uniforms.numpy(), scale, sampling.top_k, float(sampling.top_p), tokens)
    return torch.from_numpy(tokens)


@kernel
def _draw(logits: Any, firsts: Any, uniforms: Any, scale: float, top_k: int, top_p: float, tokens: Any) -> None:
    for row in prange(len(logits)):
        _draw_row(logits, np.intp(row), firsts, uniforms, np.float32(scale), top_k, top_p, tokens)


@routine
def _draw_row(
    logits: Any, row: int, firsts: Any, uniforms: Any, scale: float, top_k: int, top_p: float, tokens: Any
) -> None:
    size = logits.shape[1]
    own, blocks = at(logits, row * size), size // _BLOCK
    work = np.empty(size + blocks, np.float32)
    weights, sums = at(work, 0), work[size:]  # the slice keeps the memory alive, which a pointer does not
    peak = highest(own, size)
    for token in range(0, size, LANES):
        store(weights, token, exp2((load(own, token) - peak) * scale, weights))
    if 0 < top_k < size:
        _keep(weights, size, float(top_k), True)
    if top_p < 1:
        _keep(weights, size, top_p * _above(weights, size, np.float32(0), False), False)
    for block in range(blocks):
        sums[block] = _above(at(weights, block * _BLOCK), _BLOCK, np.float32(0), False)
    for number in range(firsts[row], firsts[row + 1]):
        block, rest = _invert(at(sums, 0), blocks, uniforms[number])
        tokens[number] = block if block < 0 else block * _BLOCK + _invert(at(weights, block * _BLOCK), _BLOCK, rest)[0]


@routine
def _above(weights: Any, size: int, floor: float, by_count: bool) -> Any:
    """The sum, or the number, of the weights that are not below the floor."""
    sums = spread(0)
    for token in range(0, size, LANES):
        some = load(weights, token)
        sums += where_below(some, floor, 0, spread(1) if by_count else some)
    return total(sums)


@routine
def _keep(weights: Any, size: int, wanted: float, by_count: bool) -> None:
    """Zeroes all below the highest floor that leaves what is wanted. Weights are in the order of their bits."""
    low, high = 0, _ABOVE_ONE
    while high - low > 1:
        middle = (low + high) // 2
        enough = _above(weights, size, np.int32(middle).view(np.float32), by_count) >= wanted
        low, high = (middle, high) if enough else (low, middle)
    floor = np.int32(low).view(np.float32)
    for token in range(0, size, LANES):
        store(weights, token, where_below(load(weights, token), floor, 0, load(weights, token)))


@routine
def _invert(weights: Any, size: int, uniform: float) -> tuple[int, float]:
    """The bin that the uniform falls in, and how far into it. The bin is -1 if a weight is not a number."""
    whole = 0.0
    for index in range(size):
        whole += weights[index]
    rest = min(uniform, 1 - 1e-12) * whole
    for index in range(size):
        if rest < weights[index]:
            return index, rest / weights[index]
        rest -= weights[index]
    return -1, 0.0
