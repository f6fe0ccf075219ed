"""Runs the main job as a command's flags ask, for real or as a pilot."""

import json
import tempfile
from argparse import Namespace
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import partial
from heapq import nsmallest
from pathlib import Path
from random import Random
from typing import TypeVar

from prm_factory.cli.checking import verifier_for
from prm_factory.cli.console import console
from prm_factory.cli.display import RunDisplay
from prm_factory.cli.flags import config_from
from prm_factory.concurrency import interruptible, run_to_end
from prm_factory.engines.choice import needing_extra
from prm_factory.engines.options import EngineOptions
from prm_factory.judging.options import Panel
from prm_factory.replicas.base import Replica
from prm_factory.replicas.cluster import ray_replicas
from prm_factory.replicas.local import LocalReplica
from prm_factory.runs.job import Job
from prm_factory.runs.projection import project
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Store, open_store
from prm_tasks import Task

_SMALL_REQUESTS = 256  # in flight, since each of a search's asks for few samples
_Result = TypeVar("_Result")


def run_job(store: Store, task_count: int, args: Namespace, work: Callable[[Job], Awaitable[_Result]]) -> _Result:
    async def run(job: Job) -> _Result:
        try:
            with interruptible():
                await job.start()
            return await work(job)
        finally:
            await job.close()

    with _replicas(store.settings, args) as replicas, RunDisplay() as display:
        return run_to_end(run(Job(store, task_count, replicas, display)))


@contextmanager
def _replicas(settings: Settings, args: Namespace) -> Iterator[list[Replica]]:
    options = config_from(args, EngineOptions())
    if args.budget == "adaptive" and args.concurrency is None:
        options = replace(options, concurrency=_SMALL_REQUESTS)
    engines = [replace(options, engine=url) for url in args.urls] or [options]
    with ExitStack() as stack:
        if args.ray:
            with needing_extra("ray"):
                new_verifier = partial(verifier_for, settings, args, announce=False)
                replicas = stack.enter_context(ray_replicas(args.ray, args.replicas, new_verifier, engines))
        else:
            verifier = stack.enter_context(verifier_for(settings, args))
            replicas = [LocalReplica(verifier, engine) for engine in engines]
        yield replicas


def dry_run(tasks: Iterable[Task], panel: Panel, args: Namespace) -> None:
    settings, seen = config_from(args, Settings()), set[int]()

    def distinct() -> Iterator[Task]:
        """A repeated row costs nothing."""
        for task in tasks:
            if (key := hash((task.problem, repr(task.messages), *task.given_texts))) not in seen:
                seen.add(key)
                yield task

    chance = Random(settings.seed)
    pilot = nsmallest(args.dry_run, distinct(), key=lambda _: chance.random())
    task_count = len(seen)
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder), create=True) as store:
        store.set_panel(panel)
        found = run_job(store, store.begin(settings, pilot), args, lambda job: project(job, store, task_count))
    print(json.dumps(found, indent=2))
    console.print(
        f"From {len(pilot)} of {task_count:,} tasks, at the pilot's {found['tokens_per_second']:,.0f} tokens/s:"
    )
    for budget in ("full", "adaptive"):
        tokens, (low, high), seconds = found[budget].values()
        console.print(f"  {budget:9}{tokens:,} tokens ({low:,} to {high:,}), {timedelta(seconds=seconds)}")
