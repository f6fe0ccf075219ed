"""The main job: work through a store's pending tasks, many at once."""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Protocol

from prm_factory.engines.choice import engine_kind, needing_extra, start_engine
from prm_factory.engines.codec import Codec
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UnusablePrompt, UsageError
from prm_factory.runs.generator import Generator
from prm_factory.runs.grading import grade
from prm_factory.runs.store import Store, StoredTask
from prm_factory.runs.valuer import given_solutions, needs_model, value_task
from prm_tasks import Task
from prm_verifiers import unverifiable


class Watcher(Protocol):
    def loading(self, model: str, engine: str) -> None: ...

    def started(self, tasks: int, already_done: int) -> None: ...

    def advanced(self, tasks: float) -> None: ...

    def sampled(self, tokens: int) -> None: ...

    def skipped(self, task: Task, reason: str) -> None: ...


def run_job(store: Store, task_count: int, options: EngineOptions, watcher: Watcher) -> None:
    """Finish the store's first `task_count` tasks."""
    try:
        asyncio.run(_Job(store, task_count, watcher).run(options))
    except ExceptionGroup as group:
        raise _first(group) from None


class _Job:
    def __init__(self, store: Store, task_count: int, watcher: Watcher) -> None:
        self._store, self._task_count, self._watcher = store, task_count, watcher
        self._settings = store.settings
        self._generator: Generator | None = None

    async def run(self, options: EngineOptions) -> None:
        store, settings = self._store, self._settings
        async with AsyncExitStack() as stack:
            workers = 1
            if any(needs_model(task, settings) and not unverifiable(task) for _, task, *_ in self._pending()):
                with _interruptible():
                    self._generator = await self._start_generator(options)
                stack.push_async_callback(self._generator.engine.close)
                # Twice the engine's fill, because a task's last samples trickle out.
                workers = 2 * self._generator.engine.capacity // max(settings.k, settings.n) + 1
            pending = store.count_pending(self._task_count)
            self._watcher.started(self._task_count, self._task_count - pending)
            queue = self._pending()
            async with asyncio.TaskGroup() as group:
                for _ in range(min(workers, pending)):
                    group.create_task(self._work(queue))

    def _pending(self) -> Iterator[StoredTask]:
        return self._store.tasks(pending_among=self._task_count)

    async def _start_generator(self, options: EngineOptions) -> Generator:
        settings, kind = self._settings, engine_kind(options)
        if settings.model is None:
            raise UsageError("name the model with --model; only rows that bring responses, with --k 0, need none")
        self._watcher.loading(settings.model, kind)
        with needing_extra(kind):
            codec = Codec.load(settings.tokenizer or settings.model, settings.chat_template, self._store.started)
        engine = await start_engine(settings.model, codec, options)
        return Generator(self._store, engine, codec, settings, self._watcher.sampled)

    async def _work(self, queue: Iterator[StoredTask]) -> None:
        for position, task, *_ in queue:
            await self._finish(position, task)
            await asyncio.sleep(0)  # a task that needs no sampling never yields, not even to Ctrl-C

    async def _finish(self, position: int, task: Task) -> None:
        store, settings = self._store, self._settings
        left = 1.0

        def advance(share: float) -> None:
            nonlocal left
            left -= share
            self._watcher.advanced(share)

        if not (reason := unverifiable(task)):
            try:
                if self._generator and needs_model(task, settings):
                    solutions = await value_task(task, settings, self._generator, store, advance)
                else:
                    solutions = given_solutions(task, settings)
                store.finish_task(position, solutions, grade(store, task, solutions, settings.k))
            except* UnusablePrompt as errors:
                reason = str(_first(errors))
        if reason:
            store.skip_task(position, reason)
            self._watcher.skipped(task, reason)
        advance(left)


@contextmanager
def _interruptible() -> Iterator[None]:
    """asyncio acts on Ctrl-C at the next await, and loading a model has none."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


def _first(error: BaseException) -> BaseException:
    """When one cause fails many coroutines, any of them tells the story."""
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
