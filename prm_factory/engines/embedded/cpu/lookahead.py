"""Hands out the addresses to fetch into the cache, a stretch at a time. A processor drops fetches that come in bursts.

A queue is a pointer to whole numbers: the fields below, then the blocks' addresses.
"""

from typing import Any

from prm_factory.engines.embedded.cpu.compiling import routine

_NEXT, _END, _DONE, _BLOCK_BYTES, FIELDS = range(5)


@routine
def clear(queue: Any, block_bytes: int) -> None:
    queue[_NEXT], queue[_END], queue[_DONE], queue[_BLOCK_BYTES] = FIELDS, FIELDS, 0, block_bytes


@routine
def want(queue: Any, block: int) -> None:
    queue[queue[_END]] = block
    queue[_END] += 1


@routine
def take(queue: Any, count: int, otherwise: int) -> int:
    """Where the next `count` bytes start. `otherwise` should be in the cache already."""
    if queue[_NEXT] == queue[_END]:
        return otherwise
    start: int = queue[queue[_NEXT]] + queue[_DONE]
    queue[_DONE] += count
    if queue[_DONE] >= queue[_BLOCK_BYTES]:
        queue[_NEXT], queue[_DONE] = queue[_NEXT] + 1, 0
    return start
