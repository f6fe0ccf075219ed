"""Pages laid out as trunks of one block each, so that the same kernel code writes and reads both."""

import torch

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape
from prm_factory.engines.embedded.cpu.arrays import array_of, empty


class BlockShape(Shape):
    def room_for(self, tokens: int) -> int:
        return tokens + -tokens % PAGE

    def new_states(self, tokens: int) -> torch.Tensor:
        """[part, token, key and value], where only a whole block of tokens means anything."""
        return torch.empty(self.layers * self.kv_heads, self.room_for(tokens), 2 * self.head_size, dtype=self.dtype)


class BlockPool(PagePool):
    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        super().__init__(shape, budget_bytes)
        parts, stored = shape.layers * shape.kv_heads, array_of(torch.empty(0, dtype=shape.dtype)).dtype
        self.blocks = empty(self.size, parts, 2 * PAGE * shape.head_size, dtype=stored)

    def _copy(self, source: int, target: int) -> None:
        self.blocks[target] = self.blocks[source]
