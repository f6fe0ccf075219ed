"""Pages laid out as trunks of one block each, so that the same kernel code writes and reads both."""

import torch

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape
from prm_factory.engines.embedded.cpu.arrays import empty, stored_as


class BlockShape(Shape):
    def room_for(self, tokens: int) -> int:
        return tokens + -tokens % PAGE

    def new_states(self, tokens: int) -> torch.Tensor:
        """[part, token, key and value], where only a whole block of tokens means anything."""
        return torch.empty(self.layers * self.kv_heads, self.room_for(tokens), 2 * self.head_size, dtype=self.dtype)


class BlockPool(PagePool):
    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        super().__init__(shape, budget_bytes)
        block = 2 * PAGE * shape.head_size
        self.blocks = empty(self.size, shape.layers * shape.kv_heads, block, dtype=stored_as(shape.dtype))

    def _copy(self, source: int, target: int) -> None:
        self.blocks[target] = self.blocks[source]
