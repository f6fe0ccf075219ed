"""Attention over trunks and tails. One object is built for a forward pass and called by every layer."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from prm_factory.engines.embedded.cache import NO_SCORE, PAGE, Context, Shape, Trunk
from prm_factory.engines.embedded.eager.pool import TransposedPool

_MOST_SCORES = 1 << 26  # worked on at once


class Partial(NamedTuple):
    """Attention over a part of the context, by [kv head, query]. Heads that share keys pose as more queries."""

    sums: Tensor  # of the values, weighed against the peak
    peaks: Tensor  # the top scores
    totals: Tensor  # of the weights


class Span(NamedTuple):
    """Adjacent rows that read one trunk."""

    states: Tensor
    mask: Tensor  # to add to the scores, by [query, token]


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


class DecodeAttention:
    """One new token a row. Rows of one trunk must be adjacent.

    A trunk is read once for all of its rows, by matrix products. Tails are ragged, and are read straight from their
    pages: a matrix product for each would cost more in calls than in arithmetic, so both of their products are
    `embedding_bag` sums. Each part is weighed against its own top score, and the two are then brought to one scale.
    """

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
        self._index_bags()

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        shape = self._shape
        queries = query.unflatten(1, (shape.kv_heads, -1)).transpose(0, 1).contiguous()
        queries = queries * (math.log2(math.e) / shape.head_size**0.5)  # for exp2: exp is slow where it underflows
        parts = queries.flatten(1, 2).split([len(span.mask) for span in self._spans], 1)
        results = [self._attend_span(part, span, layer) for part, span in zip(parts, self._spans, strict=True)]
        trunks = Partial(*(torch.cat(pieces, 1) for pieces in zip(*results, strict=True)))
        return self._attend_tails(layer, queries, key, value, trunks)

    def _index_bags(self) -> None:
        """One bag for each (row, head, page), in that order. A bag's owner is its (row, head)."""
        shape = self._shape

        def upto(end: int) -> Tensor:
            return torch.arange(end, dtype=torch.int32, device=shape.device)

        self._last_pages = self._pages[self._first_pages + self._page_counts - 1]
        self._last_slots = (self._lengths - 1) % PAGE
        bag_counts = self._page_counts.repeat_interleave(shape.heads)
        first_bags = bag_counts.cumsum(0) - bag_counts
        self._owners = torch.repeat_interleave(bag_counts)
        rows, heads = self._owners // shape.heads, self._owners % shape.heads
        nth_page = upto(len(self._owners)) - first_bags[self._owners]
        blocks = self._pages[self._first_pages[rows] + nth_page] * shape.kv_heads + heads // shape.group
        self._key_rows = blocks.int()[:, None] * shape.head_size + upto(shape.head_size)
        self._value_rows = (blocks.int()[:, None] * PAGE + upto(PAGE)).view(-1)
        self._value_offsets = first_bags.int() * PAGE
        self._unused_slots = _additive(upto(PAGE) >= (self._lengths[rows] - nth_page * PAGE)[:, None], torch.float32)

    def _attend_tails(self, layer: int, queries: Tensor, key: Tensor, value: Tensor, trunks: Partial) -> Tensor:
        """Stores each row's new key and value, and returns the whole attention's output, by row.

        Queries are [kv head, row, head of the group, head size].
        """
        keys, values = self._pool.keys[layer], self._pool.values[layer]
        keys[self._last_pages, :, :, self._last_slots] = key
        values[self._last_pages, :, self._last_slots] = value
        rows, size = queries.shape[1], self._shape.head_size
        queries, trunk_sums, trunk_peaks, trunk_totals = (
            part.unflatten(1, (rows, -1)).transpose(0, 1).flatten(0, 2) for part in (queries.flatten(1, 2), *trunks)
        )
        bag_queries = queries.index_select(0, self._owners)
        scores = embedding_bag(self._key_rows, keys.view(-1, PAGE), mode="sum", per_sample_weights=bag_queries)
        scores = scores.float().add_(self._unused_slots)
        peaks = trunk_peaks.scatter_reduce(0, self._owners, scores.amax(1), "amax")
        weights = scores.sub_(peaks.index_select(0, self._owners)[:, None]).exp2_()
        scales = trunk_peaks.sub_(peaks).exp2_()
        totals = trunk_totals.mul_(scales).index_add_(0, self._owners, weights.sum(1))
        sums = embedding_bag(
            self._value_rows,
            values.view(-1, size),
            self._value_offsets,
            mode="sum",
            per_sample_weights=weights.view(-1).to(values.dtype),
        )
        outputs: Tensor = (trunk_sums * scales[:, None]).add_(sums).div_(totals[:, None])
        return outputs.to(values.dtype).view(rows, -1, size)

    def _attend_span(self, queries: Tensor, span: Span, layer: int) -> Partial:
        keys, values = span.states[layer]
        if not keys.shape[1]:
            nothing = torch.zeros_like(queries[..., 0], dtype=torch.float32)
            return Partial(torch.zeros_like(queries), nothing + NO_SCORE, nothing)
        scores = torch.bmm(queries, keys.mT).add_(span.mask)
        peaks = scores.amax(-1)
        weights = scores.sub_(peaks[..., None]).exp2_()
        return Partial(torch.bmm(weights, values), peaks.float(), weights.sum(-1, dtype=torch.float32))

    def _plan_trunk(self, trunk: Trunk, lengths: list[int]) -> Iterator[Span]:
        spans = math.ceil(len(lengths) * self._shape.heads * max(*lengths, 1) / _MOST_SCORES)
        size = math.ceil(len(lengths) / spans)
        for start in range(0, len(lengths), size):
            part = lengths[start : start + size]
            seen = self._tensor(part).repeat_interleave(self._shape.group)[:, None]
            mask = _additive(torch.arange(max(part), device=seen.device) >= seen, self._shape.dtype)
            yield Span(trunk.states[..., : max(part), :], mask)

    def _tensor(self, numbers: list[int]) -> Tensor:
        return torch.tensor(numbers, device=self._shape.device)


def _additive(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    return hidden.to(dtype) * (torch.finfo(dtype).min / 2)
