"""Estimates a run's recovery rate from a pilot: tasks spread evenly over its source."""

import math
from itertools import islice

from prm_factory.runs.records import counts_of
from prm_factory.runs.store import Recovery, Store
from prm_factory.valuation.recovery import estimate_recovery

_PILOT_TASKS = 256
_ENOUGH_SOLUTIONS, _MOST_SOLUTIONS = 64, 1024


def pilot_stride(task_count: int) -> int:
    return math.ceil(task_count / _PILOT_TASKS)


def is_calibrated(store: Store) -> bool:
    """A rate that rests on enough solutions stays until k is raised, so that a longer run keeps its labels."""
    return store.recovery.solutions >= _ENOUGH_SOLUTIONS and store.recovery.k == store.settings.k


def calibrate(store: Store, task_count: int) -> bool:
    """Returns whether the rate changed."""
    wrong = (
        counts
        for position in range(0, task_count, pilot_stride(task_count))
        for grades in [store.grades(position)]
        for counts, verdict in zip(counts_of(store.solutions(position), grades), grades.responses, strict=False)
        if verdict.passed is False and len(counts) > 1 and any(count.successes for count in counts)
    )
    solutions, before = list(islice(wrong, _MOST_SOLUTIONS)), store.recovery
    store.set_recovery(Recovery(estimate_recovery(solutions), len(solutions), store.settings.k))
    return store.recovery.rate != before.rate
