"""One kv head's attention for a tile: a few adjacent rows, whose queries read their trunk together.

A query's scores are for the trunk's blocks, then for its row's pages. Its weights then take their place.
"""

from typing import Any, NamedTuple

import numpy as np

from prm_factory.engines.embedded.cache import NO_SCORE, PAGE
from prm_factory.engines.embedded.cpu import lookahead
from prm_factory.engines.embedded.cpu.blocks import LINE, OWN, SHARED, Part, blocks_for, page_block, trunk_block
from prm_factory.engines.embedded.cpu.compiling import address, at, per_word, pointer, routine
from prm_factory.engines.embedded.cpu.products import MOST_ROWS, multiplier
from prm_factory.engines.embedded.cpu.vectors import (
    CACHE_LINE,
    LANES,
    LOG2_E,
    exp2,
    highest,
    lane_numbers,
    load,
    prefetch,
    spread,
    store,
    total,
    where_below,
)

_multiply = multiplier(PAGE)


class Tile(NamedTuple):
    lines: Any  # points to the first row's
    rows: int
    group: int  # queries for each row
    part: Part
    trunk_blocks: int
    stride: int  # from one query's scores to the next's


class Scratch(NamedTuple):
    """Pointers to one thread's memory."""

    queries: Any
    scores: Any
    shares: Any  # what makes each query's weights add up to one
    sums: Any  # PAGE from the trunk and PAGE from the pages, for each query
    panels: Any
    queue: Any


@routine
def weigh(tile: Tile, work: Scratch) -> None:
    group, size, trunk_end = tile.group, tile.part.size, tile.trunk_blocks * PAGE
    depth, scale = size // per_word(work.queries), LOG2_E / np.sqrt(size)
    for block in range(tile.trunk_blocks):
        work.panels[0] = address(trunk_block(tile.lines, tile.part, block))
        _product(at(work.scores, block * PAGE), tile.stride, work.queries, size, tile.rows * group, 1, depth, work)
    for row in range(tile.rows):
        line, queries = at(tile.lines, row * LINE), at(work.queries, row * group * size)
        scores = at(work.scores, row * group * tile.stride)
        for page in range(blocks_for(line[OWN])):
            work.panels[0] = address(page_block(line, tile.part, page))
            _product(at(scores, trunk_end + page * PAGE), tile.stride, queries, size, group, 1, depth, work)
        for query in range(group):
            work.shares[row * group + query] = _softmax(at(scores, query * tile.stride), line, trunk_end, scale, work)


@routine
def blend(tile: Tile, work: Scratch, outputs: Any, outputs_stride: int) -> None:
    """`outputs_stride` is from one row to the next."""
    group, size, pair = tile.group, tile.part.size, per_word(outputs)
    weights, stride, depth = pointer(address(work.scores), outputs), tile.stride * pair, PAGE // pair
    for start in range(0, size, PAGE):
        values = (size + start) * PAGE
        for block in range(tile.trunk_blocks):
            work.panels[2 * block] = address(at(trunk_block(tile.lines, tile.part, block), values))
        _product(work.sums, 2 * PAGE, weights, stride, tile.rows * group, tile.trunk_blocks, depth, work)
        for row in range(tile.rows):
            line, sums = at(tile.lines, row * LINE), at(work.sums, row * group * 2 * PAGE)
            pages, own_weights = blocks_for(line[OWN]), at(weights, row * group * stride + tile.trunk_blocks * PAGE)
            for page in range(pages):
                work.panels[2 * page] = address(at(page_block(line, tile.part, page), values))
            _product(at(sums, PAGE), 2 * PAGE, own_weights, stride, group, pages, depth, work)
            for query in range(group):
                output, share = at(outputs, row * outputs_stride + query * size), work.shares[row * group + query]
                for index in range(0, PAGE, LANES):
                    both = load(sums, 2 * query * PAGE + index) + load(sums, (2 * query + 1) * PAGE + index)
                    store(output, start + index, both * share)


@routine
def _softmax(scores: Any, line: Any, trunk_end: int, scale: float, work: Scratch) -> Any:
    length, totals = trunk_end + blocks_for(line[OWN]) * PAGE, spread(0)
    _hide(scores, line[SHARED], trunk_end)
    _hide(scores, trunk_end + line[OWN], length)
    peak, weights = highest(scores, length), pointer(address(scores), work.queries)
    ahead = lookahead.take(work.queue, length // LANES * CACHE_LINE, address(scores))
    for token in range(0, length, LANES):
        prefetch(ahead + token // LANES * CACHE_LINE)
        some = exp2((load(scores, token) - peak) * scale)
        store(weights, token, some)
        totals += some
    return np.float32(1) / total(totals)


@routine
def _hide(scores: Any, start: int, end: int) -> None:
    for token in range(start - start % LANES, end, LANES):
        store(scores, token, where_below(lane_numbers(), start - token, load(scores, token), NO_SCORE))


@routine
def _product(
    sums: Any, sums_stride: int, left: Any, left_stride: int, rows: int, count: int, depth: int, work: Scratch
) -> None:
    for top in range(0, rows, MOST_ROWS):
        for panel in range(count):
            work.panels[2 * panel + 1] = lookahead.take(work.queue, depth * CACHE_LINE, work.panels[2 * panel])
        own_sums, own_left = at(sums, top * sums_stride), at(left, top * left_stride)
        height = min(MOST_ROWS, rows - top)
        _multiply(own_sums, sums_stride, own_left, left_stride, height, work.panels, count, depth, CACHE_LINE)
