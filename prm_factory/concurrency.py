"""Running a job's coroutines from a command."""

import asyncio
import signal
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager
from typing import Any, Protocol


class Watcher(Protocol):
    """Hears how a job is going."""

    def loading(self, model: str, engine: str) -> None: ...

    def started(self, total: int, already_done: int) -> None: ...

    def advanced(self, done: float) -> None: ...

    def sampled(self, tokens: int) -> None: ...

    def skipped(self, what: str, reason: str) -> None: ...

    def lost(self, message: str) -> None: ...


def run_to_end[Done](job: Coroutine[Any, Any, Done]) -> Done:
    try:
        return asyncio.run(job)
    except ExceptionGroup as group:
        raise first_cause(group) from None


def first_cause(error: BaseException) -> BaseException:
    """When one cause fails many coroutines, any of them tells the story."""
    return first_cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


@contextmanager
def interruptible() -> Iterator[None]:
    """asyncio acts on Ctrl-C at the next await, and loading a model has none."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
