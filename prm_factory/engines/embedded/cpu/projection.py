"""Linear layers. They are most of the work, and whatever follows one is done while its sums are at hand."""

from collections.abc import Callable
from enum import IntEnum
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import nn

from prm_factory.engines.embedded.cpu.arrays import Array, array_of, empty, tensor_of
from prm_factory.engines.embedded.cpu.compiling import address, at, kernel, routine, scratch
from prm_factory.engines.embedded.cpu.products import (
    DEPTH_STEP,
    MOST_ROWS,
    PANEL_FIELDS,
    WEIGHT_COLUMNS,
    beats_onednn,
    describe,
    multiplier,
)
from prm_factory.engines.embedded.cpu.sharing import claim, shares
from prm_factory.engines.embedded.cpu.vectors import LANES, LOG2_E, exp2, load, store, where_below
from prm_factory.engines.embedded.layers import Projection

Project = Callable[[Array, Array], None]  # inputs, outputs; the rows of either may have spare columns

_HALF = WEIGHT_COLUMNS // 2
_LEVEL_BYTES = 4 * WEIGHT_COLUMNS
_SHUT = -80  # a lower gate would overflow, and lets as good as nothing through
_multiply = multiplier(WEIGHT_COLUMNS)


class Ending(IntEnum):
    WRITE = 0  # the layers' outputs, side by side
    ADD = 1
    GATE = 2  # silu of the first layer's outputs, times the second's


def projection(ending: Ending, *linears: nn.Linear) -> Project:
    first = linears[0]
    fits = (
        first.in_features % (2 * DEPTH_STEP) == 0 and sum(part.out_features for part in linears) % WEIGHT_COLUMNS == 0
    )
    is_faster = beats_onednn(paired=first.weight.dtype == torch.bfloat16)
    return (_by_panels if fits and is_faster else _by_onednn)(ending, *linears)


def _by_onednn(ending: Ending, *linears: nn.Linear) -> Project:
    first, *others = map(Projection, linears) if ending == Ending.GATE else [Projection(*linears)]
    depth = linears[0].in_features
    width = linears[0].out_features if ending == Ending.GATE else sum(part.out_features for part in linears)

    def project(inputs: Array, outputs: Array) -> None:
        source, target = tensor_of(inputs)[:, :depth], tensor_of(outputs)[:, :width]
        if ending == Ending.GATE:
            torch.mul(first(source, activate=True), others[0](source), out=target)
        elif ending == Ending.ADD:
            first.add_to(target, source)
        else:
            target.copy_(first(source))

    return project


def _by_panels(ending: Ending, *linears: nn.Linear) -> Project:
    def arranged(parts: list[torch.Tensor]) -> torch.Tensor:
        """[panel, column, ...]. A gate's panel has half its columns from each layer."""
        if ending == Ending.GATE:
            return torch.cat([part.unflatten(0, (-1, _HALF)) for part in parts], 1)
        return torch.unflatten(torch.cat(parts), 0, (-1, WEIGHT_COLUMNS))

    words = arranged([part.weight.detach() for part in linears]).view(torch.int32).mT
    torch.from_numpy(panels := empty(*words.shape, dtype=np.int32)).copy_(words)
    biases = arranged([torch.zeros(part.out_features) if part.bias is None else part.bias for part in linears])
    return partial(_project, panels, array_of(biases.float()), int(ending), get_num_threads())


@kernel
def _project(panels: Any, biases: Any, ending: int, threads: int, inputs: Any, outputs: Any) -> None:
    runs = shares(len(panels) * -(-len(inputs) // MOST_ROWS), threads)
    for thread in prange(threads):
        _run_jobs(panels, biases, ending, inputs, outputs, runs, np.intp(thread))


@routine
def _run_jobs(panels: Any, biases: Any, ending: int, inputs: Any, outputs: Any, runs: Any, thread: int) -> None:
    """A job is a panel and a tile of rows. The panel stays in the cache, and each tile fetches a part of the next."""
    (rows, width), depth = inputs.shape, panels.shape[1]
    tiles = -(-rows // MOST_ROWS)
    (height, taller), pace = divmod(rows, tiles), -(-_LEVEL_BYTES // tiles)
    sums, places = scratch(MOST_ROWS * WEIGHT_COLUMNS, np.float32), scratch(PANEL_FIELDS, np.intp)
    job = claim(at(runs, 0), len(runs), thread)
    while job >= 0:
        panel, tile = divmod(job, tiles)
        top, count = tile * height + min(tile, taller), height + (tile < taller)
        words = at(panels, panel * depth * WEIGHT_COLUMNS)
        describe(places, 0, words, depth, address(words) + depth * (_LEVEL_BYTES + tile * pace), pace)
        _multiply(sums, WEIGHT_COLUMNS, at(inputs, top * width), width, count, places, 1)
        job = claim(at(runs, 0), len(runs), thread)  # after the writes below, it would wait for them
        bias, column = at(biases, panel * WEIGHT_COLUMNS), panel * (_HALF if ending == Ending.GATE else WEIGHT_COLUMNS)
        for row in range(count):
            _end(ending, at(sums, row * WEIGHT_COLUMNS), bias, at(outputs, (top + row) * outputs.shape[1] + column))


@routine
def _end(ending: int, sums: Any, bias: Any, outputs: Any) -> None:
    if ending == Ending.GATE:
        for left in range(0, _HALF, LANES):
            gate, up = load(sums, left) + load(bias, left), load(sums, _HALF + left) + load(bias, _HALF + left)
            store(outputs, left, gate * up / (1 + exp2(-LOG2_E * where_below(gate, _SHUT, _SHUT, gate), outputs)))
    else:
        for left in range(0, WEIGHT_COLUMNS, LANES):
            result = load(sums, left) + load(bias, left)
            store(outputs, left, result + load(outputs, left) if ending == Ending.ADD else result)
