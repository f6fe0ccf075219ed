"""The two Docker walls: containers under gVisor's runsc, or under runc with a seccomp profile."""

import io
import json
import os
import socket
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from prm_sandbox.base import SandboxError, SandboxUnavailable
from prm_sandbox.options import SandboxOptions
from prm_sandbox.runner.shared import MIB, SPARE_ADDRESS_SPACE, STACK_BYTES
from prm_sandbox.true_clock import container_clock
from prm_sandbox.walls import syscalls
from prm_sandbox.walls.base import Wall
from prm_sandbox.walls.guardian import guarding
from prm_sandbox.worker import RUNNER_ENVIRONMENT, Worker, runner_arguments

LABEL = "prm-sandbox.owner"  # its value is the owner's process id
_DEFAULT_SOCKET = "/var/run/docker.sock"
_NOBODY = "65534:65534"
_SCRATCH, _FOLDER = "/tmp", "/data"
_SEALED = "ro,size=4k,mode=555"
_MOST_PIDS = 2048  # under gVisor these are the host's threads, of which a run's thread takes several
_FRAME = struct.Struct(">4xI")


class ContainerWall(Wall):
    def __init__(self, options: SandboxOptions) -> None:
        super().__init__(options)
        self.folder = options.folder and _FOLDER
        self._gvisor = options.wall == "gvisor"
        host = os.environ.get("DOCKER_HOST") or f"unix://{_DEFAULT_SOCKET}"
        if not host.startswith("unix://"):
            raise SandboxUnavailable("needs a Docker daemon on this machine, and DOCKER_HOST is not a unix:// socket")
        if not (path := Path(host.removeprefix("unix://"))).exists():
            raise SandboxUnavailable(f"no Docker daemon at {path}: install and start Docker, or set DOCKER_HOST")
        self._host = host
        with self._docker() as docker:
            daemon = docker.info()
            self._processors: int = daemon["NCPU"] if daemon["CPUSet"] else 0
            if self._gvisor and "runsc" not in daemon["Runtimes"]:
                raise SandboxUnavailable("Docker has no runsc runtime: install gVisor, then run `runsc install`")
            if not docker.images(options.image, quiet=True):
                raise SandboxUnavailable(
                    f"Docker has no image {options.image!r}: run `make image` in a clone, "
                    "or name any image with Python 3.11 or later by --sandbox-image"
                )

    def describe(self) -> str:
        return f"{self.options.wall} ({'runsc' if self._gvisor else 'runc'}, image {self.options.image})"

    def start(self, memory_mb: float, processor: int) -> Worker:
        settings = self.settings(scratch=_SCRATCH, reopens_descriptors=self._gvisor)
        name = f"prm-sandbox-{os.urandom(8).hex()}"
        with self._docker() as docker, guarding(self._host, name):
            # With stdin open and not detached, the daemon closes it when our connection drops, and the runner ends.
            container = docker.create_container(
                self.options.image,
                runner_arguments(),
                name=name,
                entrypoint=["python3"],
                stdin_open=True,
                user=_NOBODY,
                hostname="sandbox",
                working_dir="/",
                environment=RUNNER_ENVIRONMENT,
                labels={LABEL: str(os.getpid())},
                healthcheck={"test": ["NONE"]},
                host_config=docker.create_host_config(**self._confinement(memory_mb, processor)),
                use_config_proxy=False,  # the host's proxy settings may hold passwords
            )["Id"]
            try:
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                with closing(docker.attach_socket(container, streams)) as attached:
                    line = socket.socket(fileno=os.dup(attached.fileno()))
                    attached._response.close()
                docker.start(container)
                pid = docker.inspect_container(container)["State"]["Pid"] if self._gvisor else 0
            except BaseException:
                self._remove(container)
                raise
        worker = Worker(line, io.BufferedReader(_Frames(line)), lambda: self._remove(container))
        worker.memory_mb = memory_mb
        worker.true_clock = container_clock(container, pid) if self._gvisor else None
        worker.boot(settings)
        return worker

    def _confinement(self, memory_mb: float, processor: int) -> dict[str, Any]:
        # Room for a run at the very end of its address space and for its tester: the runner's limit strikes first.
        memory = int(2 * memory_mb * MIB) + SPARE_ADDRESS_SPACE + (self.options.scratch_mb + 256) * MIB
        folder = self.options.folder
        profile = [] if self._gvisor else [f"seccomp={json.dumps(syscalls.container_profile())}"]
        return {
            "runtime": "runsc" if self._gvisor else "runc",
            "network_mode": "none",
            "ipc_mode": "none",
            "read_only": True,
            "tmpfs": {_SCRATCH: self.scratch_mount, "/dev/shm": _SEALED, "/dev/mqueue": _SEALED},
            "mounts": [{"Type": "bind", "Source": folder, "Target": _FOLDER, "ReadOnly": True}] if folder else None,
            "cap_drop": ["ALL"],
            "security_opt": ["no-new-privileges", *profile],
            "mem_limit": memory,
            "memswap_limit": memory,
            "cpuset_cpus": str(processor) if processor < self._processors else None,
            "pids_limit": _MOST_PIDS,
            "ulimits": [{"Name": "stack", "Soft": STACK_BYTES, "Hard": -1}],  # gVisor fixes a stack's size at start
            "log_config": {"type": "none"},  # else the daemon would keep every run's output on disk
            "auto_remove": True,
        }

    def _remove(self, container: str) -> None:
        with suppress(SandboxError), self._docker() as docker:  # it may be removing itself already
            with suppress(OSError):
                docker.remove_container(container, force=True, v=True)
            docker.wait(container, timeout=10, condition="removed")

    @contextmanager
    def _docker(self) -> Iterator[Any]:
        """A client for each use, so that neither threads nor forked children share a connection."""
        import docker

        try:
            with closing(docker.APIClient(self._host)) as client:
                yield client
        except (docker.errors.DockerException, OSError) as error:
            fix = ": add this user to the docker group" if "Permission denied" in str(error) else ""
            raise SandboxError(f"Docker failed{fix}: {getattr(error, 'explanation', None) or error}") from None


class _Frames(io.RawIOBase):
    """A container's output, without the header that Docker puts before each piece."""

    def __init__(self, line: socket.socket) -> None:
        self._pieces = line.makefile("rb")
        self._left = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not self._left:
            if len(header := self._pieces.read(_FRAME.size)) < _FRAME.size:
                return 0
            [self._left] = _FRAME.unpack(header)
        count = self._pieces.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count

    def close(self) -> None:
        self._pieces.close()
        super().close()
