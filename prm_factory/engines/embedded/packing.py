"""Swap a CPU model's linear layers for oneDNN's pre-packed ones, which skip a reorder on every call."""

from typing import Any

import torch
from torch import Tensor, nn

_TYPICAL_ROWS = 256


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(linear.weight.detach(), _TYPICAL_ROWS)
        self._bias = None if linear.bias is None else linear.bias.detach()

    def forward(self, inputs: Tensor, activation: str = "none") -> Any:
        return torch.ops.mkldnn._linear_pointwise(inputs, self._weight, self._bias, activation, [], "")


class PackedMlp(nn.Module):
    """A gated SiLU block, with the activation fused into its product."""

    def __init__(self, mlp: Any) -> None:
        super().__init__()
        self._gate, self._up, self._down = map(PackedLinear, (mlp.gate_proj, mlp.up_proj, mlp.down_proj))

    def forward(self, inputs: Tensor) -> Any:
        return self._down(self._gate(inputs, "swish").mul_(self._up(inputs)))


def pack(model: Any) -> None:
    if model.device.type != "cpu" or not _onednn_handles(model.dtype):
        return
    for layer in model.model.layers:
        if model.config.hidden_act == "silu":
            layer.mlp = PackedMlp(layer.mlp)
    for module in list(model.modules()):
        for name, child in module.named_children():
            if type(child) is nn.Linear:
                setattr(module, name, PackedLinear(child))


def _onednn_handles(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
