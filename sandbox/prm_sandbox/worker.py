"""The owner's end of the line to one runner."""

import json
import marshal
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from io import BufferedReader
from pathlib import Path
from typing import Any
from weakref import WeakSet

from prm_sandbox import messages
from prm_sandbox.base import SandboxError
from prm_sandbox.jobs import Job, Result
from prm_sandbox.true_clock import run_with_true_clock

# A busy runner speaks every few seconds, so this much silence means that it is stuck.
_SILENCE_SECONDS = 60
_LONGEST_HEAD = 1 << 12
_LARGEST_BLOB = 1 << 31
_workers: WeakSet["Worker"] = WeakSet()


@cache
def _sources() -> dict[str, str]:
    root = Path(__file__).parent
    names = {
        file: ".".join(file.relative_to(root.parent).with_suffix("").parts) for file in root.glob("runner/**/*.py")
    }
    return {"prm_sandbox": ""} | {
        name.removesuffix(".__init__"): file.read_text("utf-8") for file, name in names.items()
    }


def runner_arguments() -> list[str]:
    """What follows the interpreter on a runner's command line."""
    return ["-B", "-s", "-P", "-X", "utf8", "-c", _sources()["prm_sandbox.runner.boot"]]


RUNNER_ENVIRONMENT = {
    "LC_ALL": "C.UTF-8",
    "PYTHONHASHSEED": "0",  # sets iterate alike in every run, so a verdict can be repeated
    "LD_BIND_NOW": "1",  # else each run would look the same symbols up again
    "MALLOC_ARENA_MAX": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class Worker:
    """`release` frees what the wall built. The runner itself ends when the line does, however that happens."""

    def __init__(self, line: socket.socket, replies: BufferedReader, release: Callable[[], None]) -> None:
        line.settimeout(_SILENCE_SECONDS)
        self._line, self._replies, self._release = line, replies, release
        self.memory_mb = float("inf")  # the highest memory limit that it has room for
        self.true_clock: Callable[[], float] | None = None  # if the runner's own clock cannot be believed
        self.jobs_run = 0
        self.python = ""
        _workers.add(self)

    def boot(self, settings: dict[str, Any]) -> None:
        bundle = marshal.dumps((_sources(), settings), messages.MARSHAL_VERSION)
        try:
            self.python = self._exchange(b"%d\n%b" % (len(bundle), bundle))[0]["python"]
        except BaseException:
            self.close()
            raise

    def run(self, job: Job) -> Result:
        return run_with_true_clock(self._run, job, self.true_clock) if self.true_clock else self._run(job)

    def _run(self, job: Job) -> Result:
        self.jobs_run += 1
        head, blobs = self._exchange(messages.request(job, self.jobs_run))
        try:
            if head["number"] != self.jobs_run:
                raise ValueError("it is about another job")
            return messages.result(job, head, blobs)
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise SandboxError(f"the runner's reply cannot be read: {error!r}") from None

    def hang_up(self) -> None:
        """Ends the runner, and wakes a thread that waits for it."""
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)

    def disown(self) -> None:
        """In a forked child: let go of the line, so that the runner still ends with its real owner."""
        if self._line.fileno() >= 0:
            socket.close(self._line.detach())

    def close(self) -> None:
        self.hang_up()
        self._replies.close()
        self._line.close()
        self._release()

    def _exchange(self, request: bytes) -> tuple[dict[str, Any], list[bytes]]:
        try:
            with suppress(BrokenPipeError):  # its last words say more
                self._line.sendall(request)
            while (line := self._replies.readline(_LONGEST_HEAD)) == b"\n":
                pass
            if not (line.startswith(b"{") and line.endswith(b"}\n")):
                raise SandboxError(self._last_words(line))
            head = json.loads(line)
            blobs = [self._replies.read(min(size, _LARGEST_BLOB)) for size in head["sizes"]]
        except (OSError, ValueError) as error:
            raise SandboxError(f"lost the runner: {error}") from None
        if [len(blob) for blob in blobs] != head["sizes"]:
            raise SandboxError("the runner ended in mid-reply")
        return head, blobs

    def _last_words(self, start: bytes) -> str:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_WR)
            start += self._replies.read(_LONGEST_HEAD)
        lines = start.decode(errors="replace").strip().splitlines()
        return lines[-1] if lines else "the runner ended"


def _after_fork() -> None:
    for worker in _workers:
        worker.disown()


os.register_at_fork(after_in_child=_after_fork)
