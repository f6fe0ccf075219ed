"""What follows a linear layer. It is done while the layer's sums are at hand, a panel's width at a time."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import torch
from torch import Tensor, nn

from prm_factory.engines.embedded.cpu.arrays import Array, array_of
from prm_factory.engines.embedded.cpu.compiling import at, routine
from prm_factory.engines.embedded.cpu.products import WEIGHT_COLUMNS
from prm_factory.engines.embedded.cpu.vectors import LANES, LOG2_E, exp2, load, store, where_below

_HALF = WEIGHT_COLUMNS // 2
_SHUT = -80  # a lower gate would overflow, and lets as good as nothing through


class Ending(IntEnum):
    WRITE = 0  # the layers' outputs, side by side
    ADD = 1
    GATE = 2  # silu of the first layer's outputs, times the second's


def by_panel(ending: Ending, linears: Sequence[nn.Linear]) -> tuple[Tensor, Array]:
    """Weights and biases, as [panel, column, ...]. A gate's panel has half its columns from each layer."""

    def arranged(parts: list[Tensor]) -> Tensor:
        if ending == Ending.GATE:
            return torch.cat([part.unflatten(0, (-1, _HALF)) for part in parts], 1)
        return torch.unflatten(torch.cat(parts), 0, (-1, WEIGHT_COLUMNS))

    biases = arranged([torch.zeros(part.out_features) if part.bias is None else part.bias for part in linears])
    return arranged([part.weight.detach() for part in linears]), array_of(biases.float())


@routine
def end(ending: int, sums: Any, biases: Any, panel: int, row: Any) -> None:
    """From one row's sums for a panel, into that row of the outputs."""
    bias = at(biases, panel * WEIGHT_COLUMNS)
    if ending == Ending.GATE:
        outputs = at(row, panel * _HALF)
        for left in range(0, _HALF, LANES):
            gate, up = load(sums, left) + load(bias, left), load(sums, _HALF + left) + load(bias, _HALF + left)
            store(outputs, left, gate * up / (1 + exp2(-LOG2_E * where_below(gate, _SHUT, _SHUT, gate), outputs)))
    else:
        outputs = at(row, panel * WEIGHT_COLUMNS)
        for left in range(0, WEIGHT_COLUMNS, LANES):
            result = load(sums, left) + load(bias, left)
            store(outputs, left, result + load(outputs, left) if ending == Ending.ADD else result)
