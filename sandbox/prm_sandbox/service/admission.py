"""A bounded queue in front of the workers. Work that would wait too long is refused while a client can still retry."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fastapi import HTTPException, Request

from prm_sandbox.service.metrics import Metrics
from prm_sandbox.service.settings import ServiceSettings


def busy(reason: str) -> HTTPException:
    """504 is the one status that verl retries."""
    return HTTPException(504, reason, {"Retry-After": "1"})


class Admission:
    def __init__(self, workers: int, settings: ServiceSettings, metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._threads = ThreadPoolExecutor(workers, "service")
        self._workers, self._room = workers, workers + settings.queue
        self._admitted = 0
        metrics.waiting.set_function(lambda: max(self._admitted - workers, 0))
        metrics.running.set_function(lambda: min(self._admitted, workers))

    async def run[Done](self, work: Callable[[], Done], request: Request) -> Done:
        """The request's body must have been read."""
        if self._admitted >= self._room:
            raise busy("the queue is full")
        try:
            future = self._threads.submit(self._timed, work, time.monotonic())
        except RuntimeError:
            raise busy("the service is shutting down") from None
        self._admitted += 1
        # Cancelling does nothing to work that has begun.
        deadline = asyncio.get_running_loop().call_later(self._settings.queue_seconds, future.cancel)
        if hang_up := self._admitted > self._workers and asyncio.ensure_future(request.receive()):
            hang_up.add_done_callback(lambda _: future.cancel())
        try:
            return await asyncio.wrap_future(future)
        except asyncio.CancelledError:  # also when a run outlasts the shutdown
            raise busy("no worker came free in time") from None
        finally:
            deadline.cancel()
            if hang_up:
                hang_up.cancel()
            self._admitted -= 1

    def close(self) -> None:
        """Turn away what waits; what has begun goes on."""
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _timed[Done](self, work: Callable[[], Done], arrived: float) -> Done:
        self._metrics.queue_seconds.observe(time.monotonic() - arrived)
        with self._metrics.run_seconds.time():
            return work()
