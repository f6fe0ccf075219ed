"""Decoding attention on a CPU, through its kernels."""

from collections.abc import Sequence
from typing import Any

import numba
import torch
from torch import Tensor

from prm_factory.engines.embedded.cache import Context, Shape
from prm_factory.engines.embedded.eager.attention import DecodeAttention, Partial
from prm_factory.engines.embedded.eager.cpu_kernels import Kernels, kernels_for
from prm_factory.engines.embedded.eager.pool import TransposedPool


class CpuAttention(DecodeAttention):
    most_scores = 1 << 19  # they then stay in the cache

    def __init__(self, shape: Shape, pool: TransposedPool, contexts: Sequence[Context]) -> None:
        super().__init__(shape, pool, contexts)
        self._kernels = _kernels(shape)

    @staticmethod
    def compile(shape: Shape) -> None:
        """Once, on the thread that will decode."""
        threads = torch.get_num_threads()  # starting Numba's may change torch's
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        torch.set_num_threads(threads)
        _kernels(shape)

    def _weigh(self, scores: Tensor, span: int) -> tuple[Tensor, Tensor]:
        peaks, totals = torch.empty(2, *scores.shape[:2], dtype=torch.float32)
        self._kernels.weigh(*map(_array, (scores, self._spans[span].lengths, peaks, totals)))
        return peaks, totals

    def _attend_tails(self, layer: int, queries: Tensor, key: Tensor, value: Tensor, trunks: Partial) -> Tensor:
        outputs = queries.new_empty(queries.transpose(0, 1).shape)
        by_row = (part.unflatten(1, queries.shape[1:3]) for part in trunks)
        states = key.contiguous(), value.contiguous(), self._pool.keys[layer], self._pool.values[layer]
        places = self._pages, self._first_pages, self._lengths
        self._kernels.attend_tails(*map(_array, (queries, *states, *places, *by_row, outputs)))
        return outputs.flatten(1, 2)


def _kernels(shape: Shape) -> Kernels:
    return kernels_for(shape.head_size, shape.group, shape.dtype == torch.bfloat16)


def _array(tensor: Tensor) -> Any:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()
