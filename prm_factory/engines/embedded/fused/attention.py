"""Launches the attention kernels for one model, table and pool."""

import torch
import triton
from torch import Tensor

from prm_factory.engines.embedded.cache import PAGE, Shape
from prm_factory.engines.embedded.fused import attention_kernels as kernels
from prm_factory.engines.embedded.fused.pool import FlatPool
from prm_factory.engines.embedded.layers import Norm

_SMALLEST_SIDE = 16  # of a matrix that tensor cores multiply
_LARGEST_BLOCK = 64  # tokens
_BLOCK_BYTES = 1 << 14  # of keys in one turn of a loop; larger blocks overflow the shared memory of smaller GPUs
_MOST_TILE_PROGRAMS = 256
_TRUNK_TUNING = {"num_warps": 4, "num_stages": 2}
_TAIL_TUNING = {"num_warps": 2, "num_stages": 2}


class Attention:
    def __init__(self, shape: Shape, table: Tensor, pool: FlatPool) -> None:
        self._shape, self._table, self._pool = shape, table, pool
        self._padded_group = triton.next_power_of_2(shape.group)
        padded_size = max(_SMALLEST_SIDE, triton.next_power_of_2(shape.head_size))
        self._heads = shape.kv_heads, shape.group, shape.head_size, padded_size
        self._block = max(_SMALLEST_SIDE, min(_LARGEST_BLOCK, _BLOCK_BYTES // (padded_size * shape.dtype.itemsize)))
        self._tile_queries = max(self._padded_group, self._block)
        self.tile_rows = self._tile_queries // shape.group

    def store(self, layer: int, states: Tensor, cos: Tensor, sin: Tensor, norms: tuple[Norm, Norm] | None) -> Tensor:
        """Rotates the projected `states`, stores their keys and values, and returns their queries."""
        shape, pool = self._shape, self._pool
        queries = states.new_empty(len(states), shape.heads * shape.head_size)
        norming = (norms[0].weight, norms[1].weight, norms[0].epsilon) if norms else (None, None, 0.0)
        kernels.rotate_and_store[len(states), shape.kv_heads](
            self._table, layer, pool.states, pool.tokens, states, cos, sin, *norming, queries,
            *self._heads, self._padded_group, num_warps=1,
        )  # fmt: skip
        return queries

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        shape, pool, rows = self._shape, self._pool, len(queries)
        results = torch.empty_like(queries), queries.new_empty(rows, shape.heads, dtype=torch.float32)
        kernels.attend_trunks[min(rows, _MOST_TILE_PROGRAMS), shape.kv_heads](
            self._table, layer, queries, *results, *self._heads, self._tile_queries, self._block, **_TRUNK_TUNING
        )
        kernels.attend_tails[rows, shape.kv_heads](
            self._table, layer, pool.states, pool.tokens, queries, *results,
            *self._heads, max(_SMALLEST_SIDE, self._padded_group), min(PAGE, self._block), **_TAIL_TUNING,
        )  # fmt: skip
        return results[0]
