"""Linear layers. They are most of the work."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import nn

from prm_factory.engines.embedded.cpu.arrays import Array, empty, tensor_of
from prm_factory.engines.embedded.cpu.compiling import address, at, kernel, routine, scratch
from prm_factory.engines.embedded.cpu.endings import Ending, by_panel, end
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
from prm_factory.engines.embedded.cpu.winograd import by_winograd, is_fastest_for
from prm_factory.engines.embedded.layers import Projection

Project = Callable[[Array, Array], None]  # inputs, outputs; the rows of either may have spare columns

_LEVEL_BYTES = 4 * WEIGHT_COLUMNS
_multiply = multiplier(WEIGHT_COLUMNS)


def projection(ending: Ending, *linears: nn.Linear) -> Project:
    first = linears[0]
    fits = (
        first.in_features % (2 * DEPTH_STEP) == 0 and sum(part.out_features for part in linears) % WEIGHT_COLUMNS == 0
    )
    if fits and is_fastest_for(first):
        return by_winograd(ending, *linears)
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
    columns, biases = by_panel(ending, linears)
    words = columns.view(torch.int32).mT
    torch.from_numpy(panels := empty(*words.shape, dtype=np.int32)).copy_(words)
    return partial(_project, panels, biases, int(ending), get_num_threads())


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
        for row in range(count):
            end(ending, at(sums, row * WEIGHT_COLUMNS), biases, panel, at(outputs, (top + row) * outputs.shape[1]))
