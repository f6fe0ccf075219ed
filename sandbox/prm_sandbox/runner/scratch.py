"""The one folder that runs can write to. Whatever reads its names or contents does so in a fork."""

import json
import os
from binascii import b2a_base64
from collections.abc import Callable
from contextlib import suppress
from itertools import count

from prm_sandbox.runner import kernel
from prm_sandbox.runner.shared import SCRIPT

_BLOCK = 4096


class Scratch:
    def __init__(self, path: str, most_bytes: int, is_mounted: bool, getdents: int) -> None:
        """A mount enforces the cap by itself."""
        os.chdir(path)
        os.environ.update(HOME=path, TMPDIR=path)
        self.folder = os.open(".", os.O_RDONLY | os.O_DIRECTORY)
        self._most_bytes, self._is_mounted, self._getdents = most_bytes, is_mounted, getdents

    def create_script(self) -> int:
        return os.open(SCRIPT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)

    def is_overfull(self, pid: int | None = None) -> bool:
        """Counts the deleted files that the process still holds, too."""
        return not self._is_mounted and not _in_fork(lambda: _fits(self._most_bytes - (_deleted(pid) if pid else 0)))

    def collect(self, names: int, into: int) -> bool:
        """Write the files that one JSON file names into another, in base64, if they are no larger than the cap."""

        def copy() -> bool:
            found, room = {}, self._most_bytes
            for name in json.loads(os.pread(names, os.fstat(names).st_size, 0)):
                with suppress(OSError), open(name, "rb") as file:  # those that are absent are left out
                    if (room := room - os.fstat(file.fileno()).st_size) < 0:
                        return False
                    found[name] = b2a_base64(file.read(), newline=False).decode()
            with open(into, "w") as output:
                json.dump(found, output)
            return True

        return _in_fork(copy)

    def clear(self) -> bool:
        """Empty the folder, and say whether it was within its cap."""
        with suppress(OSError):
            os.unlink(SCRIPT)
        if kernel.is_empty(self.folder, self._getdents):
            return True
        overfull = self.is_overfull()
        if not _in_fork(_wipe):
            raise OSError("could not empty the scratch folder")
        return not overfull


def _in_fork(work: Callable[[], bool]) -> bool:
    if pid := os.fork():
        return os.waitpid(pid, 0)[1] == 0
    try:
        os._exit(not work())
    finally:
        os._exit(1)


def _deleted(pid: int) -> int:
    """The size of a mapped one cannot be seen, so it counts as more than any cap."""
    sizes, device = {}, os.stat(".").st_dev
    with suppress(OSError):  # the run may be ending
        with open(f"/proc/{pid}/maps", "rb") as maps:
            if any(os.getcwdb() in line and line.endswith(b" (deleted)\n") for line in maps):
                return 1 << 60
        for entry in os.scandir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if (file := entry.stat()).st_dev == device and not file.st_nlink:
                    sizes[file.st_ino] = file.st_size
    return sum(sizes.values())


def _fits(room: int) -> bool:
    """A folder that cannot be measured, for its mode or its depth, raises and so does not fit."""
    folders = ["."]
    while folders and room >= 0:
        with suppress(FileNotFoundError):  # the run may be deleting it
            for entry in os.scandir(folders.pop()):
                with suppress(FileNotFoundError):
                    room -= max(entry.stat().st_size, _BLOCK)
                if entry.is_dir():
                    folders.append(entry.path)
    return room >= 0


def _wipe() -> bool:
    """Lifts each folder's contents to the top, so that no depth of nesting can defeat it."""
    unused_names = (f"{os.urandom(8).hex()}-{number}" for number in count())
    while entries := list(os.scandir()):
        for entry in entries:
            if not entry.is_dir():
                os.unlink(entry)
                continue
            os.chmod(entry, 0o700)
            for inner in list(os.scandir(entry)):
                os.chmod(inner, 0o700)
                os.rename(inner, next(unused_names))
            os.rmdir(entry)
    return True
