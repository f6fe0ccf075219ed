"""Sends each task to the verifier of its kind. A kind's modules are imported when the first such task comes."""

import atexit
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING, Self

from prm_sandbox import Limits, Sandbox, SandboxOptions, open_sandbox
from prm_tasks import CodeSpec, Task
from prm_verifiers.math import reference_fault, verify_math
from prm_verifiers.verdict import Verdict

if TYPE_CHECKING:
    from concurrent.futures import Future, ThreadPoolExecutor

_AHEAD_PER_WORKER = 256  # results wait in order, and one slow check must not idle the other workers
_THREADS_PER_WORKER = 2  # one prepares a job while the other's runs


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
        if isinstance(task.spec, CodeSpec):
            from prm_verifiers.code import verify_code

            return verify_code(task.spec, response, self.sandbox, self._limits, finished=finished)
        return verify_math(task.answer or task.solution, response, problem=task.problem, finished=finished)

    def submit(self, task: Task, response: str, *, finished: bool | None = None) -> "Future[Verdict]":
        """Judge one response in a thread, of which there are enough to keep the sandbox busy."""
        from concurrent.futures import ThreadPoolExecutor

        if not (threads := self._threads.get(os.getpid())):
            threads = ThreadPoolExecutor(_THREADS_PER_WORKER * self.sandbox.workers, "verifier")
            threads = self._threads.setdefault(os.getpid(), threads)
        return threads.submit(self.verify, task, response, finished=finished)

    def verify_all(self, checks: Iterable[tuple[Task, str, bool | None]]) -> Iterator[Verdict]:
        """Verdicts in order, for tasks with a response and `finished`. What needs the sandbox runs in parallel."""
        waiting: deque[Future[Verdict] | Verdict] = deque()

        def ready(most_left: int) -> Iterator[Verdict]:
            while waiting and (isinstance(waiting[0], Verdict) or len(waiting) > most_left or waiting[0].done()):
                yield first if isinstance(first := waiting.popleft(), Verdict) else first.result()

        try:
            for task, response, finished in checks:
                waiting.append((self.submit if needs_sandbox(task) else self.verify)(task, response, finished=finished))
                yield from ready(_AHEAD_PER_WORKER * self._sandbox.workers if self._sandbox else 0)
        except Exception:
            yield from ready(0)  # a bad row does not cost the verdicts of those before it
            raise
        yield from ready(0)

    def close(self) -> None:
        threads = self._threads.pop(os.getpid(), None)
        if threads:
            threads.shutdown(wait=False, cancel_futures=True)
        if self._sandbox:
            self._sandbox.close()
        if threads:
            threads.shutdown()
        self._sandbox = None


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
