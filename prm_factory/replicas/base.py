"""What a job asks of a replica."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from prm_factory.engines.base import Engine
from prm_factory.engines.codec import Codec
from prm_factory.engines.options import EngineOptions
from prm_tasks import Task
from prm_verifiers import Verdict

Response = tuple[str, bool | None]  # its text, and whether it was finished


class Needs(NamedTuple):
    sandbox: bool
    model: tuple[str, Codec] | None


class Replica(ABC):
    options: EngineOptions
    restarts = 0  # how often it may be started again after it was lost
    # These two are known once it has started.
    engine: Engine | None = None
    sandbox_workers = 0

    @abstractmethod
    async def start(self, needs: Needs) -> None: ...

    @abstractmethod
    async def close(self) -> None:
        """It need not have started."""

    @abstractmethod
    async def fault(self, task: Task) -> str | None:
        """As `Verifier.fault`."""

    @abstractmethod
    async def request(self, task: Task) -> str:
        """As `Verifier.request`."""

    @abstractmethod
    async def verdicts(self, task: Task, responses: Sequence[Response]) -> list[Verdict]: ...

    def rules_out(self, task: Task) -> bool:
        """Whether the task is known to be faulty before the replica starts, and so is no reason to load a model."""
        return False
