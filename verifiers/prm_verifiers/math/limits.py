"""Keeps a check within its CPU time without signals or subprocesses, so that it works in any thread.

Every single operation is bounded by a size limit, and the clock is read between operations.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

LONGEST_ANSWER = 2_000  # characters
_CPU_SECONDS = 0.6


class Undecidable(Exception):
    """The answers may or may not be the same. The message says why."""


class OutOfTime(Exception):
    """Unlike `Undecidable`, this ends the whole check and is not remembered."""


class _Turn:
    lock = threading.RLock()
    deadline = 0.0


@contextmanager
def cpu_budget() -> Iterator[None]:
    """One check at a time, because mpmath's precision and caches are shared. Waiting costs no CPU time."""
    with _Turn.lock:
        restart_clock()
        yield


def restart_clock() -> None:
    _Turn.deadline = time.thread_time() + _CPU_SECONDS


def check_time() -> None:
    if time.thread_time() > _Turn.deadline:
        raise OutOfTime("the comparison takes too long")


def _unlock_in_child() -> None:
    _Turn.lock = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_unlock_in_child)
