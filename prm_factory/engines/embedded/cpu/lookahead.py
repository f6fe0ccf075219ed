"""Hands out the memory to fetch into the cache, evenly over a job. A processor drops fetches that come in bursts.

A queue is a pointer to whole numbers: the fields below, then the start and end of each stretch. A beat is the time
of about a dozen multiplications.
"""

from typing import Any

from prm_factory.engines.embedded.cpu.compiling import address, at, routine
from prm_factory.engines.embedded.cpu.vectors import CACHE_LINE

_NEXT, _END, _BYTES, _PACE, FIELDS = range(5)
_HURRY = 14  # bytes a beat; the beats at the end of a stretch are not used in full


@routine
def clear(queue: Any) -> None:
    queue[_NEXT], queue[_END], queue[_BYTES] = FIELDS, FIELDS, 0


@routine
def want(queue: Any, numbers: Any, count: int) -> None:
    start, end = address(numbers), address(at(numbers, count))
    queue[queue[_END]], queue[queue[_END] + 1] = start, end
    queue[_END] += 2
    queue[_BYTES] += end - start


@routine
def spread_over(queue: Any, beats: int) -> None:
    queue[_PACE] = min(CACHE_LINE, queue[_BYTES] // beats + _HURRY)


@routine
def take(queue: Any, beats: int) -> tuple[int, int]:
    """Where to fetch from, and how many bytes in each beat."""
    if queue[_NEXT] == queue[_END]:
        return address(queue), 0
    start, end = queue[queue[_NEXT]], queue[queue[_NEXT] + 1]
    queue[queue[_NEXT]] = start + beats * queue[_PACE]
    if queue[queue[_NEXT]] < end:
        return start, queue[_PACE]
    queue[_NEXT] += 2
    return start, (end - start + beats - 1) // beats
