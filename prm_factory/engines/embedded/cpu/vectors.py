"""A Numba type for LANES float32 numbers. Numba's own loops become vector code only when they are long.

In memory the numbers are float32, or bfloat16 as their bits in a uint16. Where a vector is expected, a number will do.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model
from numpy.polynomial import Chebyshev, Polynomial

from prm_factory.engines.embedded.cpu.compiling import routine

LANES, CACHE_LINE = 16, 64
LOG2_E = math.log2(math.e)
WORD = ir.IntType(32)
FLOATS, WORDS, _HALVES = (ir.VectorType(lane, LANES) for lane in (ir.FloatType(), WORD, ir.IntType(16)))
_DEGREES = {types.float32: 5, types.uint16: 3}  # of a series for 2**x that is as exact as the type, within a half of 0
_EXPONENT_BIAS, _FRACTION_BITS = 127, 23


class _Vector(types.Type):  # type: ignore[misc]
    pass


VECTOR = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, FLOATS))


def emit_call(builder: Any, name: str, result: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}"), arguments, fastmath=flags)


def emit_spread(builder: Any, number: Any) -> Any:
    one = builder.insert_element(ir.VectorType(number.type, LANES)(None), number, WORD(0))
    return builder.shuffle_vector(one, one, WORDS(None))


def emit_prefetch(builder: Any, address: Any) -> None:
    read, into_the_first_level, data = WORD(0), WORD(3), WORD(1)
    place = builder.inttoptr(address, cgutils.voidptr_t)
    emit_call(builder, "prefetch.p0", ir.VoidType(), place, read, into_the_first_level, data)


def _operation(emit: Callable[..., Any], result: Any = VECTOR) -> Any:
    """`emit` takes a builder and vectors."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = [
            value if kind == VECTOR else emit_spread(builder, context.cast(builder, value, kind, types.float32))
            for kind, value in zip(signature.args, arguments, strict=True)
        ]
        return emit(builder, *vectors)

    typers: dict[int, Callable[..., Any]] = {
        2: lambda _, a: (result(a), lower),
        3: lambda _, a, b: (result(a, b), lower),
        5: lambda _, a, b, c, d: (result(a, b, c, d), lower),
    }
    return intrinsic(typers[emit.__code__.co_argcount])


def _define(symbol: Any, instruction: str) -> None:
    operation = _operation(lambda builder, left, right: getattr(builder, instruction)(left, right, flags=["contract"]))

    @overload(symbol, inline="always")
    def choose(left, right):  # type: ignore[no-untyped-def]
        return (lambda left, right: operation(left, right)) if VECTOR in (left, right) else None


for _symbol, _instruction in {"add": "fadd", "iadd": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _symbol), _instruction)


def _emit_where_below(builder: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", left, right), then, otherwise)


@intrinsic
def exp2(_: Any, power: Any, like: Any) -> Any:
    """As exact as the numbers that `like` points to. For a power below 128; 0 far below 0, and NaN for NaN."""
    series = Chebyshev.interpolate(np.exp2, _DEGREES[like.dtype], [-0.5, 0.5]).convert(kind=Polynomial).coef.tolist()
    return VECTOR(VECTOR, like), lambda _, builder, __, arguments: _emit_exp2(builder, arguments[0], series)


def _emit_exp2(builder: Any, power: Any, terms: list[Any]) -> Any:
    power = _emit_where_below(builder, power, lowest := FLOATS(-_EXPONENT_BIAS), lowest, power)
    # Adding this leaves the nearest whole number, plus the bias, in the lowest bits.
    shifted = builder.fadd(power, shift := FLOATS(2**_FRACTION_BITS + _EXPONENT_BIAS))
    rest, series = builder.fsub(power, builder.fsub(shifted, shift)), FLOATS(terms[-1])
    for term in reversed(terms[:-1]):
        series = emit_call(builder, f"fmuladd.v{LANES}f32", FLOATS, series, rest, FLOATS(term))
    scale = builder.shl(builder.bitcast(shifted, WORDS), WORDS(_FRACTION_BITS))
    return builder.fmul(series, builder.bitcast(scale, FLOATS))


def _reduction(name: str, flags: tuple[str, ...], *start: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        return emit_call(builder, f"vector.reduce.{name}.v{LANES}f32", ir.FloatType(), *start, vector, flags=flags)

    return _operation(emit, types.float32)


spread = _operation(lambda _, number: number)
lane_numbers = intrinsic(lambda _: (VECTOR(), lambda *_: FLOATS(list(map(float, range(LANES))))))
where_below = _operation(_emit_where_below)
total = _reduction("fadd", ("reassoc", "nsz"), ir.FloatType()(0))
_highest = _reduction("fmax", ("reassoc", "nsz", "nnan"))  # minding NaN, it would go lane by lane


@intrinsic
def load(_: Any, numbers: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = builder.load(_place(builder, numbers, *arguments), align=1)
        if numbers.dtype == types.float32:
            return vector
        return builder.bitcast(builder.shl(builder.zext(vector, WORDS), WORDS(16)), FLOATS)

    return VECTOR(numbers, types.intp), emit


@intrinsic
def store(_: Any, numbers: Any, index: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        stored = arguments[2]
        if numbers.dtype != types.float32:
            rounded = builder.add(builder.bitcast(stored, WORDS), WORDS(0x8000))
            stored = builder.trunc(builder.lshr(rounded, WORDS(16)), _HALVES)
        builder.store(stored, _place(builder, numbers, *arguments[:2]), align=1)

    return types.void(numbers, types.intp, VECTOR), emit


@intrinsic
def store_in_words(_: Any, words: Any, is_second: Any, numbers: Any) -> Any:
    """Copies LANES numbers, each into a word. A bfloat16 that is first in its word clears the other half."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        place = builder.bitcast(arguments[0], WORDS.as_pointer())
        new = builder.load(_place(builder, numbers, arguments[2], WORD(0)), align=1)
        if numbers.dtype == types.float32:
            new = builder.bitcast(new, WORDS)
        else:
            new, first = builder.zext(new, WORDS), builder.and_(builder.load(place, align=1), WORDS(0xFFFF))
            new = builder.select(arguments[1], builder.or_(first, builder.shl(new, WORDS(16))), new)
        builder.store(new, place, align=1)

    return types.void(words, types.boolean, numbers), emit


@routine
def whole_vectors(count: int) -> int:
    return count + -count % LANES


@routine
def highest(numbers: Any, count: int) -> Any:
    peaks = load(numbers, 0)
    for index in range(LANES, count, LANES):
        peaks = where_below(peaks, load(numbers, index), load(numbers, index), peaks)
    return _highest(peaks)


@intrinsic
def prefetch(_: Any, address: Any) -> Any:
    return types.void(types.intp), lambda _, builder, __, arguments: emit_prefetch(builder, *arguments)


def _place(builder: Any, kind: Any, numbers: Any, index: Any) -> Any:
    lanes = FLOATS if kind.dtype == types.float32 else _HALVES
    return builder.bitcast(builder.gep(numbers, [index]), lanes.as_pointer())
