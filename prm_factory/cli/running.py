"""Runs the main job as a command's flags ask."""

from argparse import Namespace
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import partial

from prm_factory.cli.checking import verifier_for
from prm_factory.cli.display import RunDisplay
from prm_factory.cli.flags import config_from
from prm_factory.concurrency import interruptible, run_to_end
from prm_factory.engines.choice import needing_extra
from prm_factory.engines.options import EngineOptions
from prm_factory.replicas.base import Replica
from prm_factory.replicas.cluster import ray_replicas
from prm_factory.replicas.local import LocalReplica
from prm_factory.runs.job import Job
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Store

_SMALL_REQUESTS = 256  # in flight, since each of a search's asks for few samples


def run_job[Done](store: Store, task_count: int, args: Namespace, work: Callable[[Job], Awaitable[Done]]) -> Done:
    async def run(job: Job) -> Done:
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
