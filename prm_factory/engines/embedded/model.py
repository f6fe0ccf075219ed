"""A transformers model whose attention reads trunks and pages."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from transformers import AttentionInterface

from prm_factory.engines.base import Tokens
from prm_factory.engines.embedded.attention import Context, DecodeAttention, PrefillAttention
from prm_factory.engines.embedded.cache import PagePool, Shape, Trunk
from prm_factory.engines.embedded.packing import pack

_ARCHITECTURES = {"llama", "mistral", "qwen2", "qwen3"}
_PREFILL_CHUNK = 512
_ATTENTION_NAME = "prm_factory_shared_prefix"


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, _: Any, *, scaling: float, attend: Any, **__: Any
) -> tuple[Tensor, None]:
    return attend(module.layer_idx, query, key, value, scaling), None


AttentionInterface.register(_ATTENTION_NAME, _attention)


def can_share_prefixes(config: Any) -> bool:
    """Every layer must see the whole past, and a position's rotation must not depend on the sequence's length."""
    return (
        config.model_type in _ARCHITECTURES
        and getattr(config, "sliding_window", None) is None
        and config.rope_parameters["rope_type"] not in ("dynamic", "longrope")
    )


class SharedPrefixModel:
    def __init__(self, model: Any) -> None:
        """Takes `model` over: its attention and linear layers are replaced."""
        config = model.config
        self.shape = Shape(
            config.num_hidden_layers,
            config.num_attention_heads,
            config.num_key_value_heads,
            model.model.layers[0].self_attn.head_dim,
            model.dtype,
            model.device,
        )
        model.set_attn_implementation(_ATTENTION_NAME)
        pack(model)
        self._model = model

    def prefill(self, tokens: Tokens, donor: Trunk | None = None, reused: int = 0) -> Trunk:
        """A trunk for `tokens`, the first `reused` of which are copied from `donor`."""
        shape = self.shape
        size = (shape.layers, 2, 1, shape.kv_heads, len(tokens), shape.head_size)
        states = torch.empty(size, dtype=shape.dtype, device=shape.device)
        if donor:
            states[..., :reused, :] = donor.states[..., :reused, :]
        for start in range(reused, len(tokens), _PREFILL_CHUNK):
            end = min(start + _PREFILL_CHUNK, len(tokens))
            self._forward(tokens[start:end], range(start, end), PrefillAttention(states, start, end))
        return Trunk(tokens, states)

    def decode(self, tokens: Sequence[int], contexts: Sequence[Context], pool: PagePool) -> Tensor:
        """Feed one token to each row, and return the rows' next logits."""
        positions = [context.shared + context.own - 1 for context in contexts]
        hidden = self._forward(tokens, positions, DecodeAttention(self.shape, pool, contexts))
        logits: Tensor = self._model.lm_head(hidden[0])
        return logits

    def _forward(self, tokens: Sequence[int], positions: Sequence[int], attend: Callable[..., Tensor]) -> Any:
        input_ids, position_ids = torch.tensor([[tokens], [positions]], device=self.shape.device)
        output = self._model.model(input_ids=input_ids, position_ids=position_ids, use_cache=False, attend=attend)
        return output.last_hidden_state
