"""A decoder layer in few tensor operations."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from prm_factory.engines.embedded.cache import Shape
from prm_factory.engines.embedded.layers import Layer, Projection

# (layer, queries, keys, values) -> outputs. All are [token, head, head size], and the queries are not yet scaled.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]


class EagerLayer(Layer):
    def __init__(self, layer: Any, shape: Shape) -> None:
        super().__init__(layer, shape)
        self.key_centre: Tensor | float = 0.0
        self._gate, self._up = Projection(layer.mlp.gate_proj), Projection(layer.mlp.up_proj)

    def __call__(self, hidden: Tensor, cos: Tensor, signed_sin: Tensor, attend: Attend) -> None:
        """Updates `hidden` in place."""
        size, sizes = self._shape.head_size, [self._shape.heads, self._shape.kv_heads]
        states = self._qkv(self._attention_norm(hidden)).view(len(hidden), -1, size)
        rotating, values = states.split([sum(sizes), self._shape.kv_heads], 1)
        if self._head_norms:
            parts = zip(self._head_norms, rotating.split(sizes, 1), strict=True)
            rotating = torch.cat([norm(part) for norm, part in parts], 1)
        queries, keys = rotating.roll(size // 2, -1).mul_(signed_sin).addcmul_(rotating, cos).split(sizes, 1)
        attended = attend(self._index, queries, keys.sub_(self.key_centre), values)
        self._out.add_to(hidden, attended.reshape(len(hidden), -1))
        normed = self._mlp_norm(hidden)
        self._down.add_to(hidden, self._gate(normed, activate=True).mul_(self._up(normed)))
