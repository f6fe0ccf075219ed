"""The root-mean-square norm."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import prange

from prm_factory.engines.embedded.cpu.arrays import Array, array_of
from prm_factory.engines.embedded.cpu.compiling import at, kernel, routine
from prm_factory.engines.embedded.cpu.vectors import LANES, load, spread, store, total
from prm_factory.engines.embedded.layers import Norm


def normaliser(norm: Norm) -> Callable[[Array, Array], None]:
    return partial(_normalise_rows, array_of(norm.weight), norm.epsilon)


@kernel
def _normalise_rows(weights: Any, epsilon: float, inputs: Any, outputs: Any) -> None:
    rows, size = inputs.shape
    for row in prange(rows):
        source, target = at(inputs, np.intp(row) * size), at(outputs, np.intp(row) * outputs.shape[1])
        normalise(at(weights, 0), epsilon, size, source, target)


@routine
def normalise(weights: Any, epsilon: float, size: int, inputs: Any, outputs: Any) -> None:
    scale = 1 / np.sqrt(mean_square(inputs, size) + epsilon)
    for index in range(0, size, LANES):
        store(outputs, index, load(inputs, index) * scale * load(weights, index))


@routine
def mean_square(numbers: Any, size: int) -> Any:
    squares = spread(0)
    for index in range(0, size, LANES):
        squares += load(numbers, index) * load(numbers, index)
    return total(squares) / size
