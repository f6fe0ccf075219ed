"""How the kernels are compiled, and how they reach memory. Slices would count references and check signs."""

from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

import numba
from numba import types
from numba.extending import intrinsic

routine: Any = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True, error_model="numpy")


def kernel(function: Any) -> Any:
    """Kept on disk once compiled. Numba would miss a change to a routine in another file, so the name shows it."""
    function.__qualname__ += f"_{_fingerprint():x}"
    compiled = numba.njit(function, parallel=True, nogil=True, error_model="numpy")
    with suppress(RuntimeError):  # nowhere to write
        compiled.enable_caching()
    return compiled


@cache
def _fingerprint() -> int:
    return crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parents[1].rglob("*.py")))))


@intrinsic
def at(_: Any, start: Any, offset: Any) -> Any:
    """A pointer to an element of an array, or past another pointer. It does not keep the array alive."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = arguments[0]
        if isinstance(start, types.Array):
            first = context.make_array(start)(context, builder, first).data
        return builder.gep(first, [arguments[1]])

    return types.CPointer(start.dtype)(start, types.intp), emit


@intrinsic
def pointer(_: Any, address: Any, like: Any) -> Any:
    """To the address, with the elements of another pointer or of a NumPy type."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(like.dtype)(types.intp, like), emit


@intrinsic
def address(_: Any, place: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], context.get_value_type(types.intp))

    return types.intp(place), emit


@intrinsic
def per_word(_: Any, numbers: Any) -> Any:
    """How many of these fit into 32 bits."""
    return types.intp(numbers), lambda context, *_: context.get_constant(types.intp, 32 // numbers.dtype.bitwidth)


@intrinsic
def scratch(_: Any, count: Any, like: Any) -> Any:
    """Room on the stack, until the routine returns."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        room = builder.alloca(context.get_data_type(like.dtype), arguments[0])
        room.align = 64
        return room

    return types.CPointer(like.dtype)(types.intp, like), emit
