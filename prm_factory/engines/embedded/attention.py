"""Attention over trunks and tails. One object is built for a forward pass and called by every layer."""

import math
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape, Trunk

# The most scores worked on at once. On a CPU they then stay in its cache.
_CPU_SCORES, _GPU_SCORES = 1 << 19, 1 << 26


class Context(NamedTuple):
    """What one decoding row attends to."""

    trunk: Trunk
    shared: int  # leading tokens of the trunk
    pages: list[int]
    own: int  # tokens in the pages, counting the one being decoded


class _Span(NamedTuple):
    """Adjacent rows that read one trunk."""

    queries: int
    states: Tensor
    mask: Tensor | None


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

    A trunk is read once for all of its rows. Tails are ragged, and a matrix product for each row and head
    costs more in calls than in arithmetic, so both of their products are done as `embedding_bag` sums: one
    call a layer, straight from the pages. Each part is weighed against its own top score,
    and the two are then brought to one scale.
    """

    def __init__(self, shape: Shape, pool: PagePool, contexts: Sequence[Context]) -> None:
        self._shape, self._pool = shape, pool
        self._group = shape.heads // shape.kv_heads
        self._spans = [
            span
            for trunk, rows in groupby(contexts, lambda context: context.trunk)
            for span in self._plan_trunk(trunk, [context.shared for context in rows])
        ]
        self._plan_tails(contexts)

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        size = self._shape.head_size
        keys, values = self._pool.keys[layer], self._pool.values[layer]
        keys[self._last_pages, :, :, self._last_slots] = key
        values[self._last_pages, :, self._last_slots] = value
        query = query * (math.log2(math.e) / size**0.5)  # for exp2, since exp is slow where it underflows
        trunk_output, trunk_peak, trunk_total = self._attend_trunks(layer, query)

        bag_queries = query.reshape(-1, size).index_select(0, self._owners)
        scores = embedding_bag(self._key_rows, keys.view(-1, PAGE), mode="sum", per_sample_weights=bag_queries)
        scores = scores.float().add_(self._unused_slots)
        peak = trunk_peak.scatter_reduce(0, self._owners, scores.amax(1), "amax")
        weights = scores.sub_(peak.index_select(0, self._owners)[:, None]).exp2_()
        trunk_weight = trunk_peak.sub_(peak).exp2_()
        total = trunk_total.mul_(trunk_weight).index_add_(0, self._owners, weights.sum(1))
        tail_output = embedding_bag(
            self._value_rows,
            values.view(-1, size),
            self._value_offsets,
            mode="sum",
            per_sample_weights=weights.view(-1).to(values.dtype),
        )
        output = trunk_output.mul_(trunk_weight[:, None]).add_(tail_output).div_(total[:, None])
        return output.to(query.dtype).view(query.shape)

    def _plan_trunk(self, trunk: Trunk, lengths: list[int]) -> Iterator[_Span]:
        most_scores = _CPU_SCORES if self._shape.device.type == "cpu" else _GPU_SCORES
        spans = math.ceil(len(lengths) * self._shape.heads * max(*lengths, 1) / most_scores)
        size = math.ceil(len(lengths) / spans)
        for start in range(0, len(lengths), size):
            part = lengths[start : start + size]
            longest, mask = max(part), None
            if min(part) < longest:
                hidden = torch.arange(longest) >= torch.tensor(part).repeat_interleave(self._group)[:, None]
                mask = _additive(hidden, self._shape.dtype).to(self._shape.device)
            yield _Span(len(part) * self._group, trunk.states[..., :longest, :], mask)

    def _plan_tails(self, contexts: Sequence[Context]) -> None:
        """Index one bag for each (row, head, page), in that order. A bag's owner is its (row, head)."""
        shape = self._shape

        def tensor(numbers: list[int]) -> Tensor:
            return torch.tensor(numbers, device=shape.device)

        def upto(end: int) -> Tensor:
            return torch.arange(end, dtype=torch.int32, device=shape.device)

        pages = tensor([page for context in contexts for page in context.pages])
        page_counts = tensor([len(context.pages) for context in contexts])
        lengths = tensor([context.own for context in contexts])
        page_ends = page_counts.cumsum(0)
        self._last_pages, self._last_slots = pages[page_ends - 1], (lengths - 1) % PAGE

        bag_counts = page_counts.repeat_interleave(shape.heads)
        first_bags = bag_counts.cumsum(0) - bag_counts
        self._owners = torch.repeat_interleave(bag_counts)
        rows, heads = self._owners // shape.heads, self._owners % shape.heads
        nth_page = upto(len(self._owners)) - first_bags[self._owners]
        blocks = pages[(page_ends - page_counts)[rows] + nth_page] * shape.kv_heads + heads // self._group
        self._key_rows = blocks.int()[:, None] * shape.head_size + upto(shape.head_size)
        self._value_rows = (blocks.int()[:, None] * PAGE + upto(PAGE)).view(-1)
        self._value_offsets = first_bags.int() * PAGE
        self._unused_slots = _additive(upto(PAGE) >= (lengths[rows] - nth_page * PAGE)[:, None], torch.float32)

    def _attend_trunks(self, layer: int, query: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Weighted sums, top scores and total weights by (row, head). Heads that share keys pose as more rows."""
        kv_heads, size = self._shape.kv_heads, self._shape.head_size
        stacked = query.unflatten(1, (kv_heads, self._group)).transpose(0, 1).reshape(kv_heads, -1, size)
        parts = stacked.split([span.queries for span in self._spans], 1)
        results = [_attend_span(part, span, layer) for part, span in zip(parts, self._spans, strict=True)]
        output, peak, total = (
            torch.cat(pieces, 1).unflatten(1, (-1, self._group)).transpose(0, 1).flatten(0, 2).float()
            for pieces in zip(*results, strict=True)
        )
        return output, peak[:, 0], total[:, 0]


def _attend_span(query: Tensor, span: _Span, layer: int) -> tuple[Tensor, Tensor, Tensor]:
    keys, values = span.states[layer]
    if not keys.shape[1]:  # a one-token prompt shares nothing
        nothing = torch.zeros_like(query[..., :1])
        return torch.zeros_like(query), nothing - math.inf, nothing
    scores = torch.bmm(query, keys.transpose(1, 2))
    if span.mask is not None:
        scores += span.mask
    peak = scores.amax(-1, keepdim=True)
    weights = scores.sub_(peak).exp2_()
    return torch.bmm(weights, values), peak, weights.sum(-1, keepdim=True)


def _additive(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    """Finite, so that a row with nothing to see gets no weight where -inf would give it NaN."""
    return hidden.to(dtype) * (torch.finfo(dtype).min / 2)
