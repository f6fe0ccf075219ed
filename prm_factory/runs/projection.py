"""What a run would cost under each budget, from a pilot."""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean, stdev
from typing import Any

from prm_factory.runs.job import Job
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Store
from prm_factory.runs.valuer import settings_for

_ROLLOUTS = 4  # from every step, to learn how long its rollouts are


async def project(job: Job, store: Store, task_count: int) -> dict[str, Any]:
    """The store holds the pilot's tasks alone, and will be thrown away."""
    settings = store.settings
    positions = [stored.position for stored in store.tasks()]
    store.set_settings(replace(settings, budget="adaptive"))
    await job.finish()
    adaptive = [_tokens(store, position, settings, full=False) for position in positions]
    first_tokens, first_seconds = store.generation_totals(0)[0], store.sampling_seconds

    store.set_settings(replace(settings, budget="full", k=min(settings.k, _ROLLOUTS)))
    store.reopen_tasks()
    await job.finish()
    full = [_tokens(store, position, settings, full=True) for position in positions]
    tokens, seconds = store.generation_totals(0)[0], store.sampling_seconds

    # A few tasks' small waves leave an engine nearly idle, so the better of the two speeds is nearer a real run's.
    speed = max(first_tokens / (first_seconds or 1), (tokens - first_tokens) / (seconds - first_seconds or 1))
    # Samples that no prefix accounts for, as when k is 0, are spread evenly. Those that tasks share count once.
    rest = (first_tokens - sum(adaptive)) / len(positions)
    share = 1.0 if rest >= 0 else first_tokens / sum(adaptive)
    return {
        "tasks": task_count,
        "pilot": {"tasks": len(positions), "tokens": tokens, "seconds": round(seconds, 1)},
        "tokens_per_second": round(speed, 1),
        "full": _scaled([share * spent + max(rest, 0) for spent in full], task_count, speed),
        "adaptive": _scaled([share * spent + max(rest, 0) for spent in adaptive], task_count, speed),
    }


def _tokens(store: Store, position: int, settings: Settings, full: bool) -> float:
    """What the task has taken or, for `full`, what it would take were each prefix's samples made up to k."""
    task, solutions = store.task(position).task, store.solutions(position)
    k, total = settings_for(task, settings).k, 0.0
    for prefix in {prefix for solution in solutions for prefix in solution.prefixes if prefix is not None}:
        wanted = max(k, 0 if task.brings_solutions or prefix != solutions[0].prefixes[0] else settings.n)
        if lengths := [generation.token_count for generation in store.generations(prefix, wanted)]:
            total += fmean(lengths) * wanted if full else sum(lengths)
    return total


def _scaled(spent: Sequence[float], task_count: int, speed: float) -> dict[str, Any]:
    tokens = fmean(spent) * task_count
    error = stdev(spent) * math.sqrt(task_count * (task_count - len(spent)) / len(spent)) if len(spent) > 1 else tokens
    return {
        "tokens": round(tokens),
        "tokens_range": [round(max(sum(spent), tokens - 2 * error)), round(tokens + 2 * error)],
        "seconds": round(tokens / speed) if speed else 0,
    }
