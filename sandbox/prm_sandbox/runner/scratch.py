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
    def __init__(self, path: str, most_bytes: int | None) -> None:
        """`most_bytes` is the cap, where no file system enforces it."""
        os.chdir(path)
        os.environ.update(HOME=path, TMPDIR=path)
        self.folder = os.open(".", os.O_RDONLY | os.O_DIRECTORY)
        self._most_bytes = most_bytes

    def create_script(self) -> int:
        return os.open(SCRIPT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644)

    def is_overfull(self) -> bool:
        most = self._most_bytes
        return most is not None and not _in_fork(lambda: _fits(most))

    def collect(self, names: int, into: int) -> None:
        """Write the files that one JSON file names into another, in base64. Those that are absent are left out."""

        def copy() -> bool:
            found = {}
            for name in json.loads(os.pread(names, os.fstat(names).st_size, 0)):
                with suppress(OSError), open(name, "rb") as file:
                    found[name] = b2a_base64(file.read(), newline=False).decode()
            with open(into, "w") as output:
                json.dump(found, output)
            return True

        if not _in_fork(copy):
            raise OSError("could not read the files to fetch")

    def clear(self) -> bool:
        """Empty the folder, and say whether it was within its cap."""
        with suppress(OSError):
            os.unlink(SCRIPT)
        if kernel.is_empty(self.folder):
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
