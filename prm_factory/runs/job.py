"""The main job: work through a store's pending tasks, many at once."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import AsyncExitStack

from prm_factory.concurrency import Watcher, first_cause, interruptible, run_to_end
from prm_factory.engines.choice import engine_kind, load_codec, start_engine
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UnusablePrompt, UsageError
from prm_factory.runs.generator import Generator
from prm_factory.runs.grading import grade
from prm_factory.runs.prompts import messages_for
from prm_factory.runs.store import Store, StoredTask
from prm_factory.runs.valuer import given_solutions, lacks_tests, needs_model, prompt_prefix, settings_for, value_task
from prm_factory.runs.written_tests import NoTests, with_tests, write_tests
from prm_tasks import Kind, Task
from prm_verifiers import Verifier

_TASKS_PER_SANDBOX_WORKER = 4


def run_job(store: Store, task_count: int, options: EngineOptions, verifier: Verifier, watcher: Watcher) -> None:
    """Finish the store's first `task_count` tasks."""
    run_to_end(_Job(store, task_count, verifier, watcher).run(options))


class _Job:
    def __init__(self, store: Store, task_count: int, verifier: Verifier, watcher: Watcher) -> None:
        self._store, self._task_count, self._verifier, self._watcher = store, task_count, verifier, watcher
        self._settings = store.settings
        self._generator: Generator | None = None

    async def run(self, options: EngineOptions) -> None:
        store, settings = self._store, self._settings
        async with AsyncExitStack() as stack:
            workers = 1
            with interruptible():
                # Before the model, which takes far longer to show that it cannot be had.
                if any(task.kind in (Kind.CODE, Kind.SQL) for _, task, *_ in self._pending()):
                    workers = _TASKS_PER_SANDBOX_WORKER * self._verifier.sandbox.workers
                if any(self._wants_model(task) for _, task, *_ in self._pending()):
                    self._generator = await self._start_generator(options)
            if self._generator:
                stack.push_async_callback(self._generator.engine.close)
                # Twice the engine's fill, because a task's last samples trickle out.
                workers += 2 * self._generator.engine.capacity // max(settings.k, settings.n)
            pending = store.count_pending(self._task_count)
            self._watcher.started(self._task_count, self._task_count - pending)
            queue = self._pending()
            async with asyncio.TaskGroup() as group:
                for _ in range(min(workers, pending)):
                    group.create_task(self._work(queue))

    def _pending(self) -> Iterator[StoredTask]:
        return self._store.tasks(pending_among=self._task_count)

    def _wants_model(self, task: Task) -> bool:
        if task.kind is Kind.OPEN and "open" not in self._store.panel.jobs:
            return False
        if lacks_tests(task):
            return self._settings.model is not None or not task.brings_solutions or self._settings.k > 0
        return needs_model(task, self._settings) and not self._verifier.fault(task)

    async def _start_generator(self, options: EngineOptions) -> Generator:
        settings, kind = self._settings, engine_kind(options)
        if settings.model is None:
            raise UsageError("name the model with --model; only rows that bring responses, with --k 0, need none")
        self._watcher.loading(settings.model, kind)
        codec = load_codec(settings.tokenizer or settings.model, options, settings.chat_template, self._store.started)
        engine = await start_engine(settings.model, codec, options)
        return Generator(self._store, engine, codec, settings, self._watcher.sampled)

    async def _work(self, queue: Iterator[StoredTask]) -> None:
        for position, task, *_ in queue:
            await self._finish(position, task)
            await asyncio.sleep(0)  # a task that needs no sampling never yields, not even to Ctrl-C

    async def _finish(self, position: int, task: Task) -> None:
        left = 1.0

        def advance(share: float) -> None:
            nonlocal left
            left -= share
            self._watcher.advanced(share)

        if not (reason := await self._fault(task)):
            try:
                await self._label(position, task, advance)
            except* (UnusablePrompt, NoTests) as errors:
                reason = str(first_cause(errors))
        if reason:
            self._store.skip_task(position, reason)
            self._watcher.skipped(f"task {task.id}", reason)
        advance(left)

    async def _fault(self, task: Task) -> str | None:
        if task.kind is Kind.OPEN:
            return None if "open" in self._store.panel.jobs else "an open task needs --judge"
        if self._generator and lacks_tests(task):
            return None
        return await asyncio.to_thread(self._verifier.fault, task) if task.spec else self._verifier.fault(task)

    async def _label(self, position: int, task: Task, advance: Callable[[float], None]) -> None:
        store, verifier, generator = self._store, self._verifier, self._generator
        settings = settings_for(task, self._settings)
        messages = messages_for(task, verifier.request(task), settings)
        tests = None
        if generator and needs_model(task, settings):
            root = prompt_prefix(messages, settings, generator)
            if lacks_tests(task):
                tests = await write_tests(task, root, settings, generator, store, verifier)
            solutions = await value_task(task, root, settings, generator, store, advance)
        else:
            solutions = given_solutions(task, settings)
        grades = await grade(store, with_tests(task, tests), solutions, settings.k, verifier)
        store.finish_task(position, solutions, grades, messages if task.spec else None, tests)
