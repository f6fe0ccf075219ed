"""Prompts and decoding rows go through the layers together, in passes of a few fixed sizes."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cache import Context, PagePool, Trunk
from prm_factory.engines.embedded.fused import cuda, sampler
from prm_factory.engines.embedded.fused.attention import Attention
from prm_factory.engines.embedded.fused.layer import FusedLayer
from prm_factory.engines.embedded.fused.pool import FlatPool
from prm_factory.engines.embedded.fused.table import Column, Table, decoding_rows, one_pass, prompt_rows
from prm_factory.engines.embedded.model import SharedPrefixModel, take_layers

_PASS_SIZES = (8, 16, 32, 64, *range(128, 2049, 128))  # rows


class FusedModel(SharedPrefixModel):
    batch_size, cheap_rows, two_batches_from = 2048, 256, 768

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self._layers = [FusedLayer(layer, self.shape) for layer in take_layers(model)]
        self._table = torch.zeros(_PASS_SIZES[-1], len(Column), dtype=torch.int64, device=self.shape.device)
        self._hidden = self._embed(self._table[:, Column.TOKEN])

    @torch.inference_mode()
    def reserve(self, budget_bytes: int) -> PagePool:
        pool = FlatPool(self.shape, budget_bytes)
        self._attention = Attention(self.shape, self._table, pool)
        self._graphs = cuda.record(self._forward, _PASS_SIZES)
        # Compiles the sampler now, while the model is still loading.
        one_draw = torch.zeros(1, dtype=torch.int64), torch.zeros(1, dtype=torch.float64)
        self.draw(self._head(self._hidden[:1]), *one_draw, Sampling(1.0, 1.0, 0, 1))
        return pool

    def fill(self, trunk: Trunk) -> None:
        self._run([trunk])

    def decode(self, tokens: Sequence[int], contexts: Sequence[Context]) -> Tensor:
        numbers = np.fromiter(chain.from_iterable([context.pages for context in contexts]), np.int32)
        pages = cuda.upload(torch.from_numpy(numbers))  # the rows point into it, so it lives until they are queued
        trunks = list(dict.fromkeys([context.trunk for context in contexts]))
        return self._head(self._norm(self._run(trunks, decoding_rows(tokens, contexts, pages))))

    def draw(self, logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
        return sampler.draw(logits, cuda.upload(rows), cuda.upload(uniforms), sampling)

    def fetch(self, tokens: Tensor) -> Callable[[], list[int]]:
        wait = cuda.download(tokens)
        return lambda: sampler.checked(wait().tolist())

    def _run(self, trunks: Sequence[Trunk], *decoding: Table) -> Tensor:
        """Fills the trunks, and returns the last hidden states of the decoding rows."""
        unfilled = [trunk for trunk in trunks if trunk.filled < len(trunk.tokens)]
        rows = np.concatenate([*map(prompt_rows, unfilled), *decoding])
        first_wanted, outputs = len(rows) - sum(map(len, decoding)), []
        for start in range(0, len(rows), _PASS_SIZES[-1]):
            part = rows[start : start + _PASS_SIZES[-1]]
            size = _PASS_SIZES[bisect_left(_PASS_SIZES, len(part))]
            self._table[:size] = cuda.upload(torch.from_numpy(one_pass(part, size, self._attention.tile_rows)))
            self._graphs[size]()
            outputs.append(self._hidden[max(0, first_wanted - start) : len(part)].clone())
        for trunk in unfilled:
            trunk.filled = len(trunk.tokens)
        return torch.cat(outputs)

    def _forward(self, size: int) -> None:
        table, hidden = self._table[:size], self._hidden[:size]
        hidden.copy_(self._embed(table[:, Column.TOKEN]))
        angles = self._angles(table[:, Column.SHARED] + table[:, Column.OWN] - 1, torch.float32)
        cos, sin = (part.contiguous() for part in angles)
        for layer in self._layers:
            layer(hidden, cos, sin, self._attention)
