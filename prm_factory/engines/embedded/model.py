"""A transformers model whose attention reads trunks and pages."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cache import Context, PagePool, Shape, Trunk
from prm_factory.engines.embedded.sampler import checked
from prm_factory.engines.options import BATCH_SIZE

_ARCHITECTURES = {"llama", "mistral", "qwen2", "qwen3"}


def can_share_prefixes(config: Any) -> bool:
    """Every layer must see the whole past, and a position's rotation must not depend on the sequence's length."""
    return (
        config.model_type in _ARCHITECTURES
        and config.hidden_act == "silu"
        and getattr(config, "sliding_window", None) is None
        and config.rope_parameters["rope_type"] not in ("dynamic", "longrope")
    )


def take_layers(model: Any) -> Iterator[Any]:
    """Out of `model` one by one, so that the weights are never held twice."""
    while model.model.layers:
        yield model.model.layers.pop(0)


class SharedPrefixModel(ABC):
    batch_size = BATCH_SIZE  # unless the user chooses
    cheap_rows: int  # a pass with fewer takes hardly less time
    two_batches_from = math.inf  # rows; worth it where the device works while Python prepares the other batch

    def __init__(self, model: Any) -> None:
        config, body = model.config, model.model
        heads = config.num_attention_heads, config.num_key_value_heads, body.layers[0].self_attn.head_dim
        self.shape = Shape(config.num_hidden_layers, *heads, model.dtype, model.device)
        self._embed, self._rotary = body.embed_tokens, body.rotary_emb

    @abstractmethod
    def reserve(self, budget_bytes: int) -> PagePool:
        """Makes the pool that this model's rows will use. Call it once, first."""

    @abstractmethod
    def fill(self, trunk: Trunk) -> None:
        """Writes the states that the trunk lacks."""

    @abstractmethod
    def decode(self, tokens: Sequence[int], contexts: Sequence[Context]) -> Tensor:
        """Feeds one token to each row, and returns the rows' next logits, which the next call may overwrite.

        Rows of one trunk should be adjacent.
        """

    @abstractmethod
    def draw(self, logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
        """As `sampler.draw`, with ascending `rows`. They and `uniforms` are on the CPU."""

    def copy_to_pages(self, trunk: Trunk, length: int, samples: int) -> list[int]:
        """Pages that hold the trunk's first tokens, if so few samples are better off reading those. Else none."""
        return []

    def fetch(self, tokens: Tensor) -> Callable[[], list[int]]:
        """A call that waits for the tokens."""
        return lambda: checked(tokens.tolist())

    def _angles(self, positions: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        """Cosines and sines, by row. The sines have the sign that goes with swapping a head's halves."""
        cos, sin = self._rotary(positions.new_empty(0, dtype=dtype), positions[None])
        sin[..., : self.shape.head_size // 2] *= -1
        return cos[0], sin[0]
