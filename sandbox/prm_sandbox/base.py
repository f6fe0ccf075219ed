"""The one call that every sandbox answers."""

from abc import ABC, abstractmethod
from typing import Self

from prm_sandbox.jobs import Job, Result


class SandboxError(Exception):
    """The sandbox failed, even when tried again. That says nothing about the program."""


class SandboxUnavailable(SandboxError):
    """The wall cannot be built on this machine, or the service cannot be used. The message has the fix."""


class Sandbox(ABC):
    description: str
    workers: int  # how many jobs in flight keep it busy
    folder: str | None = None  # where runs find the options' folder

    @abstractmethod
    def run(self, job: Job) -> Result:
        """Wait for the job to end. Any number of threads may call this, and so may a forked child."""

    @abstractmethod
    def close(self) -> None:
        """End every run and release the processes or containers."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
