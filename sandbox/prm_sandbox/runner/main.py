"""The runner: it stays warm, and forks a fresh process for each job. It never looks into a job's data."""

import _signal
import os
import sys
import time
from contextlib import ExitStack, suppress
from fcntl import F_DUPFD, fcntl
from functools import partial
from typing import Any

from prm_sandbox.runner import interpreter, kernel
from prm_sandbox.runner.line import Line
from prm_sandbox.runner.processes import CONTROL, Confinement, Process
from prm_sandbox.runner.program import run_program
from prm_sandbox.runner.scratch import Scratch
from prm_sandbox.runner.tester_process import TesterProcess
from prm_sandbox.runner.watch import Watch

_KEPT_OF_A_FLOOD = 1 << 16
# After any fork the runner pays again for each page that it writes to, so it forks for several runs at once.
_FORKED_TOGETHER = 12


def serve(settings: dict[str, Any]) -> None:
    _signal.signal(_signal.SIGCHLD, _signal.SIG_DFL)  # the owner may have ignored it
    # A scheduler sends these to a whole job, and a run that died of one would look like a failure of its own.
    for number in (_signal.SIGHUP, _signal.SIGINT, _signal.SIGTERM):
        _signal.signal(number, _signal.SIG_IGN)
    host_folder = settings["scratch"] if settings["ruleset"] is not None else None
    if settings["mounts"] is not None:
        from prm_sandbox.runner import namespaces

        namespaces.enter(settings)
        settings["scratch"], host_folder = namespaces.SCRATCH, None
    incoming, outgoing = _set_aside(0), _set_aside(1)
    if settings["reopens_descriptors"]:
        _seal(incoming, outgoing)
    if settings["ruleset"] is not None:
        settings["ruleset"] = _set_aside(settings["ruleset"])
    null = os.open(os.devnull, os.O_RDWR)
    for number in range(CONTROL + 1):
        os.dup2(null, number)
    try:
        with suppress(EOFError, ConnectionError):
            _Runner(settings, Line(incoming, outgoing), outgoing, host_folder).serve()
    except BaseException:
        os.dup2(outgoing, 2)
        raise
    os._exit(0)


def _seal(*descriptors: int) -> None:
    """Under gVisor a process can reopen another's descriptors through /proc, unless their mode forbids it."""
    for descriptor in descriptors:
        os.fchmod(descriptor, 0)


def _set_aside(descriptor: int) -> int:
    moved = fcntl(descriptor, F_DUPFD, CONTROL + 1)
    os.close(descriptor)
    return moved


class _Runner:
    def __init__(self, settings: dict[str, Any], line: Line, complaints: int, host_folder: str | None) -> None:
        self._line, self._host_folder = line, host_folder
        self._scratch = Scratch(settings["scratch"], settings["scratch_bytes"], not host_folder, settings["getdents"])
        self._confinement = Confinement(settings, self._scratch.folder, complaints)
        self._tester: TesterProcess | None = None
        self._unused: list[Process] = []
        self._batch = 0
        interpreter.prepare()

    def serve(self) -> None:
        try:
            self._line.send({"python": sys.version.split()[0]}, [])
            while True:
                job = self._line.receive()
                with ExitStack() as cleanup:
                    self._run(job, cleanup)
        finally:
            self._retire_tester()
            if self._host_folder:
                self._scratch.clear()
                os.rmdir(self._host_folder)

    def _run(self, job: dict[str, Any], cleanup: ExitStack) -> None:
        def new_file() -> int:
            cleanup.callback(os.close, file := kernel.memory_file())
            return file

        line, scratch, limits = self._line, self._scratch, job["limits"]
        script_size, parcel_size, stdin_size, suite_size, fetch_size = job["sizes"]
        program = self._fresh_process(job["modules"])
        cleanup.callback(program.close)
        limits["memory"] += interpreter.warmed_bytes()  # what other jobs made the runner import is not this one's
        tester = self._tester_for(limits["memory"]) if suite_size else None
        os.close(line.receive_blob(script_size, scratch.create_script()))
        parcel, stdin = line.receive_blob(parcel_size, new_file()), line.receive_blob(stdin_size, new_file())
        suite, report = (line.receive_blob(suite_size, new_file()), new_file()) if tester else (-1, -1)
        wanted, fetched = (line.receive_blob(fetch_size, new_file()), new_file()) if fetch_size else (-1, -1)
        outputs = [new_file(), new_file()]

        _seal(*(file for file in (parcel, suite, report, wanted, fetched) if file >= 0))
        started = time.monotonic()
        requests, replies = ([*os.pipe()], [*os.pipe()]) if tester else ([], [])
        self._confinement.limit(program, limits["memory"], limits["output"])
        program.hand([script_size, parcel_size], [stdin, *outputs, parcel, *requests[:1], *replies[1:]])
        if tester:
            tester.start(program.pid, suite, report, (replies[0], requests[1]))
            for end in (*requests, *replies):
                os.close(end)
        limit = Watch(program, tester, outputs, limits).wait(line, scratch)
        program.kill()
        seconds = time.monotonic() - started

        if tester and (limit or not tester.is_reusable):
            self._retire_tester()
        if not limit and (program.killed_from_outside or (tester and tester.process.killed_from_outside)):
            raise SystemExit("a run was killed from outside")
        collected = not fetch_size or scratch.collect(wanted, fetched)
        if not (scratch.clear() and collected):
            limit = limit or "output_limit"
        sizes = [os.fstat(file).st_size if file >= 0 else 0 for file in (*outputs, report, fetched)]
        sizes[:2] = [
            size if size <= limits["output"] else min(limits["output"], _KEPT_OF_A_FLOOD) for size in sizes[:2]
        ]
        outcome = {"number": job["number"], "limit": limit, "exit_code": program.exit_code, "seconds": seconds}
        usage = {"cpu": program.cpu_seconds(), "memory": program.peak_memory}
        line.send(outcome | usage, list(zip((*outputs, report, fetched), sizes, strict=True)))

    def _fresh_process(self, modules: list[str]) -> Process:
        if interpreter.warm(modules):
            self._retire_tester()
            while self._unused:
                self._unused.pop().close()
            self._batch = 0
        if not self._unused:
            work = partial(run_program, self._confinement)
            self._batch = min(2 * self._batch or 1, _FORKED_TOGETHER)
            self._unused = [self._confinement.fork(work) for _ in range(self._batch)]
        return self._unused.pop(0)

    def _tester_for(self, memory: int) -> TesterProcess:
        if self._tester and self._tester.memory != memory:
            self._retire_tester()
        self._tester = self._tester or TesterProcess(self._confinement, memory)
        return self._tester

    def _retire_tester(self) -> None:
        if self._tester:
            self._tester.process.close()
        self._tester = None
