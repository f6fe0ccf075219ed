"""How the kernels keep keys and values: in blocks of PAGE tokens that are ready to be multiplied.

A block is for one part, which is a layer's kv head. A page is one block for each part, and a trunk is a run of blocks
for each. A trunk's keys are a panel, with a column for each token. A page's are bundles for `dots`, so that a step
touches less memory. The values follow, as a panel for every VALUE_COLUMNS dimensions, with the tokens as depth. `line`
points to a row's line of the table.
"""

from typing import Any, NamedTuple

import numpy as np

from prm_factory.engines.embedded.cache import PAGE
from prm_factory.engines.embedded.cpu import lookahead
from prm_factory.engines.embedded.cpu.compiling import address, at, per_word, pointer, routine
from prm_factory.engines.embedded.cpu.dots import write_key
from prm_factory.engines.embedded.cpu.products import DEPTH_STEP
from prm_factory.engines.embedded.cpu.vectors import LANES, store_in_words, whole_vectors
from prm_factory.engines.embedded.table import Column

TRUNK, TRUNK_LENGTH, SHARED, OWN, PAGES = (
    int(Column[name]) for name in ("TRUNK", "TRUNK_LENGTH", "SHARED", "OWN", "PAGES")
)
LINE = len(Column)
VALUE_COLUMNS = 64


class Part(NamedTuple):
    blocks: Any  # points to the first of its blocks in the pool
    size: int  # of a head
    number: int


@routine
def blocks_for(tokens: int) -> int:
    return (tokens + PAGE - 1) // PAGE


@routine
def trunk_block(line: Any, part: Part, nth: int) -> Any:
    block = part.number * blocks_for(line[TRUNK_LENGTH]) + nth
    return at(pointer(line[TRUNK], part.blocks), block * 2 * PAGE * part.size)


@routine
def page_block(line: Any, part: Part, nth: int) -> Any:
    return at(part.blocks, pointer(line[PAGES], np.int32)[nth] * 2 * PAGE * part.size)


@routine
def key_bundle(line: Any, part: Part, token: int) -> Any:
    return at(page_block(line, part, token // PAGE), token % PAGE // LANES * LANES * part.size)


@routine
def value_panel(block: Any, part: Part, dimension: int) -> Any:
    return at(block, (part.size + dimension) * PAGE)


@routine
def value_depth(block: Any, tokens: int) -> int:
    """How many levels are in use, with so many tokens in this block and after it."""
    step: int = DEPTH_STEP * per_word(block)
    return (min(tokens, PAGE) + step - 1) // step * DEPTH_STEP


@routine
def want_pages(line: Any, part: Part, queue: Any) -> None:
    for nth in range(blocks_for(line[OWN])):
        block, tokens = page_block(line, part, nth), line[OWN] - nth * PAGE
        if tokens >= PAGE:
            lookahead.want(queue, block, 2 * PAGE * part.size)
            continue
        lookahead.want(queue, block, whole_vectors(tokens) * part.size)
        for start in range(0, part.size, VALUE_COLUMNS):
            used = value_depth(block, tokens) * per_word(block) * VALUE_COLUMNS
            lookahead.want(queue, value_panel(block, part, start), used)


@routine
def write_token(line: Any, part: Part, key: Any, value: Any) -> None:
    token = (line[OWN] if line[OWN] else line[SHARED]) - 1
    nth, slot = divmod(token, PAGE)
    if line[OWN]:
        block = page_block(line, part, nth)
        write_key(key_bundle(line, part, token), slot % LANES, key, part.size)
    else:
        block = trunk_block(line, part, nth)
        words, column = pointer(address(key), np.int32), pointer(address(block), np.int32)
        for level in range(part.size // per_word(key)):
            column[level * PAGE + slot] = words[level]
    for start in range(0, part.size, VALUE_COLUMNS):
        _write_value(value_panel(block, part, start), slot, at(value, start))


@routine
def _write_value(panel: Any, slot: int, value: Any) -> None:
    pair = per_word(value)
    level = at(pointer(address(panel), np.int32), slot // pair * VALUE_COLUMNS)
    if slot % (DEPTH_STEP * pair) == 0:  # unused slots get no weight, but a NaN left in one would survive that
        for index in range(DEPTH_STEP * VALUE_COLUMNS):
            level[index] = 0
    for index in range(0, VALUE_COLUMNS, LANES):
        store_in_words(at(level, index), slot % pair, at(value, index))
