"""Confirms a timeout under gVisor, whose CPU clock also runs while a program waits for the host's processor."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from prm_sandbox.base import SandboxError
from prm_sandbox.jobs import MOST, Ending, Job, Result

_FAIR_SHARE = 0.8  # of its limit, that a program must really have had
_ROUNDS = 3
_MARGIN = 1.1


def container_clock(container: str, pid: int) -> Callable[[], float] | None:
    """The CPU seconds that the host has given a container; None if its control group is out of this process's sight."""
    with suppress(OSError):
        for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            name, scale = ("cpuacct.usage", 1e9) if controllers else ("cpu.stat", 1e6)
            if container in group and (file := Path(f"/sys/fs/cgroup/{controllers}{group}/{name}")).exists():
                return partial(_read_seconds, file, scale)
    return None


def run_with_true_clock(run: Callable[[Job], Result], job: Job, clock: Callable[[], float]) -> Result:
    """If a program was stopped without having had its time, it runs again with limits that allow for the load."""
    stretch = 1.0
    for _ in range(_ROUNDS):
        start = clock()
        result = run(_stretched(job, stretch))
        mostly_slept = result.cpu_seconds < stretch * job.limits.cpu_seconds / 2
        if result.ending is not Ending.TIMEOUT or mostly_slept:
            return result
        share = max((clock() - start) / result.cpu_seconds, 0.01)
        if share * stretch >= _FAIR_SHARE:
            return result
        stretch = _MARGIN / share
    raise SandboxError("the machine is too busy to time the run")


def _read_seconds(file: Path, scale: float) -> float:
    try:
        return int(file.read_bytes().partition(b"\n")[0].split()[-1]) / scale
    except OSError:
        raise SandboxError("the container has ended") from None


def _stretched(job: Job, stretch: float) -> Job:
    if stretch == 1:
        return job
    times = {name: getattr(job.limits, name) for name in ("cpu_seconds", "wall_seconds")}
    longer = {name: min(seconds * stretch, MOST[name]) for name, seconds in times.items() if seconds}
    return replace(job, limits=replace(job.limits, **longer))
