"""Where keys and values live: shared trunks for prompts, pages for sampled tails."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor

from prm_factory.engines.base import Tokens

PAGE = 32  # tokens
NO_SCORE = -1e30  # finite, so that a query with nothing to see gets no weight where -inf would give it NaN


class Shape(NamedTuple):
    layers: int
    heads: int
    kv_heads: int
    head_size: int
    dtype: torch.dtype
    device: torch.device

    @property
    def group(self) -> int:
        """How many heads share their keys and values."""
        return self.heads // self.kv_heads

    @property
    def token_bytes(self) -> int:
        return 2 * self.layers * self.kv_heads * self.head_size * self.dtype.itemsize

    def room_for(self, tokens: int) -> int:
        """How many tokens' states a trunk has, or copies, to hold so many."""
        return tokens

    def new_states(self, tokens: int) -> Tensor:
        """[layer, keys or values, kv head, token, head size], not yet written."""
        return torch.empty(self.layers, 2, self.kv_heads, tokens, self.head_size, dtype=self.dtype, device=self.device)


@dataclass(eq=False, slots=True)
class Trunk:
    """One copy of a prompt. It serves every prefix of itself, so all the steps of a solution share it."""

    tokens: Tokens
    states: Tensor
    filled: int = 0  # leading tokens whose states are written; the model writes the rest when they are first read
    number: int = field(default_factory=count().__next__)

    def overlap(self, tokens: Tokens) -> int:
        """How many leading tokens are the same."""
        shorter = min(len(self.tokens), len(tokens))
        if self.tokens[:shorter] == tokens[:shorter]:
            return shorter
        return next(index for index in range(shorter) if self.tokens[index] != tokens[index])


@dataclass(eq=False, slots=True)
class Context:
    """What one decoding row attends to."""

    trunk: Trunk
    shared: int  # leading tokens of the trunk
    pages: list[int]
    own: int  # tokens in the pages, counting the one being decoded


class PagePool(ABC):
    """Fixed-size pages, so that tails of any lengths share one allocation."""

    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        self.size = max(1, budget_bytes // (PAGE * shape.token_bytes))
        # A stack: pages that were never needed are never touched, and so take no memory on a CPU.
        self._free = list(reversed(range(self.size)))
        self._readers = [0] * self.size

    @property
    def free(self) -> int:
        return len(self._free)

    def take(self) -> int:
        return self._claim()

    def fork(self, pages: list[int]) -> list[int]:
        """Only a row's last page is ever written, so the others are shared."""
        *full, last = pages
        for page in full:
            self._readers[page] += 1
        self._copy(last, copy := self._claim())
        return [*full, copy]

    def release(self, pages: list[int]) -> None:
        for page in pages:
            self._readers[page] -= 1
            if not self._readers[page]:
                self._free.append(page)

    @abstractmethod
    def _copy(self, source: int, target: int) -> None: ...

    def _claim(self) -> int:
        self._readers[page := self._free.pop()] = 1
        return page
