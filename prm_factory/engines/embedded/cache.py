"""Where keys and values live: shared trunks for prompts, pages for sampled tails."""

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
    def group(self) -> int:
        """How many heads share their keys and values."""
        return self.heads // self.kv_heads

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
        self._readers = [0] * self.size

    @property
    def free(self) -> int:
        return len(self._free)

    def take(self) -> int:
        page = self._claim()
        # Unused slots are masked, but a NaN left in one would survive the mask.
        self.keys[:, page].zero_()
        self.values[:, page].zero_()
        return page

    def hold(self, states: Tensor) -> list[int]:
        """Pages with a stretch of a trunk in them, and room for one more token."""
        *whole, rest = states.tensor_split(list(range(PAGE, states.shape[3] + 1, PAGE)), 3)
        pages = [*(self._claim() for _ in whole), self.take()]
        for page, part in zip(pages, (*whole, rest), strict=True):
            self.keys[:, page, ..., : part.shape[3]] = part[:, 0].mT
            self.values[:, page, :, : part.shape[3]] = part[:, 1]
        return pages

    def fork(self, pages: list[int]) -> list[int]:
        """Only a row's last page is ever written, so the others are shared."""
        *full, last = pages
        for page in full:
            self._readers[page] += 1
        copy = self._claim()
        self.keys[:, copy], self.values[:, copy] = self.keys[:, last], self.values[:, last]
        return [*full, copy]

    def release(self, pages: list[int]) -> None:
        for page in pages:
            self._readers[page] -= 1
            if not self._readers[page]:
                self._free.append(page)

    def _claim(self) -> int:
        self._readers[page := self._free.pop()] = 1
        return page
