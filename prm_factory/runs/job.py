"""The main job: work through a store's pending tasks, many at once."""

import asyncio
from collections.abc import Callable, Iterator

from prm_factory.concurrency import Watcher, first_cause
from prm_factory.engines.choice import engine_kind, load_codec, start_engine
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UnusablePrompt, UsageError
from prm_factory.runs.calibration import calibrate, is_calibrated, pilot_stride
from prm_factory.runs.generator import Generator
from prm_factory.runs.grading import Grader, with_tests
from prm_factory.runs.prompts import messages_for
from prm_factory.runs.store import Store, StoredTask
from prm_factory.runs.valuer import given_solutions, lacks_tests, needs_model, prompt_prefix, settings_for, value_task
from prm_factory.runs.written_tests import NoTests, write_tests
from prm_factory.valuation.budgets import WAVE
from prm_tasks import Kind, Task
from prm_verifiers import Verifier

_TASKS_PER_SANDBOX_WORKER = 4
_MOST_TASKS = 2048


class Job:
    """For a store's first `task_count` tasks."""

    def __init__(self, store: Store, task_count: int, verifier: Verifier, watcher: Watcher) -> None:
        self._store, self._task_count, self._verifier, self._watcher = store, task_count, verifier, watcher
        self._settings = store.settings
        self._generator: Generator | None = None
        self._checkers = 1
        self._skipped: set[int] = set()

    async def start(self, options: EngineOptions) -> None:
        """Starts the sandbox and the model, if a pending task needs them."""
        # Before the model, which takes far longer to show that it cannot be had.
        if any(task.kind in (Kind.CODE, Kind.SQL) for _, task, *_ in self._pending()):
            self._checkers = _TASKS_PER_SANDBOX_WORKER * self._verifier.sandbox.workers
        if any(self._wants_model(task) for _, task, *_ in self._pending()):
            self._generator = await self._start_generator(options)

    async def close(self) -> None:
        if self._generator:
            await self._generator.engine.close()

    async def finish(self) -> None:
        store, count = self._store, self._task_count
        self._settings = store.settings
        pending = store.count_pending(count)
        self._watcher.started(count, count - pending)
        calibrates = pending > 0 and self._settings.k > 0 and not is_calibrated(store)
        # A search needs the rate, so its pilot goes first, and is taken further if the rate was not the one assumed.
        if calibrates and self._settings.budget == "adaptive":
            await self._work_through(pilot_stride(count))
            if calibrate(store, count):
                self._watcher.advanced(store.count_pending(count) - count)
                store.reopen_tasks()
        await self._work_through()
        if calibrates and self._settings.budget != "adaptive":
            calibrate(store, count)

    async def _work_through(self, stride: int = 1) -> None:
        settings, workers = self._settings, self._checkers
        if self._generator:
            at_once = WAVE if settings.is_sparse and settings.budget == "adaptive" else max(settings.k, settings.n)
            # Twice the engine's fill, because a task's last samples trickle out.
            workers += min(2 * self._generator.engine.capacity // at_once, _MOST_TASKS)
        queue = (stored for stored in self._pending(stride) if stored.position not in self._skipped)
        async with asyncio.TaskGroup() as group:
            for _ in range(min(workers, self._store.count_pending(self._task_count))):
                group.create_task(self._work(queue))

    def _pending(self, stride: int = 1) -> Iterator[StoredTask]:
        return self._store.tasks(self._task_count, stride)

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
            self._skipped.add(position)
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
        tests, grader = None, Grader(task, verifier)
        if generator and needs_model(task, settings):
            root = prompt_prefix(messages, settings, generator)
            if lacks_tests(task):
                tests = await write_tests(task, root, settings, generator, store, verifier)
                grader = Grader(with_tests(task, tests), verifier)
            solutions = await value_task(grader, root, settings, generator, store, advance)
        else:
            solutions = given_solutions(task, settings)
        grades = await grader.grade(store, solutions, settings.k)
        store.finish_task(position, solutions, grades, messages if task.spec else None, tests)
