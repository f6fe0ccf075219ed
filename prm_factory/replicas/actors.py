"""A replica in a Ray actor. The store stays with the driver, so a worker's death loses only samples in flight."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import ray
from ray.exceptions import RayError, RayTaskError

from prm_factory.concurrency import first_cause
from prm_factory.engines.base import Completion, Deliver, Engine, Request
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError
from prm_factory.replicas.base import Needs, Replica, Response
from prm_factory.replicas.local import LocalReplica
from prm_tasks import Task
from prm_verifiers import Verdict, Verifier

_CALLS_AT_ONCE = 100_000  # the job bounds them
_CLOSING_SECONDS = 30


class _Worker:
    """What runs in the actor."""

    def __init__(self, new_verifier: Callable[[], Verifier], options: EngineOptions) -> None:
        self._verifier = new_verifier()
        self._replica = LocalReplica(self._verifier, options)

    async def start(self, needs: Needs) -> tuple[int, tuple[int, int] | None]:
        await self._replica.start(needs)
        engine = self._replica.engine
        return self._replica.sandbox_workers, (engine.context_length, engine.capacity) if engine else None

    async def close(self) -> None:
        await self._replica.close()
        self._verifier.close()

    async def generate(self, request: Request) -> list[Completion]:
        assert self._replica.engine
        completions: list[Completion] = []
        try:
            await self._replica.engine.generate(request, completions.extend)
        except ExceptionGroup as group:
            raise first_cause(group) from None
        return completions

    async def check(self, method: str, *arguments: Any) -> Any:
        return await getattr(self._replica, method)(*arguments)


class RayReplica(Replica):
    restarts = 3

    def __init__(
        self, number: int, new_verifier: Callable[[], Verifier], options: EngineOptions, resources: dict[str, Any]
    ) -> None:
        self._name, self._new_verifier, self.options = f"replica {number}", new_verifier, options
        self._kind: Any = ray.remote(_Worker).options(max_concurrency=_CALLS_AT_ONCE, **resources)
        self._actor: Any = None
        self._is_up = False

    async def start(self, needs: Needs) -> None:
        self._actor = self._kind.remote(self._new_verifier, self.options)
        self.sandbox_workers, sizes = await self.call("start", needs)
        self.engine, self._is_up = _RemoteEngine(self, *sizes) if sizes else None, True

    async def close(self) -> None:
        if self._is_up:
            with suppress(EngineError, TimeoutError):
                await asyncio.wait_for(self.call("close"), _CLOSING_SECONDS)
        if self._actor:
            ray.kill(self._actor)
        self._actor, self._is_up = None, False

    async def fault(self, task: Task) -> str | None:
        found: str | None = await self.call("check", "fault", task)
        return found

    async def request(self, task: Task) -> str:
        return str(await self.call("check", "request", task)) if task.spec else task.problem

    async def verdicts(self, task: Task, responses: Sequence[Response]) -> list[Verdict]:
        return list(await self.call("check", "verdicts", task, responses))

    async def call(self, method: str, *arguments: Any) -> Any:
        reference = getattr(self._actor, method).remote(*arguments)
        try:
            return await reference
        except asyncio.CancelledError:
            ray.cancel(reference)
            raise
        except RayTaskError as error:
            raise error.cause from None
        except RayError as error:
            cause = str(error).strip().rpartition("\n")[2] or type(error).__name__
            raise EngineError(f"{self._name} was lost: {cause}") from error


class _RemoteEngine(Engine):
    def __init__(self, replica: RayReplica, context_length: int, capacity: int) -> None:
        self._replica, self.context_length, self.capacity = replica, context_length, capacity

    async def generate(self, request: Request, deliver: Deliver) -> None:
        deliver(await self._replica.call("generate", request))

    async def close(self) -> None:
        """Its replica does."""
