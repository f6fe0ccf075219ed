"""A layer's attention as one kernel. It shares out jobs, each of which is one kv head for a tile of rows.

Jobs go head by head, so a trunk stays in the cache. Pages come from memory, and each job fetches the next one's.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba import get_num_threads, prange

from prm_factory.engines.embedded.cache import PAGE
from prm_factory.engines.embedded.cpu import lookahead
from prm_factory.engines.embedded.cpu.arrays import Array, empty
from prm_factory.engines.embedded.cpu.blocks import LINE, OWN, SHARED, Part, blocks_for, page_block, write_token
from prm_factory.engines.embedded.cpu.compiling import address, at, kernel, per_word, routine, scratch
from prm_factory.engines.embedded.cpu.norm import normalise
from prm_factory.engines.embedded.cpu.pool import BlockShape
from prm_factory.engines.embedded.cpu.products import MOST_ROWS
from prm_factory.engines.embedded.cpu.sharing import claim, shares
from prm_factory.engines.embedded.cpu.tile_attention import Scratch, Tile, blend, weigh
from prm_factory.engines.embedded.cpu.vectors import LANES, load, store
from prm_factory.engines.embedded.table import Table, tile_starts


class _Layer(NamedTuple):
    """The kernel's arguments, with pointers for arrays."""

    table: Any
    angles: Any
    pool: Any
    parts: int
    first_part: int
    norms: Any
    has_norms: bool
    epsilon: float
    states: Any
    heads: int
    kv_heads: int
    size: int


def attention_for(table: Table, angles: Array, pool: Array, shape: BlockShape) -> Callable[..., None]:
    """`attend(layer, norms, epsilon, states, outputs)` for one pass. `angles` has each row's cosines and sines.

    It stores each row's key and value, and writes [row, head, size] outputs. `states` is [row, head, size], with the
    queries, then the keys, then the values; it is spoilt. `norms` has the weights for queries and keys, or is empty.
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
) -> _Layer:
    heads, size = outputs.shape[1:]
    kv_heads = (states.shape[1] - heads) // 2
    return _Layer(
        at(table, 0), at(angles, 0), at(pool, 0), pool.shape[1], index * kv_heads,
        at(norms, 0), len(norms) > 0, epsilon, at(states, 0), heads, kv_heads, size,
    )  # fmt: skip


@routine
def _store_prompts(
    table: Any, angles: Any, pool: Any, index: int, norms: Any, epsilon: float, states: Any, outputs: Any
) -> None:
    """Other rows read these, so they go first. It takes arrays, so that Numba sees why it must keep that order."""
    layer = _layer(table, angles, pool, index, norms, epsilon, states, outputs)
    for row in range(len(table)):
        for head in range(0 if layer.table[row * LINE + OWN] else layer.kv_heads):
            _store(layer, row, head)


@routine
def _run_jobs(layer: _Layer, jobs: Any, scores: Any, outputs: Any, runs: Any, thread: int) -> None:
    (queries, tokens), size, group = scores.shape, layer.size, layer.heads // layer.kv_heads
    work = Scratch(
        scratch(queries * size, outputs),
        at(scores, 0),
        scratch(queries, np.float32),
        scratch(queries * 2 * PAGE, np.float32),
        scratch(2 * tokens // PAGE, np.intp),
        scratch(lookahead.FIELDS + queries // group * tokens // PAGE, np.intp),
    )
    job = claim(at(runs, 0), len(runs), thread)
    while job >= 0:
        head, first, end = jobs[job, 0], jobs[job, 1], jobs[job, 2]
        lookahead.clear(work.queue, 2 * PAGE * size * 4 // per_word(outputs))
        if job + 1 < len(jobs):
            _want_pages(layer, jobs[job + 1, 0], jobs[job + 1, 1], jobs[job + 1, 2], work.queue)
        shared = own = 0
        for row in range(first, end):
            line = at(layer.table, row * LINE)
            shared, own = max(shared, blocks_for(line[SHARED])), max(own, blocks_for(line[OWN]))
            for member in range(group):
                _rotate(layer, row, head * group + member, at(work.queries, ((row - first) * group + member) * size))
            if line[OWN]:
                _store(layer, row, head)
        tile = Tile(
            at(layer.table, first * LINE), end - first, group, _part(layer, head), shared, (shared + own) * PAGE
        )
        weigh(tile, work)
        blend(tile, work, at(outputs, (first * layer.heads + head * group) * size), layer.heads * size)
        job = claim(at(runs, 0), len(runs), thread)


@routine
def _want_pages(layer: _Layer, head: int, first: int, end: int, queue: Any) -> None:
    for row in range(first, end):
        line = at(layer.table, row * LINE)
        for page in range(blocks_for(line[OWN])):
            lookahead.want(queue, address(page_block(line, _part(layer, head), page)))


@routine
def _store(layer: _Layer, row: int, head: int) -> None:
    key = _state(layer, row, layer.heads + head)
    _rotate(layer, row, layer.heads + head, key)
    write_token(at(layer.table, row * LINE), _part(layer, head), key, at(key, layer.kv_heads * layer.size))


@routine
def _rotate(layer: _Layer, row: int, head: int, rotated: Any) -> None:
    size, half, state = layer.size, layer.size // 2, _state(layer, row, head)
    if layer.has_norms:
        normalise(at(layer.norms, size * (head >= layer.heads)), layer.epsilon, size, state, state)
    for index in range(0, half, LANES):
        cos, sin = load(layer.angles, 2 * row * size + index), load(layer.angles, (2 * row + 1) * size + half + index)
        first, second = load(state, index), load(state, half + index)
        store(rotated, index, first * cos - second * sin)
        store(rotated, half + index, second * cos + first * sin)


@routine
def _state(layer: _Layer, row: int, head: int) -> Any:
    return at(layer.states, (row * (layer.heads + 2 * layer.kv_heads) + head) * layer.size)


@routine
def _part(layer: _Layer, head: int) -> Part:
    return Part(layer.pool, layer.parts, layer.size, layer.first_part + head)
