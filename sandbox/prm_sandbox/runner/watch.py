"""Waits for a run to end, and stops it at a limit."""

import os
import time
from _signal import SIGCHLD, sigtimedwait
from typing import Any

from prm_sandbox.runner.line import Line
from prm_sandbox.runner.processes import Process
from prm_sandbox.runner.scratch import Scratch
from prm_sandbox.runner.tester_process import TesterProcess

_TICK = 0.025
_KEEP_ALIVE_SECONDS = 2
_MOST_THREADS = 128
_LONGEST_SUITE_SECONDS = 600
_STARVED_SECONDS, _STARVED_FACTOR = 60, 200


class Watch:
    """Time is CPU time plus time asleep. Time spent waiting for a processor is not counted, so load changes nothing."""

    def __init__(
        self, program: Process, tester: TesterProcess | None, outputs: list[int], limits: dict[str, Any]
    ) -> None:
        self._program, self._tester, self._outputs, self._limits = program, tester, outputs, limits
        self._processes = [program, tester.process] if tester else [program]
        self._cpu: float | None = None if tester else 0.0
        self._test_cpu = self._test_time = self._total_time = 0.0
        self._progress = 0

    def wait(self, line: Line, scratch: Scratch) -> str | None:
        """The limit that was reached, if any."""
        program, tester = self._program, self._tester
        looked = began = time.monotonic()
        speak_at = began + _KEEP_ALIVE_SECONDS
        tests_done = False
        while True:
            if tester and program.exit_code is not None:
                tester.is_done(_TICK)
            else:
                sigtimedwait([SIGCHLD], _TICK)
            if program.has_ended() and (not tester or tester.is_done(0)):
                return self._size_limit()
            if (now := time.monotonic()) - looked < _TICK:
                continue
            if tests_done:  # the program has had a tick in which to flush its output
                return self._size_limit()
            tests_done = tester is not None and tester.is_done(0)
            line.check_owner()
            if limit := self._size_limit() or self._look(now - looked):
                return limit
            if scratch.is_overfull(program.pid):
                return "output_limit"
            looked = now
            if now - began > _STARVED_SECONDS + _STARVED_FACTOR * self._total_time:
                raise SystemExit("a run got almost no processor time")
            if now > speak_at:
                speak_at = now + _KEEP_ALIVE_SECONDS
                line.keep_alive()

    def _size_limit(self) -> str | None:
        if self._program.peak_memory > self._limits["memory"]:
            return "memory_limit"
        if any(os.fstat(output).st_size > self._limits["output"] for output in self._outputs):
            return "output_limit"
        return None

    def _look(self, elapsed: float) -> str | None:
        limits = self._limits
        usages = [process.usage() for process in self._processes]
        if any(usage.memory > limits["memory"] or usage.threads > _MOST_THREADS for usage in usages):
            return "memory_limit"
        cpu = sum(process.cpu_seconds() for process in self._processes)
        used = 0.0 if self._cpu is None else cpu - self._cpu  # a warm tester's clock did not start at zero
        self._cpu = cpu
        spent = used if any(usage.runnable for usage in usages) else max(used, elapsed)
        self._total_time += spent
        if self._tester and (progress := self._tester.progress()) != self._progress:
            self._progress, self._test_cpu, self._test_time = progress, 0.0, 0.0
        else:
            self._test_cpu += used
            self._test_time += spent
        over = self._test_cpu > limits["cpu"] or self._test_time > limits["wall"]
        return "timeout" if over or self._total_time > max(_LONGEST_SUITE_SECONDS, limits["wall"]) else None
