"""A pool of warm runners behind one kind of wall."""

import os
import random
import threading
from weakref import WeakSet

from prm_sandbox.base import Sandbox, SandboxError
from prm_sandbox.jobs import Job, Limits, Result
from prm_sandbox.walls.base import Wall
from prm_sandbox.worker import Worker

_ATTEMPTS = 3
_JOBS_PER_WORKER = 5000
_pools: WeakSet["Pool"] = WeakSet()


class Pool(Sandbox):
    """Starts one runner at once, which proves the wall, and the others as they are needed."""

    _idle: list[Worker]

    def __init__(self, wall: Wall, workers: int) -> None:
        self.workers, self._wall, self.folder = workers, wall, wall.folder
        self._closed = False
        self._begin()
        _pools.add(self)
        try:
            first = self._start(Limits().memory_mb)
            self._idle.append(first)
            self.description = f"{wall.describe()}, Python {first.python}"
            if (trial := first.run(Job("import csv; print(6 * 7)"))).stdout != "42\n":
                raise SandboxError(f"a trial run failed: {trial.stderr.strip() or trial.ending}")
        except BaseException:
            self.close()
            raise

    def run(self, job: Job) -> Result:
        if job.scratch_mb > self._wall.options.scratch_mb:
            raise SandboxError(f"the source and its files do not fit {self._wall.options.scratch_mb} MB of scratch")
        with self._places:
            for _ in range(_ATTEMPTS - 1):
                try:
                    return self._attempt(job)
                except SandboxError:
                    if self._closed:
                        raise
            # The idle runners may all have died together.
            return self._attempt(job, fresh=True)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            idle, self._idle = self._idle, []
            for worker in self._alive:
                worker.hang_up()  # a busy one is released by the thread that uses it
        for worker in idle:
            self._discard(worker)

    def _begin(self) -> None:
        self._lock = threading.Lock()
        self._places = threading.Semaphore(self.workers)
        self._idle = []
        self._alive: dict[Worker, int] = {}  # each one's processor
        # Shuffled, so that several owners on one machine do not all begin with the same processor.
        processors = sorted(os.sched_getaffinity(0))
        self._load = dict.fromkeys(random.SystemRandom().sample(processors, len(processors)), 0)

    def _attempt(self, job: Job, fresh: bool = False) -> Result:
        worker = self._take(job.limits.memory_mb, fresh)
        try:
            result = worker.run(job)
        except BaseException:
            self._discard(worker)
            raise
        with self._lock:
            if keep := worker.jobs_run < _JOBS_PER_WORKER and not self._closed:
                self._idle.append(worker)
        if not keep:
            self._discard(worker)
        return result

    def _take(self, memory_mb: float, fresh: bool) -> Worker:
        with self._lock:
            if self._closed:
                raise SandboxError("the sandbox is closed")
            worker = self._idle.pop() if self._idle else None
        if worker and worker.memory_mb >= memory_mb and not fresh:
            return worker
        if worker:
            self._discard(worker)
        return self._start(max(memory_mb, Limits().memory_mb))

    def _start(self, memory_mb: float) -> Worker:
        """Each runner stays on one processor: a program and its tester take turns, and waking another is slow."""
        with self._lock:
            processor = min(self._load, key=self._load.__getitem__)
            self._load[processor] += 1
        try:
            worker = self._wall.start(memory_mb, processor)
        except BaseException:
            with self._lock:
                self._load[processor] -= 1
            raise
        with self._lock:
            self._alive[worker] = processor
            if self._closed:
                worker.hang_up()
        return worker

    def _discard(self, worker: Worker) -> None:
        with self._lock:
            self._load[self._alive.pop(worker)] -= 1
        worker.close()


def _after_fork() -> None:
    for pool in _pools:
        pool._begin()


os.register_at_fork(after_in_child=_after_fork)
