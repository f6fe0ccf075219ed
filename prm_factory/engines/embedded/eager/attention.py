"""Attention over trunks and tails. One object is built for a forward pass and called by every layer."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from prm_factory.engines.embedded.cache import NO_SCORE, Context, Shape, Trunk
from prm_factory.engines.embedded.eager.pool import TransposedPool


class Partial(NamedTuple):
    """Attention over a part of the context, by [kv head, query]. Heads that share keys pose as more queries."""

    sums: Tensor  # of the values, weighed against the peak
    peaks: Tensor  # the top scores
    totals: Tensor  # of the weights


class Span(NamedTuple):
    """Adjacent rows that read one trunk."""

    states: Tensor
    lengths: Tensor  # for each query


class PrefillAttention:
    """Writes a stretch of a trunk, and attends causally within the trunk."""

    def __init__(self, states: Tensor, start: int, end: int) -> None:
        self._states, self._start = states[..., :end, :], start
        self._visible = torch.ones(end - start, end, dtype=torch.bool, device=states.device).tril(start)

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        keys, values = self._states[layer]
        keys[:, self._start :], values[:, self._start :] = key.transpose(0, 1), value.transpose(0, 1)
        inputs = query.transpose(0, 1)[None], keys[None], values[None]
        return scaled_dot_product_attention(*inputs, self._visible, enable_gqa=True)[0].transpose(0, 1)


class DecodeAttention(ABC):
    """One new token a row. Rows of one trunk must be adjacent.

    A trunk is read once for all of its rows, by matrix products. Tails are ragged, and are read straight from their
    pages. Each part is weighed against its own top score, and the two are then brought to one scale.
    """

    most_scores: int  # worked on at once

    def __init__(self, shape: Shape, pool: TransposedPool, contexts: Sequence[Context]) -> None:
        self._shape, self._pool = shape, pool
        self._spans = [
            span
            for trunk, rows in groupby(contexts, lambda context: context.trunk)
            for span in self._plan_trunk(trunk, [context.shared for context in rows])
        ]
        self._pages = self._tensor([page for context in contexts for page in context.pages])
        self._page_counts = self._tensor([len(context.pages) for context in contexts])
        self._lengths = self._tensor([context.own for context in contexts])
        self._first_pages = self._page_counts.cumsum(0) - self._page_counts

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        shape = self._shape
        queries = query.unflatten(1, (shape.kv_heads, -1)).transpose(0, 1).contiguous()
        queries = queries * (math.log2(math.e) / shape.head_size**0.5)  # for exp2: exp is slow where it underflows
        parts = queries.flatten(1, 2).split([len(span.lengths) for span in self._spans], 1)
        results = [self._attend_span(part, number, layer) for number, part in enumerate(parts)]
        trunks = Partial(*(torch.cat(pieces, 1) for pieces in zip(*results, strict=True)))
        return self._attend_tails(layer, queries, key, value, trunks)

    @abstractmethod
    def _weigh(self, scores: Tensor, span: int) -> tuple[Tensor, Tensor]:
        """Turns a span's scores into weights, in place, and returns their peaks and totals."""

    @abstractmethod
    def _attend_tails(self, layer: int, queries: Tensor, key: Tensor, value: Tensor, trunks: Partial) -> Tensor:
        """Stores each row's new key and value, and returns the whole attention's output, by row.

        Queries are [kv head, row, head of the group, head size].
        """

    def _attend_span(self, queries: Tensor, span: int, layer: int) -> Partial:
        keys, values = self._spans[span].states[layer]
        if not keys.shape[1]:
            nothing = torch.zeros_like(queries[..., 0], dtype=torch.float32)
            return Partial(torch.zeros_like(queries), nothing + NO_SCORE, nothing)
        peaks, totals = self._weigh(weights := torch.bmm(queries, keys.mT), span)
        return Partial(torch.bmm(weights, values), peaks, totals)

    def _plan_trunk(self, trunk: Trunk, lengths: list[int]) -> Iterator[Span]:
        spans = math.ceil(len(lengths) * self._shape.heads * max(*lengths, 1) / self.most_scores)
        size = math.ceil(len(lengths) / spans)
        for start in range(0, len(lengths), size):
            part = lengths[start : start + size]
            yield Span(trunk.states[..., : max(part), :], self._tensor(part).repeat_interleave(self._shape.group))

    def _tensor(self, numbers: list[int]) -> Tensor:
        return torch.tensor(numbers, device=self._shape.device)
