"""What every wall does, and the settings that all of them give their runners."""

from abc import ABC, abstractmethod
from typing import Any

from prm_sandbox.options import SandboxOptions
from prm_sandbox.runner.shared import MIB
from prm_sandbox.walls import syscalls
from prm_sandbox.worker import Worker

_MOST_FILES = 4096


class Wall(ABC):
    def __init__(self, options: SandboxOptions) -> None:
        self.options, self.folder = options, options.folder
        self.scratch_mount = f"size={options.scratch_mb}m,nr_inodes={_MOST_FILES},mode=1777"

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def start(self, memory_mb: float, processor: int) -> Worker:
        """A runner that is ready for jobs with this memory limit."""

    def settings(self, **own: Any) -> dict[str, Any]:
        runner_filter, run_filter = syscalls.compile_filters()
        shared = {
            "getdents": syscalls.number_of("getdents64"),
            "runner_filter": runner_filter,
            "run_filter": run_filter,
            "scratch_bytes": self.options.scratch_mb * MIB,
        }
        return {**shared, "packages": {}, "mounts": None, "ruleset": None, "reopens_descriptors": False, **own}
