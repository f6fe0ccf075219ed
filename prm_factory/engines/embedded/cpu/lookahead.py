"""Hands out the memory to fetch into the cache, a line in each beat. A processor drops fetches that come in bursts.

A beat is about a dozen vector products. A queue is a pointer to whole numbers: the fields below, then the start and end
of each stretch of memory.
"""

from typing import Any

from prm_factory.engines.embedded.cpu.compiling import address, at, routine
from prm_factory.engines.embedded.cpu.vectors import CACHE_LINE

_NEXT, _END, FIELDS = range(3)


@routine
def clear(queue: Any) -> None:
    queue[_NEXT] = queue[_END] = FIELDS


@routine
def want(queue: Any, numbers: Any, count: int) -> None:
    queue[queue[_END]], queue[queue[_END] + 1] = address(numbers), address(at(numbers, count))
    queue[_END] += 2


@routine
def take(queue: Any, beats: int) -> tuple[int, int]:
    """Where to fetch from, and how many bytes in each beat. They stop at the end of a stretch."""
    if queue[_NEXT] == queue[_END]:
        return address(queue), 0
    start, end = queue[queue[_NEXT]], queue[queue[_NEXT] + 1]
    queue[queue[_NEXT]] += beats * CACHE_LINE
    if queue[queue[_NEXT]] < end:
        return start, CACHE_LINE
    queue[_NEXT] += 2
    return start, (end - start + beats - 1) // beats
