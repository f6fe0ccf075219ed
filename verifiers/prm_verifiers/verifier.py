"""Sends each task to the verifier of its kind. A kind's modules are imported when the first such task comes."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Self

from prm_sandbox import Limits, Sandbox, SandboxOptions, open_sandbox
from prm_tasks import CodeSpec, Task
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
        on_open: Callable[[Sandbox], None] = lambda sandbox: None,
    ) -> None:
        self._options, self._limits, self._on_open = sandbox, limits, on_open
        self._sandbox: Sandbox | None = None
        self._threads: dict[int, ThreadPoolExecutor] = {}  # by process: threads do not survive a fork
        self._locks: dict[int, threading.Lock] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def sandbox(self) -> Sandbox:
        """Raises `SandboxUnavailable` if none works."""
        if self._sandbox is None:
            with self._locks.setdefault(os.getpid(), threading.Lock()):
                if self._sandbox is None:
                    self._sandbox = open_sandbox(self._options)
                    self._on_open(self._sandbox)
        return self._sandbox

    def verify(self, task: Task, response: str, *, finished: bool | None = None) -> Verdict:
        """Judge one response. `finished` says whether the model ended it (True) or a token limit did (False)."""
        prepared = self._prepare(task, response, finished)
        return prepared if isinstance(prepared, Verdict) else prepared()

    def submit(self, task: Task, response: str, *, finished: bool | None = None) -> "Verdict | Future[Verdict]":
        """The verdict if it needs no sandbox. Else that part goes on in one of enough threads to keep it busy."""
        prepared = self._prepare(task, response, finished)
        if isinstance(prepared, Verdict):
            return prepared
        if not (threads := self._threads.get(os.getpid())):
            from concurrent.futures import ThreadPoolExecutor

            threads = ThreadPoolExecutor(self.sandbox.workers, "verifier")
            threads = self._threads.setdefault(os.getpid(), threads)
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
                yield from ready(
                    _BURST if self._sandbox and len(waiting) > _AHEAD_PER_WORKER * self._sandbox.workers else 0
                )
        except Exception:
            yield from ready(len(waiting))  # a bad row does not cost the verdicts of those before it
            raise
        while waiting:
            yield from ready(min(_BURST, len(waiting)))

    def close(self) -> None:
        threads = self._threads.pop(os.getpid(), None)
        if threads:
            threads.shutdown(wait=False, cancel_futures=True)
        if self._sandbox:
            self._sandbox.close()
        if threads:
            threads.shutdown()
        self._sandbox = None

    def _prepare(self, task: Task, response: str, finished: bool | None) -> Verdict | Callable[[], Verdict]:
        if task.spec is None:
            return verify_math(task.answer or task.solution, response, problem=task.problem, finished=finished)
        from prm_verifiers.code import prepare_code

        prepared = prepare_code(task.spec, response, self._limits)
        if isinstance(prepared, Verdict):
            return _unless_cut_off(prepared, finished)
        sandbox = self.sandbox
        return lambda: _unless_cut_off(prepared(sandbox), finished)


def _unless_cut_off(verdict: Verdict, finished: bool | None) -> Verdict:
    if finished is False and verdict.passed is False:
        return replace(verdict, status=Status.CUT_OFF, detail="a token limit cut the response off")
    return verdict


def needs_sandbox(task: Task) -> bool:
    return isinstance(task.spec, CodeSpec)


def verify(task: Task, response: str, *, finished: bool | None = None) -> Verdict:
    """`Verifier.verify`, with the strongest sandbox that works and the default limits."""
    return _shared().verify(task, response, finished=finished)


def unverifiable(task: Task) -> str | None:
    """Why no response to this task can be judged, or None."""
    if isinstance(task.spec, CodeSpec):
        from prm_verifiers.code import tests_fault

        return tests_fault(task.spec)
    return reference_fault(task.answer or task.solution)


@cache
def _shared() -> Verifier:
    atexit.register((verifier := Verifier()).close)
    return verifier
