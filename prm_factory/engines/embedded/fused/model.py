"""Passes of a few fixed sizes, each recorded as a CUDA graph."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cache import PagePool
from prm_factory.engines.embedded.fused import cuda, sampler
from prm_factory.engines.embedded.fused.attention import Attention
from prm_factory.engines.embedded.fused.layer import FusedLayer
from prm_factory.engines.embedded.fused.pool import FlatPool
from prm_factory.engines.embedded.layers import Norm, Projection
from prm_factory.engines.embedded.model import take_layers
from prm_factory.engines.embedded.sampler import checked
from prm_factory.engines.embedded.table import Column, Table, one_pass
from prm_factory.engines.embedded.tabled import TabledModel

_PASS_SIZES = (8, 16, 32, 64, *range(128, 2049, 128))  # rows


class FusedModel(TabledModel):
    batch_size, cheap_rows, two_batches_from = 2048, 256, 768

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._layers = [FusedLayer(layer, self.shape) for layer in take_layers(model)]
        self._norm, self._head = Norm(model.model.norm), Projection(model.lm_head)
        self.most_rows = _PASS_SIZES[-1]
        self._table = torch.zeros(self.most_rows, len(Column), dtype=torch.int64, device=self.shape.device)
        self._hidden: Tensor = self._embed(self._table[:, Column.TOKEN])

    @torch.inference_mode()
    def reserve(self, budget_bytes: int) -> PagePool:
        pool = FlatPool(self.shape, budget_bytes)
        self._attention = Attention(self.shape, self._table, pool)
        self._graphs = cuda.record(self._forward, _PASS_SIZES)
        self._compile_sampler(self._logits(self._hidden[:1]))  # now, while the model is still loading
        return pool

    def draw(self, logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
        return sampler.draw(logits, cuda.upload(rows), cuda.upload(uniforms), sampling)

    def fetch(self, tokens: Tensor) -> Callable[[], list[int]]:
        wait = cuda.download(tokens)
        return lambda: checked(wait().tolist())

    def _upload(self, tensor: Tensor) -> Tensor:
        return cuda.upload(tensor)

    def _pass(self, rows: Table) -> Tensor:
        size = _PASS_SIZES[bisect_left(_PASS_SIZES, len(rows))]
        self._table[:size] = cuda.upload(torch.from_numpy(one_pass(rows, size, self._attention.tile_rows)))
        self._graphs[size]()
        return self._hidden[: len(rows)]

    def _logits(self, hidden: Tensor) -> Tensor:
        return self._head(self._norm(hidden))

    def _forward(self, size: int) -> None:
        table, hidden = self._table[:size], self._hidden[:size]
        hidden.copy_(self._embed(table[:, Column.TOKEN]))
        cos, sin = (part.contiguous() for part in self._row_angles(table))
        for layer in self._layers:
            layer(hidden, cos, sin, self._attention)
