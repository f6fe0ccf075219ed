"""Ends the processes that an engine started, should their owner die without doing so.

vLLM's workers outlive a killed parent and keep the GPU's memory, which the resumed run then needs.
"""

import select
import subprocess
import sys
import time
from contextlib import suppress

import psutil


class Watchdog:
    """Watches the descendants that this process gets from now on."""

    def __init__(self) -> None:
        spared = [str(child.pid) for child in psutil.Process().children(recursive=True)]
        # A session of its own keeps Ctrl-C from it. The pipe closes however this process ends.
        command = [sys.executable, "-P", __file__, *spared]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)

    def dismiss(self) -> None:
        self._process.kill()
        self._process.communicate()


def _watch(spared: set[int]) -> None:
    me = psutil.Process()
    owner = psutil.Process(me.ppid())
    seen: set[psutil.Process] = set()
    with suppress(psutil.NoSuchProcess):
        while not select.select([sys.stdin], [], [], 0.5)[0]:
            seen.update(owner.children(recursive=True))
    # Youngest first, so that multiprocessing's tracker is left to free the others' shared memory.
    for process in sorted(seen - {me}, key=psutil.Process.create_time, reverse=True):
        if process.pid not in spared:
            with suppress(psutil.NoSuchProcess, psutil.TimeoutExpired):  # psutil refuses an id that has been reused
                process.kill()
                process.wait(2)
                time.sleep(0.5)


if __name__ == "__main__":
    _watch(set(map(int, sys.argv[1:])))
