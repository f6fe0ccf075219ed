"""Pages whose keys are transposed, so that a page's scores are a weighted sum of its rows."""

import torch
from torch import Tensor

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape


class TransposedPool(PagePool):
    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        super().__init__(shape, budget_bytes)
        pages = (shape.layers, self.size, shape.kv_heads)
        self.keys = torch.empty(*pages, shape.head_size, PAGE, dtype=shape.dtype, device=shape.device)
        self.values = torch.empty(*pages, PAGE, shape.head_size, dtype=shape.dtype, device=shape.device)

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

    def _copy(self, source: int, target: int) -> None:
        self.keys[:, target], self.values[:, target] = self.keys[:, source], self.values[:, source]
