"""The queries, keys and values that a layer has just made, on their way into attention."""

from typing import Any, NamedTuple

from prm_factory.engines.embedded.cache import PAGE
from prm_factory.engines.embedded.cpu.blocks import LINE, Part, write_token
from prm_factory.engines.embedded.cpu.compiling import address, at, routine
from prm_factory.engines.embedded.cpu.norm import normalise
from prm_factory.engines.embedded.cpu.vectors import CACHE_LINE, LANES, load, prefetch, store


class Layer(NamedTuple):
    """The attention kernel's arguments, with pointers for arrays."""

    table: Any
    angles: Any
    pool: Any
    pages: int
    first_part: int
    norms: Any
    has_norms: bool
    epsilon: float
    states: Any
    heads: int
    kv_heads: int
    size: int


@routine
def part_of(layer: Layer, kv_head: int) -> Part:
    number = layer.first_part + kv_head
    return Part(at(layer.pool, number * layer.pages * 2 * PAGE * layer.size), layer.size, number)


@routine
def fetch_states(layer: Layer, row: int, kv_head: int) -> None:
    """Another core may have written them."""
    group, key = layer.heads // layer.kv_heads, layer.heads + kv_head
    for head, count in ((kv_head * group, group), (key, 1), (key + layer.kv_heads, 1)):
        for place in range(address(_state(layer, row, head)), address(_state(layer, row, head + count)), CACHE_LINE):
            prefetch(place)


@routine
def keep(layer: Layer, row: int, kv_head: int, spare: Any) -> None:
    """Writes the row's key and value into its block. `spare` has room for a head."""
    key = layer.heads + kv_head
    rotate(layer, row, key, spare)
    write_token(at(layer.table, row * LINE), part_of(layer, kv_head), spare, _state(layer, row, key + layer.kv_heads))


@routine
def rotate(layer: Layer, row: int, head: int, rotated: Any) -> None:
    size, half, state = layer.size, layer.size // 2, _state(layer, row, head)
    if layer.has_norms:
        normalise(at(layer.norms, size * (head >= layer.heads)), layer.epsilon, size, state, rotated)
        state = rotated
    for index in range(0, half, LANES):
        cos, sin = load(layer.angles, 2 * row * size + index), load(layer.angles, (2 * row + 1) * size + half + index)
        first, second = load(state, index), load(state, half + index)
        store(rotated, index, first * cos - second * sin)
        store(rotated, half + index, second * cos + first * sin)


@routine
def _state(layer: Layer, row: int, head: int) -> Any:
    return at(layer.states, (row * (layer.heads + 2 * layer.kv_heads) + head) * layer.size)
