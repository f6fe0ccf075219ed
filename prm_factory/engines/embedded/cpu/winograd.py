"""Linear layers in float32 with a quarter fewer multiplications, for processors whose adders would stand idle.

Of every four levels of depth, the first two take one multiplication, by Winograd's identity (1968):

    x0 w0 + x1 w1 = (x0 + w1)(x1 + w0) - x0 x1 - w0 w1

The last two terms, the excess, are summed once for each row and each column. Both sides are first scaled to a mean
square of 1, since the sums would round the smaller side away. Then the error is about that of a plain product.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import torch
from llvmlite import ir
from numba import get_num_threads, prange, types
from numba.extending import intrinsic
from torch import nn

from prm_factory.engines.embedded.cpu.arrays import Array, array_of, empty
from prm_factory.engines.embedded.cpu.compiling import address, at, kernel, routine, scratch
from prm_factory.engines.embedded.cpu.endings import Ending, by_panel, end
from prm_factory.engines.embedded.cpu.norm import mean_square
from prm_factory.engines.embedded.cpu.products import IS_AVX2, PROCESSOR, WEIGHT_COLUMNS
from prm_factory.engines.embedded.cpu.sharing import claim, shares
from prm_factory.engines.embedded.cpu.vectors import CACHE_LINE, LANES, load, store

_ROWS = 4  # in a tile, which is LANES columns wide
_STEP = 4  # levels in one turn of the loop
_BLOCK = 192  # levels; so many of a strip of LANES columns stay in the first-level cache while the tiles pass over them
_MOST_TILES = 128  # in a job
_JOBS_PER_THREAD = 16  # at least, where the rows allow, so that no thread waits long for the last
_TINY = 1e-30  # keeps a row of zeros from being divided by zero
_LEVEL_BYTES, _REGISTER_BYTES = 4 * LANES, 32


class _Side(NamedTuple):
    """Pointers for `width` rows of inputs, or columns of weights."""

    # Scaled. Inputs are [block, tile, step, row, level], and weights [panel, block, strip, level, column]
    numbers: Any
    scales: Any
    excess: Any
    width: int
    depth: int


def is_fastest_for(linear: nn.Linear) -> bool:
    """Zen 3 has two adders beside its two multipliers. Where additions take a multiplier's turn, this is slower."""
    fits = linear.weight.dtype == torch.float32 and linear.in_features % LANES == 0
    return fits and IS_AVX2 and PROCESSOR == "znver3"


def by_winograd(ending: Ending, *linears: nn.Linear) -> Callable[[Array, Array], None]:
    columns, biases = by_panel(ending, linears)
    scales = (torch.linalg.vector_norm(columns, dim=-1) ** 2 / columns.shape[-1] + _TINY).sqrt()
    strips = columns.div_(scales[..., None]).view(len(columns), -1, LANES, columns.shape[-1])
    numbers = empty(len(columns), columns[0].numel(), dtype=np.float32)
    torch.cat([block.mT.flatten(1) for block in strips.split(_BLOCK, -1)], 1, out=torch.from_numpy(numbers))
    excess = (columns[..., 0::_STEP] * columns[..., 1::_STEP]).sum(-1)
    terms = array_of(torch.stack([scales, excess]).flatten(1))
    return partial(_project, numbers, terms, biases, int(ending), get_num_threads())


@kernel
def _project(weights: Any, terms: Any, biases: Any, ending: int, threads: int, inputs: Any, outputs: Any) -> None:
    tiles, depth, panels = -(-len(inputs) // _ROWS), weights.shape[1] // WEIGHT_COLUMNS, len(weights)
    packed, row_terms = np.empty(tiles * _ROWS * depth, np.float32), np.empty((2, tiles * _ROWS), np.float32)
    for tile in prange(tiles):
        _pack(inputs, _side(packed, row_terms), np.intp(tile))
    groups = min(tiles, max(-(-tiles // _MOST_TILES), -(-_JOBS_PER_THREAD * threads // panels)))
    runs = shares(panels * groups, threads)
    for thread in prange(threads):
        rows, columns = _side(packed, row_terms), _side(weights, terms)
        _run_jobs(rows, columns, biases, ending, outputs, groups, runs, np.intp(thread))


@routine
def _side(numbers: Any, terms: Any) -> _Side:
    width = terms.shape[1]
    return _Side(at(numbers, 0), at(terms, 0), at(terms, width), width, numbers.size // width)


@routine
def _pack(inputs: Any, rows: _Side, tile: int) -> None:
    """The last row is repeated to fill its tile."""
    for row in range(tile * _ROWS, (tile + 1) * _ROWS):
        source = at(inputs, min(row, len(inputs) - 1) * inputs.shape[1])
        rows.scales[row] = np.sqrt(mean_square(source, rows.depth) + _TINY)
        factor, excess = np.float32(1) / rows.scales[row], np.float32(0)
        for start in range(0, rows.depth, _BLOCK):
            size = min(_BLOCK, rows.depth - start)
            target = at(_tile_numbers(rows, tile, start, size), row % _ROWS * _STEP)
            for first in range(0, size, _STEP):
                step = at(target, first * _ROWS)
                for level in range(_STEP):
                    step[level] = source[start + first + level] * factor
                excess += step[0] * step[1]
        rows.excess[row] = excess


@routine
def _tile_numbers(rows: _Side, tile: int, start: int, size: int) -> Any:
    return at(rows.numbers, start * rows.width + tile * size * _ROWS)


@routine
def _run_jobs(
    rows: _Side, columns: _Side, biases: Any, ending: int, outputs: Any, groups: int, runs: Any, thread: int
) -> None:
    """A job is a panel and a group of tiles."""
    tiles, sums = rows.width // _ROWS, scratch(_MOST_TILES * _ROWS * WEIGHT_COLUMNS, np.float32)
    job = claim(at(runs, 0), len(runs), thread)
    while job >= 0:
        panel, group = divmod(job, groups)
        first, last = group * tiles // groups, (group + 1) * tiles // groups
        _multiply(sums, rows, first, last - first, columns, panel * WEIGHT_COLUMNS)
        job = claim(at(runs, 0), len(runs), thread)
        for row in range(first * _ROWS, min(last * _ROWS, len(outputs))):
            own = at(sums, (row - first * _ROWS) * WEIGHT_COLUMNS)
            for left in range(0, WEIGHT_COLUMNS, LANES):
                scales = load(columns.scales, panel * WEIGHT_COLUMNS + left) * rows.scales[row]
                store(own, left, load(own, left) * scales)
            end(ending, own, biases, panel, at(outputs, row * outputs.shape[1]))


@routine
def _multiply(sums: Any, rows: _Side, first: int, count: int, columns: _Side, column: int) -> None:
    """`count` tiles times the panel that starts at `column`. Each tile fetches a part of the next block."""
    for row in range(count * _ROWS):
        for left in range(0, WEIGHT_COLUMNS, LANES):
            excess = load(columns.excess, column + left) + rows.excess[first * _ROWS + row]
            store(sums, row * WEIGHT_COLUMNS + left, 0 - excess)
    block, pace = at(columns.numbers, column * rows.depth), min(CACHE_LINE, -(-_STEP * _LEVEL_BYTES // count))
    for start in range(0, rows.depth, _BLOCK):
        size = min(_BLOCK, rows.depth - start)
        for left in range(0, WEIGHT_COLUMNS, LANES):
            following = at(block, size * LANES)
            for nth in range(count):
                tile, ahead = _tile_numbers(rows, first + nth, start, size), nth * pace * size // _STEP
                own = at(sums, nth * _ROWS * WEIGHT_COLUMNS + left)
                _add_block(own, tile, block, size, address(following) + ahead, pace)
            block = following


@intrinsic
def _add_block(_: Any, sums: Any, tile: Any, block: Any, depth: Any, ahead: Any, pace: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        operands = [*values[1:], values[0]]
        kinds = [operand.type for operand in operands]
        spoiled = ",".join(f"~{{{name}}}" for name in ("memory", "flags", *(f"ymm{n}" for n in range(16))))
        kind = ir.FunctionType(ir.LiteralStructType(kinds[:4]), kinds)
        builder.asm(kind, _assembly(), f"=&r,=&r,=&r,=&r,0,1,2,3,r,r,{spoiled}", operands, side_effect=True)

    return types.void(sums, tile, block, types.intp, types.intp, types.intp), emit


def _assembly() -> str:
    """The loop needs all 16 registers: eight sums, four of weights, two of inputs and two spare."""
    tile, block, depth, ahead, pace, sums = "$0", "$1", "$2", "$3", "$8", "$9"
    registers = [f"%ymm{n}" for n in range(16)]
    cells = dict(zip(product(range(_ROWS), range(2)), registers, strict=False))  # by row and half of the strip
    spare, inputs, weights = registers[8:10], registers[10:12], [registers[12:14], registers[14:]]
    stored = {cell: f"{4 * WEIGHT_COLUMNS * row + _REGISTER_BYTES * n}({sums})" for (row, n), cell in cells.items()}

    def read_weights(level: int) -> list[str]:
        start = level * _LEVEL_BYTES
        return [f"vmovaps {start + _REGISTER_BYTES * half}({block}), {weights[level % 2][half]}" for half in range(2)]

    def read_input(row: int, level: int) -> str:
        return f"vbroadcastss {4 * (row * _STEP + level)}({tile}), {inputs[level % 2]}"

    turn = read_weights(0) + read_weights(1)
    for row in range(_ROWS):
        turn += read_input(row, 0), read_input(row, 1)
        for half, factors in enumerate((spare, inputs)):
            turn += (f"vaddps {inputs[n]}, {weights[1 - n][half]}, {factors[n]}" for n in range(2))
            turn.append(f"vfmadd231ps {factors[0]}, {factors[1]}, {cells[row, half]}")
    for level in range(2, _STEP):
        turn += read_weights(level)
        for row in range(_ROWS):
            turn.append(read_input(row, level))
            turn += (f"vfmadd231ps {inputs[level % 2]}, {weights[level % 2][n]}, {cells[row, n]}" for n in range(2))
    return "\n".join(
        [
            *(f"vmovups {place}, {cell}" for cell, place in stored.items()),
            ".p2align 6",
            "2:",
            *turn,
            f"prefetcht0 ({ahead})",
            f"add {pace}, {ahead}",
            f"add $${4 * _ROWS * _STEP}, {tile}",
            f"add $${_STEP * _LEVEL_BYTES}, {block}",
            f"sub $${_STEP}, {depth}",
            "jg 2b",
            *(f"vmovups {cell}, {place}" for cell, place in stored.items()),
        ]
    )
