"""One kv head's attention for a tile: a few adjacent rows, whose queries read their trunk together.

A query's scores are for the trunk's blocks, then for its row's pages. Its weights then take their place.
"""

from typing import Any, NamedTuple

import numpy as np

from prm_factory.engines.embedded.cache import NO_SCORE, PAGE
from prm_factory.engines.embedded.cpu import lookahead
from prm_factory.engines.embedded.cpu.blocks import (
    LINE,
    OWN,
    SHARED,
    VALUE_COLUMNS,
    Part,
    blocks_for,
    key_bundle,
    page_block,
    trunk_block,
    value_depth,
    value_panel,
)
from prm_factory.engines.embedded.cpu.compiling import address, at, per_word, pointer, routine
from prm_factory.engines.embedded.cpu.dots import dots
from prm_factory.engines.embedded.cpu.products import MOST_ROWS, describe, multiplier
from prm_factory.engines.embedded.cpu.vectors import (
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
    whole_vectors,
)

_times_keys, _times_values = multiplier(PAGE), multiplier(VALUE_COLUMNS)
_DOTS_BEATS, _LEVEL_BEATS = 4, 2  # for a bundle of keys, and for a level of values


class Tile(NamedTuple):
    lines: Any  # points to the first row's
    rows: int
    group: int  # queries for each row
    part: Part
    shared: int  # the most tokens of the trunk that a row sees
    stride: int  # from one query's scores to the next's


class Scratch(NamedTuple):
    """Pointers to one thread's memory."""

    queries: Any
    scores: Any
    peaks: Any  # each query's highest score
    shares: Any  # what makes each query's weights add up to one
    sums: Any  # VALUE_COLUMNS from the trunk and as many from the pages, for each query
    panels: Any
    queue: Any


@routine
def weigh(tile: Tile, work: Scratch) -> None:
    """Each stage goes through all the queries, so that the processor can overlap one query's with the next's."""
    _score_trunk(tile, work)
    for row in range(tile.rows):
        _score_pages(tile, work, row)
    for row in range(tile.rows):
        _find_peaks(tile, work, row)
    for row in range(tile.rows):
        _exponentiate(tile, work, row)


@routine
def blend(tile: Tile, work: Scratch, outputs: Any, outputs_stride: int) -> None:
    """`outputs_stride` is from one row to the next."""
    for start in range(0, tile.part.size, VALUE_COLUMNS):
        _add_values(tile, work, tile.lines, False, start, range(tile.rows * tile.group))
        for row in range(tile.rows):
            line, queries = _row(tile, row)
            _add_values(tile, work, line, True, start, queries)
            for member, query in enumerate(queries):
                sums, share = at(work.sums, 2 * query * VALUE_COLUMNS), work.shares[query]
                output = at(outputs, row * outputs_stride + member * tile.part.size + start)
                for index in range(0, VALUE_COLUMNS, LANES):
                    store(output, index, (load(sums, index) + load(sums, VALUE_COLUMNS + index)) * share)


@routine
def _row(tile: Tile, row: int) -> tuple[Any, range]:
    """Its line, and its queries' numbers."""
    return at(tile.lines, row * LINE), range(row * tile.group, (row + 1) * tile.group)


@routine
def _trunk_end(tile: Tile) -> int:
    end: int = blocks_for(tile.shared) * PAGE
    return end


@routine
def _score_trunk(tile: Tile, work: Scratch) -> None:
    size, queries = tile.part.size, tile.rows * tile.group
    depth = size // per_word(work.queries)
    for nth in range(blocks_for(tile.shared)):
        for top in range(0, queries, MOST_ROWS):
            describe(work.panels, 0, trunk_block(tile.lines, tile.part, nth), depth, *lookahead.take(work.queue, depth))
            scores, rows = at(work.scores, top * tile.stride + nth * PAGE), min(MOST_ROWS, queries - top)
            _times_keys(scores, tile.stride, at(work.queries, top * size), size, rows, work.panels, 1)


@routine
def _score_pages(tile: Tile, work: Scratch, row: int) -> None:
    (line, queries), size = _row(tile, row), tile.part.size
    for token in range(0, line[OWN], LANES):
        keys, scores = key_bundle(line, tile.part, token), at(work.scores, _trunk_end(tile) + token)
        ahead, pace = lookahead.take(work.queue, tile.group * _DOTS_BEATS)
        for query in queries:
            for _ in range(_DOTS_BEATS):
                prefetch(ahead)
                ahead += pace
            store(scores, query * tile.stride, dots(at(work.queries, query * size), keys, size))


@routine
def _find_peaks(tile: Tile, work: Scratch, row: int) -> None:
    (line, queries), trunk_end = _row(tile, row), _trunk_end(tile)
    length = trunk_end + whole_vectors(line[OWN])
    for query in queries:
        scores = at(work.scores, query * tile.stride)
        _hide(scores, line[SHARED], trunk_end)
        _hide(scores, trunk_end + line[OWN], length)
        work.peaks[query] = highest(scores, length)


@routine
def _hide(scores: Any, start: int, end: int) -> None:
    for token in range(start - start % LANES, end, LANES):
        store(scores, token, where_below(lane_numbers(), start - token, load(scores, token), NO_SCORE))


@routine
def _exponentiate(tile: Tile, work: Scratch, row: int) -> None:
    line, queries = _row(tile, row)
    length, scale = _trunk_end(tile) + whole_vectors(line[OWN]), np.float32(LOG2_E / np.sqrt(tile.part.size))
    for query in queries:
        scores, peak, totals = at(work.scores, query * tile.stride), work.peaks[query] * scale, spread(0)
        weights = pointer(address(scores), work.queries)
        ahead, pace = lookahead.take(work.queue, length // LANES)
        for token in range(0, length, LANES):
            prefetch(ahead)
            ahead += pace
            some = exp2(load(scores, token) * scale - peak, weights)
            store(weights, token, some)
            totals += some
        work.shares[query] = np.float32(1) / total(totals)


@routine
def _add_values(tile: Tile, work: Scratch, line: Any, own: bool, dimension: int, queries: range) -> None:
    """Of the row's own pages, or else of the trunk."""
    tokens, stride = line[OWN] if own else tile.shared, tile.stride * per_word(work.queries)
    weights = at(pointer(address(work.scores), work.queries), own * _trunk_end(tile))
    for top in range(queries.start, queries.stop, MOST_ROWS):
        for nth in range(blocks_for(tokens)):
            block = page_block(line, tile.part, nth) if own else trunk_block(line, tile.part, nth)
            depth = value_depth(block, tokens - nth * PAGE)
            ahead, pace = lookahead.take(work.queue, _LEVEL_BEATS * depth)
            describe(work.panels, nth, value_panel(block, tile.part, dimension), depth, ahead, _LEVEL_BEATS * pace)
        sums, rows = at(work.sums, (2 * top + own) * VALUE_COLUMNS), min(MOST_ROWS, queries.stop - top)
        _times_values(sums, 2 * VALUE_COLUMNS, at(weights, top * stride), stride, rows, work.panels, blocks_for(tokens))
