"""A decoder layer as four matrix products, with one kernel or few between them."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from prm_factory.engines.embedded.cache import Shape
from prm_factory.engines.embedded.fused.attention import Attention
from prm_factory.engines.embedded.layers import Layer, Projection

_BLOCK = 1024


class FusedLayer(Layer):
    def __init__(self, layer: Any, shape: Shape) -> None:
        super().__init__(layer, shape)
        self._gate_and_up = Projection(layer.mlp.gate_proj, layer.mlp.up_proj)

    def __call__(self, hidden: Tensor, cos: Tensor, signed_sin: Tensor, attention: Attention) -> None:
        """Updates `hidden` in place."""
        states = self._qkv(self._attention_norm(hidden))
        queries = attention.store(self._index, states, cos, signed_sin, self._head_norms)
        self._out.add_to(hidden, attention.attend(self._index, queries))
        both = self._gate_and_up(self._mlp_norm(hidden))
        gated = both.new_empty(len(both), both.shape[1] // 2)
        _gate[len(gated), triton.cdiv(gated.shape[1], _BLOCK)](both, gated, gated.shape[1], _BLOCK)
        self._down.add_to(hidden, gated)


@triton.jit
def _gate(both: tl.tensor, gated: tl.tensor, width: tl.constexpr, block: tl.constexpr) -> None:
    row, columns = tl.program_id(0), tl.program_id(1) * block + tl.arange(0, block)
    gate = tl.load(both + 2 * row * width + columns, columns < width).to(tl.float32)
    up = tl.load(both + (2 * row + 1) * width + columns, columns < width).to(tl.float32)
    tl.store(gated + row * width + columns, gate * tl.sigmoid(gate) * up, columns < width)
