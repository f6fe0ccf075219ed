"""Forks confined processes, and measures them from outside."""

import _socket
import os
import resource
import struct
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from prm_sandbox.runner import kernel
from prm_sandbox.runner.shared import SPARE_ADDRESS_SPACE

CONTROL = 3  # a child's descriptor for its line to the runner

_RUNNER_DESCRIPTORS, _RUN_DESCRIPTORS = 40, 128
_HANDOVER_BYTES = 64
_LIMITS = (resource.RLIMIT_AS, resource.RLIMIT_FSIZE, resource.RLIMIT_NOFILE)
_PAGE = resource.getpagesize()


class Usage(NamedTuple):
    runnable: bool
    threads: int
    memory: int


def cpu_clock(pid: int) -> int:
    return (~pid << 3) | 2


class Process:
    """A child, which waits until it is handed its work."""

    def __init__(self, pid: int, control: _socket.socket) -> None:
        self.pid, self.control = pid, control
        self.exit_code: int | None = None
        self.killed_from_outside = False
        self.peak_memory = 0
        self._final_cpu = 0.0

    def hand(self, numbers: list[int], files: list[int]) -> None:
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack(f"{len(files)}i", *files))
        self.control.sendmsg([struct.pack(f"{len(numbers)}q", *numbers)], [rights])

    def close(self) -> None:
        self.kill()
        self.control.close()

    def cpu_seconds(self) -> float:
        return time.clock_gettime(cpu_clock(self.pid)) if self.exit_code is None else self._final_cpu

    def has_ended(self) -> bool:
        if self.exit_code is None:
            self._reap(os.WNOHANG)
            self.killed_from_outside = self.exit_code == -kernel.SIGKILL  # a run cannot send itself this signal
        return self.exit_code is not None

    def kill(self) -> None:
        if not self.has_ended():
            os.kill(self.pid, kernel.SIGKILL)
            self._reap(0)

    def usage(self) -> Usage:
        fields = _status(f"/proc/{self.pid}/stat") if self.exit_code is None else []
        if not fields:
            return Usage(False, 0, 0)
        threads = int(fields[17])
        runnable = fields[0] in b"RD"
        if threads > 1 and not runnable:
            with suppress(FileNotFoundError, ProcessLookupError):
                tasks = os.listdir(f"/proc/{self.pid}/task")
                states = (_status(f"/proc/{self.pid}/task/{task}/stat") for task in tasks)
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
        self._on_host = self._ruleset is not None and settings["mounts"] is None  # else the runner is process 1
        self._ceilings = [resource.getrlimit(kind)[1] for kind in _LIMITS]
        _new_control().close()
        self._control = _socket.socket(
            _socket.AF_UNIX, _socket.SOCK_STREAM, 0, CONTROL
        )  # in each child, its own line lies beneath this
        if self._ruleset is not None:
            kernel.allow_beneath(self._ruleset, scratch, settings["scratch_access"])
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_NOFILE, (_RUNNER_DESCRIPTORS, _RUN_DESCRIPTORS))
        kernel.drop_privileges()
        kernel.Filter(settings["runner_filter"]).load(os.getpid())

    def fork(self, work: Callable[[], int]) -> Process:
        """The child keeps no descriptor of the runner's but its control line.

        It pays for a page of memory at nearly every step, so it takes few, and its limits are set from outside.
        """
        control = _new_control()
        if pid := os.fork():
            os.dup2(0, CONTROL)
            return Process(pid, control)
        try:
            if self._on_host:
                kernel.die_with_parent()
                kernel.open_to_parent()
            if self._ruleset is not None:
                kernel.enforce_landlock(self._ruleset)
            self._filter.load(os.getpid())
        except BaseException as error:
            # Said on the owner's line, which no run can reach, so that it is never taken for the run's own failure.
            os.write(self._complaints, f"could not confine a run: {error}\n".encode())
            os._exit(1)
        try:
            os.closerange(CONTROL + 1, _RUNNER_DESCRIPTORS)
            os._exit(work())
        finally:
            os._exit(1)

    def limit(self, process: Process, memory: int, output: int) -> None:
        amounts = memory + SPARE_ADDRESS_SPACE, max(output + 1, self._scratch_bytes), _RUN_DESCRIPTORS
        for kind, amount, ceiling in zip(_LIMITS, amounts, self._ceilings, strict=True):
            resource.prlimit(process.pid, kind, (amount if ceiling < 0 else min(amount, ceiling),) * 2)

    def receive(self) -> tuple[list[int], list[int]]:
        """In a child: the numbers and the files that the runner hands over next."""
        numbers, [(_, _, files)], _, _ = self._control.recvmsg(_HANDOVER_BYTES, _HANDOVER_BYTES)
        return memoryview(numbers).cast("q").tolist(), memoryview(files).cast("i").tolist()


def _new_control() -> _socket.socket:
    """The runner's end of a new line, whose other end becomes the descriptor CONTROL."""
    ours, theirs = _socket.socketpair()
    os.dup2(theirs.fileno(), CONTROL)
    theirs.close()
    return ours


def _status(path: str) -> list[bytes]:
    """The fields after the name; none if the thread has just ended."""
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read(1024).rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return []
