"""A transformers decoder layer's weights, arranged so that a token needs few operations."""

from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, rms_norm, silu

from prm_factory.engines.embedded.cache import Shape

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

    def add_to(self, sums: Tensor, inputs: Tensor) -> None:
        if self._weight.is_mkldnn or self._bias is not None:
            sums += self(inputs)
        else:
            sums.addmm_(inputs, self._weight.T)


class Norm:
    def __init__(self, norm: Any) -> None:
        self.weight, self.epsilon = norm.weight.detach(), norm.variance_epsilon

    def __call__(self, inputs: Tensor) -> Tensor:
        return rms_norm(inputs, self.weight.shape, self.weight, self.epsilon)


def head_norms(attention: Any) -> tuple[Norm, Norm] | None:
    return (Norm(attention.q_norm), Norm(attention.k_norm)) if hasattr(attention, "q_norm") else None


class Layer:
    """All but the MLP's first two projections, which the fused path joins and the eager one keeps apart."""

    def __init__(self, layer: Any, shape: Shape) -> None:
        attention = layer.self_attn
        self._index, self._shape = attention.layer_idx, shape
        self._attention_norm, self._mlp_norm = Norm(layer.input_layernorm), Norm(layer.post_attention_layernorm)
        self._head_norms = head_norms(attention)
        self._qkv = Projection(attention.q_proj, attention.k_proj, attention.v_proj)
        self._out, self._down = Projection(attention.o_proj), Projection(layer.mlp.down_proj)


def _onednn_handles(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
