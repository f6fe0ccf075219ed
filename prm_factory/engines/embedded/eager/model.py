"""Prompts and decoding rows go through the layers apart, each with its own kind of attention."""

from collections.abc import Sequence
from random import Random
from typing import Any

import torch
from torch import Tensor

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cache import PAGE, Context, PagePool, Trunk
from prm_factory.engines.embedded.eager.attention import DecodeAttention, PrefillAttention
from prm_factory.engines.embedded.eager.layer import Attend, EagerLayer
from prm_factory.engines.embedded.eager.pool import TransposedPool
from prm_factory.engines.embedded.layers import Norm, Projection
from prm_factory.engines.embedded.model import SharedPrefixModel, take_layers
from prm_factory.engines.embedded.sampler import draw

_PREFILL_CHUNK = 512
_CENTRING_TOKENS = 64
_WORTH_A_TRUNK = 3000  # samples times tokens; measured on a CPU, so probably too low for a GPU


class EagerModel(SharedPrefixModel):
    cheap_rows = 16

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._norm, self._head = Norm(model.model.norm), Projection(model.lm_head)
        self._layers = [EagerLayer(layer, self.shape) for layer in take_layers(model)]
        self._centre_keys(model.config.vocab_size)

    def reserve(self, budget_bytes: int) -> PagePool:
        self._pool = TransposedPool(self.shape, budget_bytes)
        return self._pool

    def fill(self, trunk: Trunk) -> None:
        for start in range(trunk.filled, len(trunk.tokens), _PREFILL_CHUNK):
            trunk.filled = end = min(start + _PREFILL_CHUNK, len(trunk.tokens))
            self._forward(trunk.tokens[start:end], range(start, end), PrefillAttention(trunk.states, start, end))

    def decode(self, tokens: Sequence[int], contexts: Sequence[Context]) -> Tensor:
        for trunk in dict.fromkeys(context.trunk for context in contexts):
            self.fill(trunk)
        positions = [context.shared + context.own - 1 for context in contexts]
        hidden = self._forward(tokens, positions, DecodeAttention(self.shape, self._pool, contexts))
        return self._head(self._norm(hidden))

    def draw(self, logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
        return draw(logits, rows.to(logits.device), uniforms.to(logits.device), sampling)

    def copy_to_pages(self, trunk: Trunk, length: int, samples: int) -> list[int]:
        """Each trunk that is read costs several calls in every layer."""
        if samples * length >= _WORTH_A_TRUNK or length // PAGE >= self._pool.free // 2:
            return []
        self.fill(trunk)
        return self._pool.hold(trunk.states[..., :length, :])

    def _centre_keys(self, vocabulary: int) -> None:
        """Scores are kept in the model's type, and a large bias on the keys would leave 16 bits no room for them.

        Moving all of a head's keys alike moves all of a query's scores alike, which softmax ignores.
        """
        tokens = tuple(Random(0).choices(range(vocabulary), k=_CENTRING_TOKENS))
        self.fill(sample := Trunk(tokens, self.shape.new_states(len(tokens))))
        for layer, states in zip(self._layers, sample.states, strict=True):
            layer.key_centre = states[0].mean(1)

    def _forward(self, tokens: Sequence[int], positions: Sequence[int], attend: Attend) -> Tensor:
        token_ids, position_ids = torch.tensor([tokens, positions], device=self.shape.device)
        hidden: Tensor = self._embed(token_ids)
        cos, sin = (angles[:, None] for angles in self._angles(position_ids, hidden.dtype))
        for layer in self._layers:
            layer(hidden, cos, sin, attend)
        return hidden
