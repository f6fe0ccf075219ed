import subprocess
import sys

import psutil

from support import is_gone, wait_until

OWNER = """
import subprocess, time
from prm_factory.engines.watchdog import Watchdog

earlier = subprocess.Popen(["sleep", "120"])
watchdog = Watchdog()
worker = subprocess.Popen(["sleep", "120"])
time.sleep(3)
print(earlier.pid, worker.pid, watchdog._process.pid, flush=True)
time.sleep(120)
"""


def test_workers_end_when_their_owner_is_killed():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        earlier, *ending = (psutil.Process(int(pid)) for pid in owner.stdout.readline().split())
        owner.kill()
    wait_until(lambda: all(map(is_gone, ending)))
    assert not is_gone(earlier)
    earlier.kill()
