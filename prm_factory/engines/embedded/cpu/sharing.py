"""Shares numbered jobs among threads. Each works through its own run of them, and then helps with the others'."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from prm_factory.engines.embedded.cpu.compiling import at, routine

_SPACING = 16  # so that no two threads' numbers share a cache line
_NEXT, _END = range(2)


@routine
def shares(jobs: int, threads: int) -> Any:
    runs = np.empty((threads, _SPACING), np.intp)
    for thread in range(threads):
        runs[thread, _NEXT], runs[thread, _END] = thread * jobs // threads, (thread + 1) * jobs // threads
    return runs


@routine
def claim(runs: Any, threads: int, thread: int) -> int:
    """A job, or -1 when none is left. `runs` points to what `shares` returned."""
    for owner in range(thread, thread + threads):
        run = at(runs, (owner - threads if owner >= threads else owner) * _SPACING)
        if run[_NEXT] < run[_END]:
            job: int = _count_up(at(run, _NEXT))
            if job < run[_END]:
                return job
    return -1


@intrinsic
def _count_up(_: Any, counter: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.atomic_rmw("add", arguments[0], context.get_constant(types.intp, 1), "monotonic")

    return types.intp(counter), emit
