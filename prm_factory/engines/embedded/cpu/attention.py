"""A layer's attention as one kernel. It shares out jobs, each of which is one kv head for a tile of rows.

Jobs go head by head, so a trunk stays in the cache. Pages come from memory, and each job fetches the next one's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import get_num_threads, prange

from prm_factory.engines.embedded.cache import PAGE
from prm_factory.engines.embedded.cpu import lookahead
from prm_factory.engines.embedded.cpu.arrays import Array, empty
from prm_factory.engines.embedded.cpu.blocks import (
    LINE,
    OWN,
    SHARED,
    VALUE_COLUMNS,
    blocks_for,
    want_pages,
)
from prm_factory.engines.embedded.cpu.compiling import at, kernel, routine, scratch
from prm_factory.engines.embedded.cpu.heads import Layer, fetch_states, keep, part_of, rotate
from prm_factory.engines.embedded.cpu.pool import BlockShape
from prm_factory.engines.embedded.cpu.products import MOST_ROWS, PANEL_FIELDS
from prm_factory.engines.embedded.cpu.sharing import claim, shares
from prm_factory.engines.embedded.cpu.tile_attention import Scratch, Tile, blend, weigh
from prm_factory.engines.embedded.table import Table, tile_starts


def attention_for(table: Table, angles: Array, pool: Array, shape: BlockShape) -> Callable[..., None]:
    """`attend(layer, norms, epsilon, states, outputs)` for one pass. `angles` has each row's cosines and sines.

    It stores each row's key and value, and writes [row, head, size] outputs. `states` is [row, head, size], with the
    queries, then the keys, then the values. `norms` has the weights for queries and keys, or is empty.
    """
    threads, tile_rows = get_num_threads(), max(1, MOST_ROWS // shape.group)
    edges = np.append(tile_starts(table, tile_rows), len(table))
    heads, tiles = np.divmod(np.arange(shape.kv_heads * (len(edges) - 1)), len(edges) - 1)
    jobs = np.stack([heads, edges[tiles], edges[tiles + 1]], 1)
    tokens = sum(map(shape.room_for, table[:, [SHARED, OWN]].max(0).tolist()))
    scores = empty(threads, tile_rows * shape.group, tokens, dtype=np.float32)
    return partial(_attend, table, angles, pool, jobs, scores)


@kernel
def _attend(
    table: Any, angles: Any, pool: Any, jobs: Any, scores: Any,
    index: int, norms: Any, epsilon: float, states: Any, outputs: Any,
) -> None:  # fmt: skip
    _store_prompts(table, angles, pool, index, norms, epsilon, states, outputs)
    runs = shares(len(jobs), len(scores))
    for thread in prange(len(scores)):
        layer = _layer(table, angles, pool, index, norms, epsilon, states, outputs)
        _run_jobs(layer, jobs, scores[thread], at(outputs, 0), runs, np.intp(thread))


@routine
def _layer(
    table: Any, angles: Any, pool: Any, index: int, norms: Any, epsilon: float, states: Any, outputs: Any
) -> Layer:
    heads, size = outputs.shape[1:]
    kv_heads = (states.shape[1] - heads) // 2
    return Layer(
        at(table, 0), at(angles, 0), at(pool, 0), pool.shape[1], index * kv_heads,
        at(norms, 0), len(norms) > 0, epsilon, at(states, 0), heads, kv_heads, size,
    )  # fmt: skip


@routine
def _store_prompts(
    table: Any, angles: Any, pool: Any, index: int, norms: Any, epsilon: float, states: Any, outputs: Any
) -> None:
    """Other rows read these, so they go first. It takes arrays, so that Numba sees why it must keep that order."""
    layer = _layer(table, angles, pool, index, norms, epsilon, states, outputs)
    spare = scratch(layer.size, layer.states)
    for row in range(len(table)):
        for head in range(0 if layer.table[row * LINE + OWN] else layer.kv_heads):
            keep(layer, row, head, spare)


@routine
def _run_jobs(layer: Layer, jobs: Any, scores: Any, outputs: Any, runs: Any, thread: int) -> None:
    (queries, tokens), size, group = scores.shape, layer.size, layer.heads // layer.kv_heads
    stretches = queries // group * tokens // PAGE * (1 + size // VALUE_COLUMNS)
    work = Scratch(
        scratch(queries * size, outputs),
        at(scores, 0),
        scratch(queries, np.float32),
        scratch(queries, np.float32),
        scratch(queries * 2 * VALUE_COLUMNS, np.float32),
        scratch(PANEL_FIELDS * tokens // PAGE, np.intp),
        scratch(lookahead.FIELDS + 2 * stretches, np.intp),
    )
    job = claim(at(runs, 0), len(runs), thread)
    while job >= 0:
        head, first, end = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        lookahead.clear(work.queue)
        if job + 1 < len(jobs):
            for row in range(jobs[job + 1, 1], jobs[job + 1, 2]):
                fetch_states(layer, row, jobs[job + 1, 0])
                want_pages(at(layer.table, row * LINE), part_of(layer, jobs[job + 1, 0]), work.queue)
        tile = _prepare(layer, head, first, end, work.queries)
        weigh(tile, work)
        job = claim(at(runs, 0), len(runs), thread)  # after the writes below, it would wait for them
        blend(tile, work, at(outputs, (first * layer.heads + head * group) * size), layer.heads * size)


@routine
def _prepare(layer: Layer, head: int, first: int, end: int, queries: Any) -> Tile:
    """Stores the decoding rows' keys and values, and writes all the rows' queries."""
    group, shared, own = layer.heads // layer.kv_heads, 0, 0
    for row in range(first, end):
        line, rotated = at(layer.table, row * LINE), at(queries, (row - first) * group * layer.size)
        shared, own = max(shared, line[SHARED]), max(own, line[OWN])
        if line[OWN]:
            keep(layer, row, head, rotated)
        for member in range(group):
            rotate(layer, row, head * group + member, at(rotated, member * layer.size))
    stride = (blocks_for(shared) + blocks_for(own)) * PAGE
    return Tile(at(layer.table, first * LINE), end - first, group, part_of(layer, head), shared, stride)
