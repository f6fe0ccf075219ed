"""A transformers model whose attention reads trunks and pages."""

from collections.abc import Sequence
from random import Random
from typing import Any

import torch
from torch import Tensor

from prm_factory.engines.base import Tokens
from prm_factory.engines.embedded.attention import Context, DecodeAttention, PrefillAttention
from prm_factory.engines.embedded.bag_attention import BagAttention
from prm_factory.engines.embedded.cache import PagePool, Shape, Trunk
from prm_factory.engines.embedded.layers import Attend, Layer, Norm, Projection

_ARCHITECTURES = {"llama", "mistral", "qwen2", "qwen3"}
_PREFILL_CHUNK = 512
_CENTRING_TOKENS = 64


def can_share_prefixes(config: Any) -> bool:
    """Every layer must see the whole past, and a position's rotation must not depend on the sequence's length."""
    return (
        config.model_type in _ARCHITECTURES
        and config.hidden_act == "silu"
        and getattr(config, "sliding_window", None) is None
        and config.rope_parameters["rope_type"] not in ("dynamic", "longrope")
    )


def _decode_attention(shape: Shape) -> type[DecodeAttention]:
    if shape.device.type != "cpu" or shape.dtype == torch.float16:
        return BagAttention
    from prm_factory.engines.embedded.cpu_attention import CpuAttention

    CpuAttention.compile(shape)
    return CpuAttention


class SharedPrefixModel:
    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        """Takes `model`'s layers out of it one by one, so that the weights are never held twice."""
        config = model.config
        self.shape = Shape(
            config.num_hidden_layers,
            config.num_attention_heads,
            config.num_key_value_heads,
            model.model.layers[0].self_attn.head_dim,
            model.dtype,
            model.device,
        )
        self._attention = _decode_attention(self.shape)
        body = model.model
        self._embed, self._rotary = body.embed_tokens, body.rotary_emb
        self._layers = [
            Layer(body.layers.pop(0), self.shape.heads, self.shape.kv_heads) for _ in range(len(body.layers))
        ]
        self._norm, self._head = Norm(body.norm), Projection(model.lm_head)
        self._centre_keys(config.vocab_size)

    def prefill(self, tokens: Tokens, donor: Trunk | None = None, reused: int = 0) -> Trunk:
        """A trunk for `tokens`, the first `reused` of which are copied from `donor`."""
        shape = self.shape
        size = (shape.layers, 2, shape.kv_heads, len(tokens), shape.head_size)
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
        hidden = self._forward(tokens, positions, self._attention(self.shape, pool, contexts))
        return self._head(self._norm(hidden))

    def _centre_keys(self, vocabulary: int) -> None:
        """Scores are kept in the model's type, and a large bias on the keys would leave 16 bits no room for them.

        Moving all of a head's keys alike moves all of a query's scores alike, which softmax ignores.
        """
        sample = self.prefill(tuple(Random(0).choices(range(vocabulary), k=_CENTRING_TOKENS)))
        for layer, states in zip(self._layers, sample.states, strict=True):
            layer.key_centre = states[0].mean(1)

    def _forward(self, tokens: Sequence[int], positions: Sequence[int], attend: Attend) -> Tensor:
        token_ids, position_ids = torch.tensor([tokens, positions], device=self.shape.device)
        hidden: Tensor = self._embed(token_ids)
        cos, sin = (angles[0, :, None] for angles in self._rotary(hidden, position_ids[None]))
        sin[..., : self.shape.head_size // 2] *= -1  # the sign that goes with swapping a head's halves
        for layer in self._layers:
            layer(hidden, cos, sin, attend)
        return hidden
