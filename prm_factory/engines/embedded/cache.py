"""Where keys and values live: shared trunks for prompts, private pages for sampled tails."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from prm_factory.engines.base import Tokens

PAGE = 32  # tokens


class Shape(NamedTuple):
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    dtype: torch.dtype
    device: torch.device

    @property
    def token_bytes(self) -> int:
        return 2 * self.layers * self.kv_heads * self.head_size * self.dtype.itemsize


@dataclass(eq=False)
class Trunk:
    """One copy of a prompt. It serves every prefix of itself, so all the steps of a solution share it."""

    tokens: Tokens
    states: Tensor  # [layer, keys or values, kv head, token, head size]

    def overlap(self, tokens: Tokens) -> int:
        """How many leading tokens are the same."""
        shorter = min(len(self.tokens), len(tokens))
        return next((index for index in range(shorter) if self.tokens[index] != tokens[index]), shorter)


class PagePool:
    """Fixed-size pages, so that tails of any lengths share one allocation.

    Keys are transposed, so that a page's scores are a weighted sum of its rows.
    """

    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        self.size = max(1, budget_bytes // (PAGE * shape.token_bytes))
        pages = (shape.layers, self.size, shape.kv_heads)
        self.keys = torch.empty(*pages, shape.head_size, PAGE, dtype=shape.dtype, device=shape.device)
        self.values = torch.empty(*pages, PAGE, shape.head_size, dtype=shape.dtype, device=shape.device)
        # A stack: pages that were never needed are never touched, and so take no memory on a CPU.
        self._free = list(reversed(range(self.size)))

    @property
    def free(self) -> int:
        return len(self._free)

    def take(self) -> int:
        page = self._free.pop()
        # Unused slots are masked, but a NaN left in one would survive the mask.
        self.keys[:, page].zero_()
        self.values[:, page].zero_()
        return page

    def copy(self, source: int) -> int:
        page = self._free.pop()
        self.keys[:, page] = self.keys[:, source]
        self.values[:, page] = self.values[:, source]
        return page

    def release(self, pages: list[int]) -> None:
        self._free += pages
