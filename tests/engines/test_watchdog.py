import subprocess
import sys

import psutil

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


def alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_workers_end_when_their_owner_is_killed():
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE) as owner:
        earlier, *ending = (psutil.Process(int(pid)) for pid in owner.stdout.readline().split())
        owner.kill()
    for _ in range(100):
        if not any(map(alive, ending)):
            break
        psutil.wait_procs(ending, 0.2)
    assert alive(earlier)
    earlier.kill()
    assert not any(map(alive, ending))
