"""The one matrix product that serves weights, keys and values: a few rows times a panel, summed in registers.

A panel is [depth, columns] words of 32 bits. A word is a float32, or two bfloat16 that follow each other in depth.
"""

from itertools import product
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.core.registry import cpu_target
from numba.extending import intrinsic

from prm_factory.engines.embedded.cpu.compiling import address, at, routine
from prm_factory.engines.embedded.cpu.vectors import (
    CACHE_LINE,
    FLOATS,
    LANES,
    WORD,
    WORDS,
    emit_call,
    emit_prefetch,
    emit_spread,
)

_, PROCESSOR, _LISTED = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = _LISTED.split(",")
_IS_AVX512 = "+avx512f" in _FEATURES
IS_AVX2 = {"+avx2", "+fma"} <= set(_FEATURES) and not _IS_AVX512
_REGISTERS = 28 if _IS_AVX512 else 7  # in vectors, for a tile's sums and one level of its panel
_ENOUGH_SUMS = 12 if _IS_AVX512 else 4  # with fewer, each instruction waits for the one before it
WEIGHT_COLUMNS = 64 if _IS_AVX512 else 32  # of a panel; a tile passes over a wider one several times
MOST_ROWS = 6
DEPTH_STEP = 2  # a depth is a multiple of this
PANEL_FIELDS = 4

_INDEX = ir.IntType(64)

binding.initialize_native_asmparser()


def beats_onednn(paired: bool) -> bool:
    """With AVX2 or AVX-512 it does, unless oneDNN can use AMX."""
    if paired and _IS_AVX512:
        return "+avx512bf16" in _FEATURES and "+amx-bf16" not in _FEATURES
    return IS_AVX2 or _IS_AVX512


def multiplier(columns: int) -> Any:
    """`multiply(sums, sums_stride, left, left_stride, rows, panels, count)` for panels of this width.

    It writes [rows, columns] float32 sums, for up to `MOST_ROWS` rows. The right side is `count` panels, one below the
    other, and `describe` has written them into `panels`, which has `PANEL_FIELDS` numbers for each.
    """

    @intrinsic
    def multiply(
        _: Any, sums: Any, sums_stride: Any, left: Any, left_stride: Any, rows: Any, panels: Any, count: Any
    ) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
            switch = builder.switch(values[4], done := builder.append_basic_block())
            for height in range(1, MOST_ROWS + 1):
                switch.add_case(height, case := builder.append_basic_block())
                builder.position_at_end(case)
                strip = min(columns // LANES, 1 << (_REGISTERS // (height + 1)).bit_length() - 1)
                for first in range(0, columns // LANES, strip):
                    tile = _Tile(builder, height, range(first, first + strip), columns, left.dtype != types.float32)
                    tile.add(*values[2:4], *values[5:])
                    tile.write(*values[:2])
                builder.branch(done)
            builder.position_at_end(done)

        number = types.intp
        return types.void(sums, number, left, number, number, panels, number), emit

    return multiply


def emit_dot(builder: Any, paired: bool, sums: Any, *factors: Any) -> Any:
    """`sums` plus the products of two vectors of words."""
    if paired and "+avx512bf16" in _FEATURES:
        # As assembly, the order holds. LLVM would load far ahead, and run out of registers.
        kind = ir.FunctionType(FLOATS, [FLOATS, WORDS, WORDS])
        return builder.asm(kind, "vdpbf16ps $3, $2, $0", "=v,0,v,v", [sums, *factors], side_effect=True)
    for half in range(1 + paired):
        sums = _emit_multiply_add(builder, sums, *(_emit_floats(builder, words, paired, half) for words in factors))
    return sums


def _emit_floats(builder: Any, words: Any, paired: bool, half: int) -> Any:
    if paired:
        words = builder.and_(words, WORDS(-1 << 16)) if half else builder.shl(words, WORDS(16))
    return builder.bitcast(words, FLOATS)


def _emit_multiply_add(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    if not IS_AVX2:
        return emit_call(builder, f"fmuladd.v{LANES}f32", FLOATS, left, right, sums)
    # A vector is two registers here, and again only assembly keeps LLVM from running out of them.
    part, lanes, results = ir.VectorType(ir.FloatType(), LANES // 2), list(range(LANES)), []
    for picks in lanes[: LANES // 2], lanes[LANES // 2 :]:
        parts = [builder.shuffle_vector(v, v, ir.VectorType(WORD, LANES // 2)(picks)) for v in (sums, left, right)]
        kind = ir.FunctionType(part, [part] * 3)
        results.append(builder.asm(kind, "vfmadd231ps $3, $2, $0", "=x,0,x,x", parts, side_effect=True))
    return builder.shuffle_vector(*results, WORDS(lanes))


@routine
def describe(panels: Any, nth: int, panel: Any, depth: int, ahead: int, pace: int) -> None:
    """Each level of depth also fetches `pace` more bytes into the cache, from the address `ahead` on."""
    fields = at(panels, nth * PANEL_FIELDS)
    fields[0], fields[1], fields[2], fields[3] = address(panel), depth, ahead, pace


class _Tile:
    """Emits the code for one height and some of a panel's vectors. A small tile sums odd and even levels apart."""

    def __init__(self, builder: Any, height: int, vectors: range, columns: int, paired: bool) -> None:
        self._builder, self._height, self._vectors, self._paired = builder, height, vectors, paired
        self._width = columns // LANES
        self._ways = DEPTH_STEP if height * len(vectors) < _ENOUGH_SUMS else 1
        cells = product(range(self._ways), range(height), vectors)
        self._sums = {cell: cgutils.alloca_once_value(builder, FLOATS(None)) for cell in cells}

    def add(self, left: Any, stride: Any, panels: Any, count: Any) -> None:
        builder = self._builder
        levels_above = cgutils.alloca_once_value(builder, _INDEX(0))
        with cgutils.for_range(builder, count) as panel:
            fields = (self._past(panels, panel.index, PANEL_FIELDS, field) for field in range(PANEL_FIELDS))
            start, depth, ahead, pace = map(builder.load, fields)
            right, passed = builder.inttoptr(start, WORDS.as_pointer()), builder.load(levels_above)
            builder.store(builder.add(passed, depth), levels_above)
            rows = [builder.gep(self._row(left, stride, row, WORD), [passed]) for row in range(self._height)]
            if IS_AVX2:  # unless their origin is hidden, LLVM derives each row from the last at every level
                rows = [builder.asm(ir.FunctionType(row.type, [row.type]), "", "=r,0", [row], False) for row in rows]
            with cgutils.for_range_slice(builder, _INDEX(0), depth, _INDEX(DEPTH_STEP)) as (first, _):
                for step in range(DEPTH_STEP):
                    level = builder.add(first, _INDEX(step))
                    wanted = builder.add(ahead, builder.mul(level, pace))
                    for line in range(self._vectors.start // 2, (self._vectors.stop + 1) // 2):
                        emit_prefetch(builder, builder.add(wanted, _INDEX(line * CACHE_LINE)))
                    self._add_level(rows, right, level, step % self._ways)

    def write(self, sums: Any, stride: Any) -> None:
        builder = self._builder
        for row, vector in product(range(self._height), self._vectors):
            total, *others = (builder.load(self._sums[way, row, vector]) for way in range(self._ways))
            for other in others:
                total = builder.fadd(total, other)
            builder.store(total, builder.gep(self._row(sums, stride, row, FLOATS), [_INDEX(vector)]), align=4)

    def _add_level(self, rows: list[Any], right: Any, level: Any, way: int) -> None:
        builder = self._builder
        columns = [builder.load(self._past(right, level, self._width, n), align=4) for n in self._vectors]
        for row, words in enumerate(rows):
            spread = emit_spread(builder, builder.load(builder.gep(words, [level])))
            for vector, column in zip(self._vectors, columns, strict=True):
                cell = self._sums[way, row, vector]
                builder.store(emit_dot(builder, self._paired, builder.load(cell), column, spread), cell)

    def _row(self, start: Any, stride: Any, row: int, element: Any) -> Any:
        return self._builder.bitcast(self._past(start, stride, row, 0), element.as_pointer())

    def _past(self, start: Any, index: Any, times: int, plus: int) -> Any:
        return self._builder.gep(start, [self._builder.add(self._builder.mul(index, _INDEX(times)), _INDEX(plus))])
