"""Forks confined processes, and measures them from outside."""

import os
import re
import resource
import struct
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from prm_sandbox.runner import kernel
from prm_sandbox.runner.shared import OWN_PID, SPARE_ADDRESS_SPACE

GIVEN_DESCRIPTORS = 6  # a child's are numbered from 0, so the runner keeps its own above these

_RUNNER_DESCRIPTORS, _RUN_DESCRIPTORS = 28, 128
_SIGKILL = 9
_PAGE = resource.getpagesize()


class Usage(NamedTuple):
    runnable: bool
    threads: int
    memory: int


def cpu_clock(pid: int) -> int:
    return (~pid << 3) | 2


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.exit_code: int | None = None
        self.killed_from_outside = False
        self.peak_memory = 0
        self._final_cpu = 0.0

    def cpu_seconds(self) -> float:
        return time.clock_gettime(cpu_clock(self.pid)) if self.exit_code is None else self._final_cpu

    def has_ended(self) -> bool:
        if self.exit_code is None:
            self._reap(os.WNOHANG)
            self.killed_from_outside = self.exit_code == -_SIGKILL  # a run cannot send itself this signal
        return self.exit_code is not None

    def kill(self) -> None:
        if not self.has_ended():
            os.kill(self.pid, _SIGKILL)
            self._reap(0)

    def usage(self) -> Usage:
        fields = _status(f"/proc/{self.pid}/stat") if self.exit_code is None else []
        if not fields:
            return Usage(False, 0, 0)
        threads = int(fields[17])
        runnable = fields[0] in b"RD"
        if threads > 1 and not runnable:
            states = (_status(f"/proc/{self.pid}/task/{task}/stat") for task in os.listdir(f"/proc/{self.pid}/task"))
            runnable = any(state[0] in b"RD" for state in states if state)
        return Usage(runnable, threads, int(fields[21]) * _PAGE)

    def _reap(self, options: int) -> None:
        pid, status, usage = os.wait4(self.pid, options)
        if pid:
            self.exit_code = os.waitstatus_to_exitcode(status)
            self._final_cpu, self.peak_memory = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024


class Confinement:
    """Making one confines the runner itself, as far as its work allows."""

    def __init__(self, settings: dict[str, Any], scratch: int, complaints: int) -> None:
        self._ruleset: int | None = settings["ruleset"]
        self._scratch_bytes: int = settings["scratch_bytes"]
        self._complaints = complaints
        self._filter = kernel.Filter(settings["run_filter"])
        self._pid_places = [found.start() for found in re.finditer(struct.pack("I", OWN_PID), settings["run_filter"])]
        if self._ruleset is not None:
            kernel.allow_beneath(self._ruleset, scratch, settings["scratch_access"])
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_NOFILE, (_RUNNER_DESCRIPTORS, _RUN_DESCRIPTORS))
        kernel.drop_privileges()
        kernel.Filter(settings["runner_filter"]).load()

    def fork(self, work: Callable[[], int], descriptors: list[int], limits: dict[str, Any]) -> Process:
        """Do the work in a confined child that has these descriptors and no others."""
        if pid := os.fork():
            return Process(pid)
        exit_code = 1
        try:
            self._confine(descriptors, limits)
            exit_code = work()
        finally:
            os._exit(exit_code)

    def _confine(self, descriptors: list[int], limits: dict[str, Any]) -> None:
        try:
            kernel.die_with_parent()
            for number, descriptor in enumerate(descriptors):
                os.dup2(descriptor, number)
            _limit(resource.RLIMIT_AS, limits["memory"] + SPARE_ADDRESS_SPACE)
            _limit(resource.RLIMIT_FSIZE, max(limits["output"] + 1, self._scratch_bytes))
            _limit(resource.RLIMIT_NOFILE, _RUN_DESCRIPTORS)
            if self._ruleset is not None:
                kernel.enforce_landlock(self._ruleset)
            pid = os.getpid()
            for place in self._pid_places:
                struct.pack_into("I", self._filter.program, place, pid)
            self._filter.load()
        except BaseException:
            # Said on the owner's line, which no run can reach, so that it is never taken for the run's own failure.
            os.write(self._complaints, f"could not confine a run: {sys.exception()}\n".encode())
            raise
        os.closerange(len(descriptors), _RUNNER_DESCRIPTORS)


def _limit(kind: int, value: int) -> None:
    resource.setrlimit(kind, (value, value))


def _status(path: str) -> list[bytes]:
    """The fields after the name; none if the thread has just ended."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(1024).rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []
