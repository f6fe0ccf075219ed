"""A replica in this process. Its engine may be a server elsewhere."""

import asyncio
from collections.abc import Sequence

from prm_factory.engines.choice import start_engine
from prm_factory.engines.options import EngineOptions
from prm_factory.replicas.base import Needs, Replica, Response
from prm_tasks import Task
from prm_verifiers import Verdict, Verifier


class LocalReplica(Replica):
    def __init__(self, verifier: Verifier, options: EngineOptions = EngineOptions()) -> None:
        self._verifier, self.options = verifier, options

    async def start(self, needs: Needs) -> None:
        if needs.sandbox:  # before the model, which takes far longer to show that it cannot be had
            self.sandbox_workers = self._verifier.sandbox.workers
        if needs.model:
            self.engine = await start_engine(*needs.model, self.options)

    async def close(self) -> None:
        engine, self.engine = self.engine, None
        if engine:
            await engine.close()

    async def fault(self, task: Task) -> str | None:
        return await asyncio.to_thread(self._verifier.fault, task) if task.spec else self._verifier.fault(task)

    async def request(self, task: Task) -> str:
        return self._verifier.request(task)

    async def verdicts(self, task: Task, responses: Sequence[Response]) -> list[Verdict]:
        begun = [self._verifier.submit(task, text, finished=finished) for text, finished in responses]
        return [found if isinstance(found, Verdict) else await asyncio.wrap_future(found) for found in begun]

    def rules_out(self, task: Task) -> bool:
        return bool(self._verifier.fault(task))
