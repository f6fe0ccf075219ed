"""Sends each task to the verifier of its kind. A kind's modules are imported when the first such task comes."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Self, cast

from prm_sandbox import Limits, Sandbox, SandboxError, SandboxOptions, SandboxUnavailable, open_sandbox
from prm_tasks import Task
from prm_tasks.sql import SQL_RULES
from prm_verifiers.kinds import LONGEST_RESPONSE, Context, KindModule, Prepared, verdict_of
from prm_verifiers.math import reference_fault, verify_math
from prm_verifiers.verdict import Status, Verdict

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_AHEAD_PER_WORKER = 256  # results wait in order, and one slow check must not idle the other workers
_BURST = 64


class Verifier:
    """Owns the sandbox, which it opens when a task first needs one. Threads and forked children may share it."""

    def __init__(
        self,
        sandbox: SandboxOptions | str = "auto",
        limits: Limits = Limits(),
        *,
        databases: str | os.PathLike[str] | None = None,
        sql_rules: str = "default",
        model_modules: Iterable[str] = (),
        on_open: Callable[[Sandbox], None] = lambda sandbox: None,
    ) -> None:
        if sql_rules not in SQL_RULES:
            raise ValueError(f"sql_rules must be one of {', '.join(SQL_RULES)}, not {sql_rules!r}")
        self._options = SandboxOptions(sandbox) if isinstance(sandbox, str) else sandbox
        folder = None if databases is None else os.path.realpath(databases)
        self._context = Context(self._open, limits, folder, sql_rules, tuple(model_modules))
        self._on_open = on_open
        self._sandboxes: dict[str | None, Sandbox] = {}
        self._threads: dict[int, ThreadPoolExecutor] = {}  # by process: threads do not survive a fork
        self._locks: dict[int, threading.Lock] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def sandbox(self) -> Sandbox:
        """Raises `SandboxUnavailable` if none works."""
        return self._open(None)

    def verify(self, task: Task, response: str, *, finished: bool | None = None) -> Verdict:
        """Judge one response. `finished` says whether the model ended it (True) or a token limit did (False)."""
        return verdict_of(self._prepare(task, response, finished))

    def submit(self, task: Task, response: str, *, finished: bool | None = None) -> "Verdict | Future[Verdict]":
        """The verdict if it needs no sandbox. Else that part goes on in one of enough threads to keep it busy."""
        prepared = self._prepare(task, response, finished)
        if isinstance(prepared, Verdict):
            return prepared
        if not (threads := self._threads.get(os.getpid())):
            from concurrent.futures import ThreadPoolExecutor

            threads = self._threads.setdefault(os.getpid(), ThreadPoolExecutor(self.sandbox.workers, "verifier"))
        return threads.submit(prepared)

    def verify_all(self, checks: Iterable[tuple[Task, str, bool | None]]) -> Iterator[Verdict]:
        """Verdicts in order, for tasks with a response and `finished`. What needs the sandbox runs in parallel."""
        waiting: deque[Future[Verdict] | Verdict] = deque()

        def ready(at_least: int) -> Iterator[Verdict]:
            if at_least and not isinstance(last := waiting[at_least - 1], Verdict):
                last.result()  # one long wait and a burst of work cost less than waking for each
            for count in range(len(waiting)):
                if not (isinstance(first := waiting[0], Verdict) or count < at_least or first.done()):
                    return
                waiting.popleft()
                yield first if isinstance(first, Verdict) else first.result()

        try:
            for task, response, finished in checks:
                waiting.append(self.submit(task, response, finished=finished))
                is_far_ahead = len(waiting) > _BURST and len(waiting) > _AHEAD_PER_WORKER * self.sandbox.workers
                yield from ready(_BURST if is_far_ahead else 0)
        except Exception:
            yield from ready(len(waiting))  # a bad row does not cost the verdicts of those before it
            raise
        while waiting:
            yield from ready(min(_BURST, len(waiting)))

    def fault(self, task: Task) -> str | None:
        """Why no response to this task can be judged, or None. A reference program is run against its own tests."""
        if task.spec is None:
            return reference_fault(task.answer or task.solution)
        return _module(task.kind).fault(task.spec, self._context)

    def request(self, task: Task) -> str:
        """The problem with what a model must also know: the function's name, the tables, the schema."""
        return task.problem if task.spec is None else _module(task.kind).request(task.spec, task.problem, self._context)

    def close(self) -> None:
        threads = self._threads.pop(os.getpid(), None)
        if threads:
            threads.shutdown(wait=False, cancel_futures=True)
        for sandbox in self._sandboxes.values():
            sandbox.close()
        if threads:
            threads.shutdown()

    def _open(self, folder: str | None) -> Sandbox:
        if folder not in self._sandboxes:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                if folder not in self._sandboxes:
                    if folder and self._options.is_remote:
                        raise SandboxError("a sandbox service cannot read this machine's files")
                    self._sandboxes[folder] = open_sandbox(replace(self._options, folder=folder))
                    self._on_open(self._sandboxes[folder])
        return self._sandboxes[folder]

    def _prepare(self, task: Task, response: str, finished: bool | None) -> Prepared:
        if task.spec is None:
            return verify_math(task.answer or task.solution, response, problem=task.problem, finished=finished)
        if len(response) > LONGEST_RESPONSE:
            return Verdict(Status.UNDECIDED, detail=f"the response has more than {LONGEST_RESPONSE:,} characters")
        prepared = _module(task.kind).prepare(task.spec, response, self._context)
        if isinstance(prepared, Verdict):
            return _unless_cut_off(prepared, finished)

        def finish() -> Verdict:
            try:
                return _unless_cut_off(prepared(), finished)
            except SandboxUnavailable:
                raise
            except SandboxError as error:
                return Verdict(Status.SANDBOX_ERROR, detail=str(error))

        return finish


def verify(task: Task, response: str, *, finished: bool | None = None) -> Verdict:
    """`Verifier.verify`, with the strongest sandbox that works and the default limits."""
    return _shared().verify(task, response, finished=finished)


def unverifiable(task: Task) -> str | None:
    """`Verifier.fault`, likewise."""
    return _shared().fault(task)


def normal_form(task: Task, response: str, verdict: Verdict) -> str:
    """Equal for two responses that are the same but for how they are written."""
    if task.spec is None or verdict.answer is None:
        return " ".join(response.split())
    if verdict.status is Status.SYNTAX_ERROR:
        return verdict.answer
    return _module(task.kind).normal_form(task.spec, verdict.answer)


def _unless_cut_off(verdict: Verdict, finished: bool | None) -> Verdict:
    if finished is False and verdict.passed is False:
        return replace(verdict, status=Status.CUT_OFF, detail="a token limit cut the response off")
    return verdict


@cache
def _module(kind: str) -> KindModule:
    return cast(KindModule, import_module(f"prm_verifiers.{kind}"))


@cache
def _shared() -> Verifier:
    atexit.register((verifier := Verifier()).close)
    return verifier
