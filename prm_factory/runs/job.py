"""The main job: work through a store's pending tasks, many at once."""

import asyncio
import time
from collections.abc import Callable, Sequence

from prm_factory.concurrency import Watcher, first_cause
from prm_factory.engines.choice import engine_kind, load_codec
from prm_factory.errors import UnusablePrompt, UsageError
from prm_factory.replicas.base import Needs, Replica
from prm_factory.replicas.dispatch import Dispatcher
from prm_factory.runs.calibration import calibrate, is_calibrated, pilot_stride
from prm_factory.runs.generator import Generator, Ledger
from prm_factory.runs.grading import Grader, with_tests
from prm_factory.runs.prompts import messages_for
from prm_factory.runs.store import Finished, Store
from prm_factory.runs.valuer import given_solutions, lacks_tests, needs_model, prompt_prefix, settings_for, value_task
from prm_factory.runs.written_tests import NoTests, write_tests
from prm_factory.valuation.budgets import WAVE
from prm_tasks import Kind, Task

_TASKS_PER_SANDBOX_WORKER = 4
_MOST_TASKS = 2048
_SECONDS_BETWEEN_SAVES = 0.05  # of finished tasks. Their samples are stored already, so a crash costs only their checks


class Job:
    """For a store's first `task_count` tasks."""

    def __init__(self, store: Store, task_count: int, replicas: Sequence[Replica], watcher: Watcher) -> None:
        """Loads the tokenizer, if a pending task needs the model."""
        self._store, self._task_count, self._replicas, self._watcher = store, task_count, replicas, watcher
        self._settings = store.settings
        self._ledger = Ledger(store, watcher.sampled)
        self._skipped: set[int] = set()
        self._unsaved: list[Finished] = []
        self._saved_at = 0.0
        self._needs = self._find_needs()
        self._dispatcher = Dispatcher(replicas, self._needs, watcher.lost)

    async def start(self) -> None:
        if len(self._replicas) == 1:  # in this very task, where Ctrl-C can stop a model's loading
            await self._replicas[0].start(self._needs)
            return
        async with asyncio.TaskGroup() as group:
            for replica in self._replicas:
                group.create_task(replica.start(self._needs))

    async def close(self) -> None:
        await asyncio.gather(*(replica.close() for replica in self._replicas))

    async def finish(self) -> None:
        store, count = self._store, self._task_count
        self._settings = store.settings
        pending = len(store.pending(count))
        self._watcher.started(count, count - pending)
        is_due = self._settings.k > 0 and (pending > 0 or not store.recovery.k) and not is_calibrated(store)
        is_adaptive = self._settings.budget == "adaptive"
        # A search needs the rate, so its pilot goes first, and is taken further if the rate was not the one assumed.
        if is_due and is_adaptive and self._needs.model:
            await self._work_through(pilot_stride(count))
            if calibrate(store, count):
                self._watcher.advanced(len(store.pending(count)) - count)
                store.reopen_tasks()
        await self._work_through()
        if is_due and not is_adaptive:
            calibrate(store, count)

    def _find_needs(self) -> Needs:
        settings, options = self._settings, self._replicas[0].options
        sandbox = model = False
        for position in self._store.pending(self._task_count):
            task = self._store.task(position).task
            sandbox, model = sandbox or task.kind in (Kind.CODE, Kind.SQL), model or self._wants_model(task)
        if not model:
            return Needs(sandbox, None)
        if settings.model is None:
            raise UsageError("name the model with --model; only rows that bring responses, with --k 0, need none")
        self._watcher.loading(settings.model, engine_kind(options))
        codec = load_codec(settings.tokenizer or settings.model, options, settings.chat_template, self._store.started)
        return Needs(sandbox, (settings.model, codec))

    def _wants_model(self, task: Task) -> bool:
        if self._is_unjudged(task):
            return False
        if lacks_tests(task):
            return self._settings.model is not None or not task.brings_solutions or self._settings.k > 0
        return needs_model(task, self._settings) and not self._replicas[0].rules_out(task)

    def _is_unjudged(self, task: Task) -> bool:
        return task.kind is Kind.OPEN and "open" not in self._store.panel.jobs

    async def _work_through(self, stride: int = 1) -> None:
        positions = [p for p in self._store.pending(self._task_count) if not p % stride and p not in self._skipped]
        try:
            await self._dispatcher.work_through(positions, self._finish, self._width)
        finally:
            self._save()

    def _save(self) -> None:
        finished, self._unsaved = self._unsaved, []
        self._store.finish_tasks(finished)
        self._saved_at = time.monotonic()

    def _width(self, replica: Replica) -> int:
        settings = self._settings
        at_once = WAVE if settings.is_sparse and settings.budget == "adaptive" else max(settings.k, settings.n)
        # Twice the engine's fill, because a task's last samples trickle out.
        sampling = min(2 * replica.engine.capacity // at_once, _MOST_TASKS) if replica.engine else 0
        return 1 + sampling + _TASKS_PER_SANDBOX_WORKER * replica.sandbox_workers

    async def _finish(self, replica: Replica, position: int) -> None:
        task, done = self._store.task(position).task, 0.0

        def advance(share: float) -> None:
            nonlocal done
            done += share
            self._watcher.advanced(share)

        try:
            if not (reason := await self._fault(task, replica)):
                await self._label(position, task, replica, advance)
        except* (UnusablePrompt, NoTests) as errors:
            reason = str(first_cause(errors))
        finally:
            self._watcher.advanced(-done)  # another replica may have to begin it again
        if reason:
            self._skipped.add(position)
            self._store.skip_task(position, reason)
            self._watcher.skipped(f"task {task.id}", reason)
        self._watcher.advanced(1)

    async def _fault(self, task: Task, replica: Replica) -> str | None:
        if self._is_unjudged(task):
            return "an open task needs --judge"
        return None if replica.engine and lacks_tests(task) else await replica.fault(task)

    async def _label(self, position: int, task: Task, replica: Replica, advance: Callable[[float], None]) -> None:
        store, settings = self._store, settings_for(task, self._settings)
        messages = messages_for(task, await replica.request(task), settings)
        tests, grader = None, Grader(task, replica)
        if needs_model(task, settings):
            assert replica.engine and self._needs.model
            generator = Generator(self._ledger, replica.engine, self._needs.model[1], settings)
            root = prompt_prefix(messages, settings, generator)
            if lacks_tests(task):
                tests = await write_tests(task, root, settings, generator, replica)
                grader = Grader(with_tests(task, tests), replica)
            solutions = await value_task(grader, root, settings, generator, store, advance)
        else:
            solutions = given_solutions(task, settings)
        grades = await grader.grade(store, solutions, settings.k)
        cap = settings.k * settings.is_sparse
        self._unsaved.append(Finished(position, solutions, grades, messages if task.spec else None, tests, cap))
        if time.monotonic() - self._saved_at > _SECONDS_BETWEEN_SAVES:
            self._save()
