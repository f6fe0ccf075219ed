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

_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2].split(",")
MOST_ROWS = 6 if "+avx512f" in _FEATURES else 3  # their sums must fit into the registers
DEPTH_STEP = 2  # a depth is a multiple of this
PANEL_FIELDS = 4

_INDEX = ir.IntType(64)
_ENOUGH_SUMS = 12  # with fewer, each instruction waits for the one before it

binding.initialize_native_asmparser()


def beats_onednn(paired: bool) -> bool:
    """With AVX-512 it does, unless oneDNN can use AMX."""
    return "+avx512bf16" in _FEATURES and "+amx-bf16" not in _FEATURES if paired else "+avx512f" in _FEATURES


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
                tile = _Tile(builder, height, columns // LANES, paired=left.dtype != types.float32)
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
    halves = [factors]
    if paired:
        halves = [
            tuple(builder.shl(words, WORDS(16)) for words in factors),
            tuple(builder.and_(words, WORDS(-1 << 16)) for words in factors),
        ]
    for half in halves:
        sums = emit_call(builder, f"fmuladd.v{LANES}f32", FLOATS, *(builder.bitcast(w, FLOATS) for w in half), sums)
    return sums


@routine
def describe(panels: Any, nth: int, panel: Any, depth: int, ahead: int, pace: int) -> None:
    """Each level of depth also fetches `pace` more bytes into the cache, from the address `ahead` on."""
    fields = at(panels, nth * PANEL_FIELDS)
    fields[0], fields[1], fields[2], fields[3] = address(panel), depth, ahead, pace


class _Tile:
    """Emits the code for one height. A small tile sums odd and even levels apart."""

    def __init__(self, builder: Any, height: int, width: int, paired: bool) -> None:
        self._builder, self._height, self._width, self._paired = builder, height, width, paired
        self._ways = DEPTH_STEP if height * width < _ENOUGH_SUMS and MOST_ROWS > 3 else 1
        cells = product(range(self._ways), range(height), range(width))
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
            with cgutils.for_range_slice(builder, _INDEX(0), depth, _INDEX(DEPTH_STEP)) as (first, _):
                for step in range(DEPTH_STEP):
                    level = builder.add(first, _INDEX(step))
                    wanted = builder.add(ahead, builder.mul(level, pace))
                    for line in range(self._width // 2):
                        emit_prefetch(builder, builder.add(wanted, _INDEX(line * CACHE_LINE)))
                    self._add_level(rows, right, level, step % self._ways)

    def write(self, sums: Any, stride: Any) -> None:
        builder = self._builder
        for row, vector in product(range(self._height), range(self._width)):
            total, *others = (builder.load(self._sums[way, row, vector]) for way in range(self._ways))
            for other in others:
                total = builder.fadd(total, other)
            builder.store(total, builder.gep(self._row(sums, stride, row, FLOATS), [_INDEX(vector)]), align=4)

    def _add_level(self, rows: list[Any], right: Any, level: Any, way: int) -> None:
        builder = self._builder
        columns = [builder.load(self._past(right, level, self._width, n), align=4) for n in range(self._width)]
        for row, words in enumerate(rows):
            spread = emit_spread(builder, builder.load(builder.gep(words, [level])))
            for vector, column in enumerate(columns):
                cell = self._sums[way, row, vector]
                builder.store(emit_dot(builder, self._paired, builder.load(cell), column, spread), cell)

    def _row(self, start: Any, stride: Any, row: int, element: Any) -> Any:
        return self._builder.bitcast(self._past(start, stride, row, 0), element.as_pointer())

    def _past(self, start: Any, index: Any, times: int, plus: int) -> Any:
        return self._builder.gep(start, [self._builder.add(self._builder.mul(index, _INDEX(times)), _INDEX(plus))])
