"""Removes a container whose owner died between creating it and starting it. A started one removes itself."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

# It wakes only if its stdin ends, which the owner's death brings about. The daemon may still be creating the container.
_SCRIPT = """
import sys, time
sys.stdin.read()
import docker
for _ in range(20):
    try:
        docker.APIClient(sys.argv[1]).remove_container(sys.argv[2], force=True, v=True)
        break
    except OSError:
        time.sleep(0.5)
"""


@contextmanager
def guarding(host: str, name: str) -> Iterator[None]:
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _SCRIPT, host, name],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as guardian:
        try:
            yield
        finally:
            guardian.kill()
