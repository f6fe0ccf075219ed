"""The runner's handle on the tester: a confined process of its own that holds the tests and their expected values.

A tester serves one job after another while their tests are of the kind that can leave nothing behind. It declares
any other kind before it runs them, and is then replaced.
"""

import _socket
import os
import resource
import select
import struct
from typing import Any

from prm_sandbox.runner.processes import Confinement
from prm_sandbox.runner.tester import run_suite

_DONE, _RETIRING = b".", b"!"
_CONTROL = 3
_HANDOVER = struct.Struct("4i")  # the suite, the report, and the two pipes to the program
_BLOATED_KIB = 128 << 10


class TesterProcess:
    def __init__(self, confinement: Confinement, limits: dict[str, Any]) -> None:
        self.limits = limits
        self._control, theirs = _socket.socketpair()
        self.process = confinement.fork(_serve, [0, 1, 2, theirs.fileno()], limits)
        theirs.close()
        self._heard = b""
        self._report = -1

    def start(self, pid: int, suite: int, report: int, pipes: tuple[int, int]) -> None:
        self._heard, self._report = b"", report
        files = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, _HANDOVER.pack(suite, report, *pipes))
        self._control.sendmsg([b"%d" % pid], [files])

    def progress(self) -> int:
        """Grows when a test ends."""
        return os.fstat(self._report).st_size

    def is_done(self, timeout: float) -> bool:
        while _DONE not in self._heard and select.select([self._control], [], [], timeout)[0]:
            self._heard += os.read(self._control.fileno(), 16) or _RETIRING + _DONE
            if len(self._heard) > len(_RETIRING):
                self._heard = _RETIRING + _DONE
        return _DONE in self._heard

    @property
    def is_reusable(self) -> bool:
        return self._heard == _DONE

    def close(self) -> None:
        self.process.kill()
        self._control.close()


def _serve() -> int:
    control = _socket.socket(_socket.AF_UNIX, _socket.SOCK_STREAM, 0, _CONTROL)
    while True:
        pid, [(_, _, handover)], *_ = control.recvmsg(16, _socket.CMSG_SPACE(_HANDOVER.size))
        suite, report, incoming, outgoing = files = _HANDOVER.unpack(handover)
        text = os.pread(suite, os.fstat(suite).st_size, 0)
        run_suite(text, int(pid), report, (incoming, outgoing), lambda: os.write(_CONTROL, _RETIRING))
        bloated = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > _BLOATED_KIB
        os.write(_CONTROL, _RETIRING + _DONE if bloated else _DONE)
        for file in files:
            os.close(file)
