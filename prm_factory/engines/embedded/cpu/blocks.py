"""How the kernels keep keys and values: in blocks of PAGE tokens that are ready to be multiplied.

A block is for one part, which is a layer's kv head. Its keys are one panel, with a column for each token. Its values
follow, as a panel for every PAGE dimensions, with the tokens as depth. A page is one block for each part, and a trunk
is a run of blocks for each. `line` points to a row's line of the table.
"""

from typing import Any, NamedTuple

import numpy as np

from prm_factory.engines.embedded.cache import PAGE
from prm_factory.engines.embedded.cpu.compiling import address, at, per_word, pointer, routine
from prm_factory.engines.embedded.table import Column

TRUNK, TRUNK_LENGTH, SHARED, OWN, PAGES = (
    int(Column[name]) for name in ("TRUNK", "TRUNK_LENGTH", "SHARED", "OWN", "PAGES")
)
LINE = len(Column)


class Part(NamedTuple):
    pool: Any  # points to the first page
    parts: int
    size: int  # of a head
    number: int


@routine
def blocks_for(tokens: int) -> int:
    return (tokens + PAGE - 1) // PAGE


@routine
def trunk_block(line: Any, part: Part, nth: int) -> Any:
    block = part.number * blocks_for(line[TRUNK_LENGTH]) + nth
    return at(pointer(line[TRUNK], part.pool), block * 2 * PAGE * part.size)


@routine
def page_block(line: Any, part: Part, nth: int) -> Any:
    return at(part.pool, (pointer(line[PAGES], np.int32)[nth] * part.parts + part.number) * 2 * PAGE * part.size)


@routine
def write_token(line: Any, part: Part, key: Any, value: Any) -> None:
    (nth, slot), pair = divmod((line[OWN] if line[OWN] else line[SHARED]) - 1, PAGE), per_word(key)
    keys = page_block(line, part, nth) if line[OWN] else trunk_block(line, part, nth)
    words, column = pointer(address(key), np.int32), pointer(address(keys), np.int32)
    values = at(keys, PAGE * part.size)
    for level in range(part.size // pair):
        column[level * PAGE + slot] = words[level]
    if slot == 0:  # unused slots get no weight, but a NaN left in one would survive that
        for index in range(PAGE * part.size):
            values[index] = 0
    for start in range(0, part.size, PAGE):
        level = at(values, start * PAGE + slot // pair * PAGE * pair + slot % pair)
        for index in range(PAGE):
            level[index * pair] = value[start + index]
