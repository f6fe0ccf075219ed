"""The memory for `blocks`. A part's blocks lie together, since attention reads one part at a time."""

import torch

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape
from prm_factory.engines.embedded.cpu.arrays import empty, stored_as, tensor_of


class BlockShape(Shape):
    def room_for(self, tokens: int) -> int:
        return tokens + -tokens % PAGE

    def new_states(self, tokens: int) -> torch.Tensor:
        """[part, token, key and value], where only a whole block of tokens means anything."""
        parts, room = self.layers * self.kv_heads, self.room_for(tokens)
        return tensor_of(empty(parts, room, 2 * self.head_size, dtype=stored_as(self.dtype)))


class BlockPool(PagePool):
    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        super().__init__(shape, budget_bytes)
        block = 2 * PAGE * shape.head_size
        self.blocks = empty(shape.layers * shape.kv_heads, self.size, block, dtype=stored_as(shape.dtype))

    def _copy(self, source: int, target: int) -> None:
        blocks = tensor_of(self.blocks)  # torch copies on every core
        blocks[:, target] = blocks[:, source]
