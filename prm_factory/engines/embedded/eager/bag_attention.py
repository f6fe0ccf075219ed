"""Decoding attention from tensor operations alone, for any device."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from prm_factory.engines.embedded.cache import PAGE, Context, Shape
from prm_factory.engines.embedded.eager.attention import DecodeAttention, Partial
from prm_factory.engines.embedded.eager.pool import TransposedPool


class BagAttention(DecodeAttention):
    """A matrix product for each tail and head costs more in calls than in arithmetic, so both of the tails' products
    are done as `embedding_bag` sums: one call a layer.
    """

    most_scores = 1 << 26

    def __init__(self, shape: Shape, pool: TransposedPool, contexts: Sequence[Context]) -> None:
        """Indexes one bag for each (row, head, page), in that order. A bag's owner is its (row, head)."""
        super().__init__(shape, pool, contexts)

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
        self._masks = [_additive(upto(s.states.shape[3]) >= s.lengths[:, None], shape.dtype) for s in self._spans]

    def _weigh(self, scores: Tensor, span: int) -> tuple[Tensor, Tensor]:
        peaks = scores.add_(self._masks[span]).amax(-1)
        return peaks.float(), scores.sub_(peaks[..., None]).exp2_().sum(-1, dtype=torch.float32)

    def _attend_tails(self, layer: int, queries: Tensor, key: Tensor, value: Tensor, trunks: Partial) -> Tensor:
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


def _additive(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    return hidden.to(dtype) * (torch.finfo(dtype).min / 2)
