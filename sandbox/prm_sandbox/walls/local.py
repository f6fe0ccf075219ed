"""The wall that needs no daemon and no root: Landlock, seccomp and rlimits, in namespaces where the kernel allows."""

import os
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack, suppress
from pathlib import Path

import py_landlock as landlock
from py_landlock import AccessFs
from py_landlock.abi import get_supported_fs, get_supported_scope

from prm_sandbox.base import SandboxError, SandboxUnavailable
from prm_sandbox.options import SandboxOptions
from prm_sandbox.runner.shared import STACK_BYTES
from prm_sandbox.walls import syscalls
from prm_sandbox.walls.base import Wall
from prm_sandbox.walls.visible import PYTHON, WRITABLE, Visible
from prm_sandbox.worker import RUNNER_ENVIRONMENT, Worker, runner_arguments

_FOR_FILES = AccessFs.READ_FILE | AccessFs.WRITE_FILE | AccessFs.TRUNCATE
_FOR_FOLDERS = AccessFs.READ_DIR | AccessFs.MAKE_REG | AccessFs.MAKE_DIR | AccessFs.REFER
_IN_SCRATCH = _FOR_FILES | _FOR_FOLDERS | AccessFs.REMOVE_FILE | AccessFs.REMOVE_DIR
_SECONDS_TO_END = 2
# Python measures its stack as it starts, so the limit is raised before that.
_WITH_A_DEEP_STACK = f"""
import os, resource, sys
hard = resource.getrlimit(resource.RLIMIT_STACK)[1]
resource.setrlimit(resource.RLIMIT_STACK, ({STACK_BYTES} if hard < 0 else min({STACK_BYTES}, hard), hard))
os.execv(sys.argv[1], sys.argv[1:])
"""


class LocalWall(Wall):
    def __init__(self, options: SandboxOptions) -> None:
        super().__init__(options)
        try:
            self._abi = landlock.get_abi_version()
        except (landlock.LandlockError, OSError) as error:
            raise SandboxUnavailable(
                f"needs Landlock ({error}): use Linux 5.13 or later with `landlock` in its lsm= boot option, "
                "and in a container Docker 20.10.17 or later"
            ) from None
        self._handled = get_supported_fs(self._abi)
        self._visible = Visible(options.packages, options.folder)
        self._namespaces = None if options.namespaces else False  # None until the first runner has tried

    def describe(self) -> str:
        return f"local (Landlock {self._abi}, seccomp, {'' if self._namespaces else 'no '}namespaces)"

    def start(self, memory_mb: float, processor: int) -> Worker:
        if self._namespaces is None:
            with suppress(SandboxError):
                worker = self._start(processor, namespaces=True)
                self._namespaces = True
                return worker
            self._namespaces = False
        return self._start(processor, self._namespaces)

    def _start(self, processor: int, namespaces: bool) -> Worker:
        settings = self.settings(packages=self._visible.packages, scratch_access=int(_IN_SCRATCH & self._handled))
        if namespaces:
            settings |= {"mounts": self._visible.mounts(), "scratch_mount": self.scratch_mount}
            settings["pivot_root"] = syscalls.number_of("pivot_root")
        try:
            with ExitStack() as given_away:
                given_away.callback(os.close, ruleset := self._ruleset(namespaces))
                line, theirs = socket.socketpair()
                given_away.enter_context(theirs)
                process = subprocess.Popen(
                    [PYTHON, "-ISc", _WITH_A_DEEP_STACK, PYTHON, "-S", *runner_arguments()],
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=theirs.fileno(),
                    pass_fds=[ruleset],
                    env=RUNNER_ENVIRONMENT | {"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "")},
                    cwd="/",
                    start_new_session=True,  # out of reach of the terminal and its Ctrl-C
                )
            os.sched_setaffinity(process.pid, [processor])
            scratch = None if namespaces else tempfile.mkdtemp(prefix="prm-sandbox-")
        except (OSError, landlock.LandlockError) as error:
            raise SandboxError(f"could not start a runner: {error}") from None
        worker = Worker(line, line.makefile("rb"), lambda: _release(process, scratch))
        worker.boot(settings | {"ruleset": ruleset, "scratch": scratch})
        return worker

    def _ruleset(self, namespaces: bool) -> int:
        """The runner adds its scratch folder, and each run enforces the result on itself."""
        ruleset = landlock.create_ruleset(landlock.RulesetAttr(self._handled, 0, get_supported_scope(self._abi)))

        def allow(paths: Iterable[Path | str], access: AccessFs) -> None:
            for path in paths:
                descriptor = os.open(path, os.O_PATH)
                try:
                    landlock.add_rule(ruleset, landlock.PathBeneathAttr(access & self._handled, descriptor))
                finally:
                    os.close(descriptor)

        allow(self._visible.shown if namespaces else self._visible.readable(), AccessFs.READ_FILE)
        allow((path for path in self._visible.shown if path.is_dir()), AccessFs.READ_DIR)
        allow(WRITABLE, _FOR_FILES)
        return ruleset


def _release(process: subprocess.Popen[bytes], scratch: str | None) -> None:
    with suppress(subprocess.TimeoutExpired):
        process.wait(_SECONDS_TO_END)
    process.kill()
    process.wait()
    if scratch:
        shutil.rmtree(scratch, ignore_errors=True)  # the runner has removed it, unless it was killed
