"""A transformers decoder layer's weights, arranged so that a token needs few operations."""

from collections.abc import Callable
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, rms_norm, silu

# (layer, queries, keys, values) -> outputs. All are [token, head, head size], and the queries are not yet scaled.
Attend = Callable[[int, Tensor, Tensor, Tensor], Tensor]

_TYPICAL_ROWS = 256


class Projection:
    """Linear layers that read the same input, as one. On a CPU it is pre-packed for oneDNN."""

    def __init__(self, *linears: nn.Linear) -> None:
        self._weight = torch.cat([part.weight for part in linears]) if linears[1:] else linears[0].weight.detach()
        self._bias = None if linears[0].bias is None else torch.cat([part.bias for part in linears])
        if self._weight.is_cpu and _onednn_handles(self._weight.dtype):
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, _TYPICAL_ROWS)

    def __call__(self, inputs: Tensor, activate: bool = False) -> Tensor:
        if not self._weight.is_mkldnn:
            outputs = linear(inputs, self._weight, self._bias)
            return silu(outputs, inplace=True) if activate else outputs
        fused = torch.ops.mkldnn._linear_pointwise.default
        return cast(Tensor, fused(inputs, self._weight, self._bias, "swish" if activate else "none", [], ""))


class Norm:
    def __init__(self, norm: Any) -> None:
        self._weight, self._epsilon = norm.weight.detach(), norm.variance_epsilon

    def __call__(self, inputs: Tensor) -> Tensor:
        if not inputs.is_cpu:
            return rms_norm(inputs, self._weight.shape, self._weight, self._epsilon)
        # The CPU's `rms_norm` makes a new tensor for each of its parts.
        wide = inputs.to(torch.float32, copy=True)
        mean_square = torch.linalg.vector_norm(wide, dim=-1, keepdim=True).square_().div_(len(self._weight))
        return wide.mul_(mean_square.add_(self._epsilon).rsqrt_()).to(inputs.dtype).mul_(self._weight)


class Layer:
    def __init__(self, layer: Any, heads: int, kv_heads: int) -> None:
        attention, mlp = layer.self_attn, layer.mlp
        self._index, self._heads, self._kv_heads = attention.layer_idx, heads, kv_heads
        self.key_centre: Tensor | float = 0.0
        self._attention_norm, self._mlp_norm = Norm(layer.input_layernorm), Norm(layer.post_attention_layernorm)
        self._head_norms = (Norm(attention.q_norm), Norm(attention.k_norm)) if hasattr(attention, "q_norm") else None
        self._qkv = Projection(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out, self._gate, self._up, self._down = map(
            Projection, (attention.o_proj, mlp.gate_proj, mlp.up_proj, mlp.down_proj)
        )

    def __call__(self, hidden: Tensor, cos: Tensor, signed_sin: Tensor, attend: Attend) -> None:
        """Updates `hidden` in place."""
        size, sizes = cos.shape[-1], [self._heads, self._kv_heads]
        states = self._qkv(self._attention_norm(hidden)).view(len(hidden), -1, size)
        rotating, values = states.split([sum(sizes), self._kv_heads], 1)
        if self._head_norms:
            parts = zip(self._head_norms, rotating.split(sizes, 1), strict=True)
            rotating = torch.cat([norm(part) for norm, part in parts], 1)
        queries, keys = rotating.roll(size // 2, -1).mul_(signed_sin).addcmul_(rotating, cos).split(sizes, 1)
        hidden += self._out(attend(self._index, queries, keys.sub_(self.key_centre), values).reshape(len(hidden), -1))
        normed = self._mlp_norm(hidden)
        hidden += self._down(self._gate(normed, activate=True).mul_(self._up(normed)))


def _onednn_handles(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
