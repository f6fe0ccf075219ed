"""The runner's handle on the tester: a confined process of its own that holds the tests and their expected values.

A tester serves one job after another while their tests are of the kind that can leave nothing behind. It declares
any other kind before it runs them, and is then replaced.
"""

import os
import resource
import select

from prm_sandbox.runner.processes import CONTROL, Confinement
from prm_sandbox.runner.tester import run_suite

_DONE, _RETIRING = b".", b"!"
_LARGEST_REPORT = 32 << 20
_BLOATED_KIB = 128 << 10


class TesterProcess:
    def __init__(self, confinement: Confinement, memory: int) -> None:
        self.memory = memory
        self.process = confinement.fork(lambda: _serve(confinement))
        confinement.limit(self.process, memory, _LARGEST_REPORT)
        self._heard = b""
        self._report = -1

    def start(self, pid: int, suite: int, report: int, pipes: tuple[int, int]) -> None:
        self._heard, self._report = b"", report
        self.process.hand([pid], [suite, report, *pipes])

    def progress(self) -> int:
        """Grows when a test ends."""
        return os.fstat(self._report).st_size

    def is_done(self, timeout: float) -> bool:
        while _DONE not in self._heard and select.select([self.process.control], [], [], timeout)[0]:
            self._heard += os.read(self.process.control.fileno(), 16) or _RETIRING + _DONE
            if len(self._heard) > len(_RETIRING):
                self._heard = _RETIRING + _DONE
        return _DONE in self._heard

    @property
    def is_reusable(self) -> bool:
        return self._heard == _DONE


def _serve(confinement: Confinement) -> int:
    while True:
        [pid], files = confinement.receive()
        suite, report, incoming, outgoing = files
        text = os.pread(suite, os.fstat(suite).st_size, 0)
        run_suite(text, pid, report, (incoming, outgoing), lambda: os.write(CONTROL, _RETIRING))
        bloated = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss > _BLOATED_KIB
        os.write(CONTROL, _RETIRING + _DONE if bloated else _DONE)
        for file in files:
            os.close(file)
