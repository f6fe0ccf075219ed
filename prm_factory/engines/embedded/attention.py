"""Attention over trunks and tails. One object is built for a forward pass and called by every layer."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag, scaled_dot_product_attention

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape, Trunk


class Context(NamedTuple):
    """What one decoding row attends to."""

    trunk: Trunk
    shared: int  # leading tokens of the trunk
    pages: list[int]
    own: int  # tokens in the pages, counting the one being decoded


class PrefillAttention:
    """Writes a stretch of a trunk, and attends causally within the trunk."""

    def __init__(self, states: Tensor, start: int, end: int) -> None:
        self._states, self._start = states[..., :end, :], start
        self._visible = torch.ones(end - start, end, dtype=torch.bool, device=states.device).tril(start)

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        keys, values = self._states[layer]
        keys[0, :, self._start :], values[0, :, self._start :] = key.transpose(0, 1), value.transpose(0, 1)
        output = scaled_dot_product_attention(query.transpose(0, 1)[None], keys, values, self._visible, enable_gqa=True)
        return output[0].transpose(0, 1)


class DecodeAttention:
    """One new token a row. Rows of one trunk must be adjacent.

    A trunk is read once for all of its rows. Tails are ragged, and a matrix product for each row and head
    costs more in calls than in arithmetic, so both of their products are done as `embedding_bag` sums: one
    call a layer, straight from the pages. The two parts are merged through their log-sum-exp.
    """

    def __init__(self, shape: Shape, pool: PagePool, contexts: Sequence[Context]) -> None:
        self._shape, self._pool = shape, pool
        self._group = shape.heads // shape.kv_heads
        self._trunks = [
            self._plan_trunk(trunk, [context.shared for context in rows])
            for trunk, rows in groupby(contexts, lambda context: context.trunk)
        ]
        self._plan_tails(contexts)

    def __call__(self, layer: int, query: Tensor, key: Tensor, value: Tensor) -> Tensor:
        size = self._shape.head_size
        scale = size**-0.5
        keys, values = self._pool.keys[layer], self._pool.values[layer]
        keys[self._last_pages, :, :, self._last_slots] = key.float()
        values[self._last_pages, :, self._last_slots] = value
        trunk_output, trunk_mass = self._attend_trunks(layer, query, scale)

        bag_queries = query.to(torch.float32, copy=True).mul_(scale).reshape(-1, size).index_select(0, self._owners)
        scores = embedding_bag(self._key_rows, keys.view(-1, PAGE), mode="sum", per_sample_weights=bag_queries)
        scores += self._unused_slots
        peak = trunk_mass.scatter_reduce(0, self._owners, scores.amax(1), "amax")
        # exp() takes a slow path where it underflows, and unused slots hold zero values anyway.
        weights = scores.sub_(peak.index_select(0, self._owners)[:, None]).clamp_(min=-60).exp_()
        trunk_weight = (trunk_mass - peak).exp_()
        total = trunk_weight.index_add(0, self._owners, weights.sum(1))
        tail_output = embedding_bag(
            self._value_rows,
            values.view(-1, size),
            self._value_offsets,
            mode="sum",
            per_sample_weights=weights.view(-1).to(values.dtype),
        )
        output = trunk_output.float().mul_(trunk_weight[:, None]).add_(tail_output).div_(total[:, None])
        return output.to(query.dtype).view(query.shape)

    def _plan_trunk(self, trunk: Trunk, lengths: list[int]) -> tuple[int, Tensor, Tensor | None]:
        longest, mask = max(lengths), None
        if min(lengths) < longest:
            hidden = torch.arange(longest) >= torch.tensor(lengths).repeat_interleave(self._group)[:, None]
            mask = _additive(hidden, self._shape.dtype).to(self._shape.device)[None, None]
        return len(lengths), trunk.states[..., :longest, :], mask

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

    def _attend_trunks(self, layer: int, query: Tensor, scale: float) -> tuple[Tensor, Tensor]:
        """Outputs and log-sum-exps by (row, head). The heads that share keys pose as more query rows."""
        kv_heads, size = self._shape.kv_heads, self._shape.head_size
        stacked = query.unflatten(1, (kv_heads, self._group)).transpose(0, 1).reshape(1, kv_heads, -1, size)
        parts = stacked.split([rows * self._group for rows, _, _ in self._trunks], 2)
        attend = _attend_fused if query.is_cpu else _attend_plainly
        results = [
            attend(part, states[layer, 0], states[layer, 1], mask, scale)
            for part, (_, states, mask) in zip(parts, self._trunks, strict=True)
        ]
        output, mass = (
            torch.cat(pieces, 2)[0].unflatten(1, (-1, self._group)).transpose(0, 1)
            for pieces in zip(*results, strict=True)
        )
        return output.reshape(-1, size), mass.reshape(-1)


def _attend_fused(query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float) -> tuple[Tensor, ...]:
    if not keys.shape[2]:  # a one-token prompt shares nothing, and the fused kernel cannot take that
        return _attend_plainly(query, keys, values, mask, scale)
    fused = torch.ops.aten._scaled_dot_product_flash_attention_for_cpu  # the public wrapper drops the log-sum-exp
    return tuple(fused(query, keys, values, attn_mask=mask, scale=scale))


def _attend_plainly(
    query: Tensor, keys: Tensor, values: Tensor, mask: Tensor | None, scale: float
) -> tuple[Tensor, ...]:
    scores = query.float() @ keys.float().transpose(2, 3) * scale
    if mask is not None:
        scores += mask
    return scores.softmax(-1).to(values.dtype) @ values, scores.logsumexp(-1)


def _additive(hidden: Tensor, dtype: torch.dtype) -> Tensor:
    """Finite, so that a row with nothing to see gets no weight where -inf would give it NaN."""
    return hidden.to(dtype) * (torch.finfo(dtype).min / 2)
