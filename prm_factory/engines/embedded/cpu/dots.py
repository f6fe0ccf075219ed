"""One query times a bundle of keys.

A bundle is [piece, key, LANES] words for LANES keys. A key lies in few cache lines, where a panel's column has one for
each word.
"""

from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from prm_factory.engines.embedded.cpu.compiling import address, per_word, pointer, routine
from prm_factory.engines.embedded.cpu.products import emit_dot
from prm_factory.engines.embedded.cpu.vectors import FLOATS, LANES, VECTOR, WORDS, load, store

_QUARTER = LANES // 4
# Which lanes of two vectors hold the first number of each pair, and how far on the second is. A processor shuffles
# fastest within a quarter, so those rounds, which have the most vectors, come first.
_WITHIN = [start + side + pair for start in range(0, LANES, _QUARTER) for side in (0, LANES) for pair in (0, 2)], 1
_ACROSS = [start + lane for start in range(0, 2 * LANES, 2 * _QUARTER) for lane in range(_QUARTER)], _QUARTER


@routine
def write_key(bundle: Any, slot: int, key: Any, size: int) -> None:
    source, target = pointer(address(key), np.float32), pointer(address(bundle), np.float32)
    for word in range(0, size // per_word(key), LANES):
        store(target, (word + slot) * LANES, load(source, word))


@intrinsic
def dots(_: Any, query: Any, bundle: Any, size: Any) -> Any:
    paired = query.dtype != types.float32

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pieces, keys = (builder.bitcast(start, WORDS.as_pointer()) for start in arguments[:2])
        number = arguments[2].type
        cells = [cgutils.alloca_once_value(builder, FLOATS(None)) for _ in range(LANES)]
        with cgutils.for_range(builder, builder.udiv(arguments[2], number(LANES * (1 + paired)))) as loop:
            piece = builder.load(builder.gep(pieces, [loop.index]), align=4)
            first = builder.gep(keys, [builder.mul(loop.index, number(LANES))])
            for slot, cell in enumerate(cells):
                key = builder.load(builder.gep(first, [number(slot)]), align=4)
                builder.store(emit_dot(builder, paired, builder.load(cell), key, piece), cell)
        return _emit_totals(builder, [builder.load(cell) for cell in cells])

    return VECTOR(query, bundle, types.intp), emit


def _emit_totals(builder: Any, vectors: list[Any]) -> Any:
    """Lane n of the result is the total of vector n."""
    for firsts, distance in (_WITHIN, _WITHIN, _ACROSS, _ACROSS):
        picks = WORDS(firsts), WORDS([lane + distance for lane in firsts])
        vectors = [
            builder.fadd(*(builder.shuffle_vector(left, right, pick) for pick in picks))
            for left, right in zip(vectors[::2], vectors[1::2], strict=True)
        ]
    return vectors[0]
