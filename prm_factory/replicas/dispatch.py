"""Replicas pull whole tasks, so that a problem's prefixes stay in one cache and a faster replica does more."""

import asyncio
import math
from collections.abc import Awaitable, Callable, Sequence

from prm_factory.concurrency import first_cause
from prm_factory.errors import EngineError
from prm_factory.replicas.base import Needs, Replica


class Dispatcher:
    """The tasks of a replica that is lost go back in the queue. The job fails when none is left."""

    def __init__(self, replicas: Sequence[Replica], needs: Needs, on_lost: Callable[[str], None]) -> None:
        self._needs, self._on_lost = needs, on_lost
        self._lives = {replica: 1 + replica.restarts for replica in replicas}
        self._down: set[Replica] = set()

    async def work_through(
        self, positions: Sequence[int], work: Callable[[Replica, int], Awaitable[None]], width: Callable[[Replica], int]
    ) -> None:
        """`width` is how many tasks at once keep a replica busy."""
        queue = asyncio.Queue[int]()
        for position in positions:
            queue.put_nowait(position)
        fair_share = math.ceil(len(positions) / len(self._lives))

        async def pull(replica: Replica) -> None:
            while True:
                position = await queue.get()
                try:
                    await work(replica, position)
                except BaseException:
                    queue.put_nowait(position)
                    raise
                finally:
                    queue.task_done()
                await asyncio.sleep(0)  # a task that needs no sampling never yields, not even to Ctrl-C

        async def serve(replica: Replica) -> None:
            while replica in self._lives:
                try:
                    await self._revive(replica)
                    async with asyncio.TaskGroup() as group:
                        for _ in range(max(1, min(width(replica), fair_share))):
                            group.create_task(pull(replica))
                except* EngineError as errors:
                    self._lose(replica, first_cause(errors))

        async with asyncio.TaskGroup() as group:
            serving = [group.create_task(serve(replica)) for replica in self._lives]
            await queue.join()
            for server in serving:
                server.cancel()

    async def _revive(self, replica: Replica) -> None:
        if replica in self._down:
            await replica.close()
            await replica.start(self._needs)
            self._down.remove(replica)

    def _lose(self, replica: Replica, error: BaseException) -> None:
        self._down.add(replica)
        self._lives[replica] -= 1
        if not self._lives[replica]:
            del self._lives[replica]
        if not self._lives:
            raise error
        self._on_lost(f"{error}; {'starting it again' if replica in self._lives else 'going on without it'}")
