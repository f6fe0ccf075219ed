"""The few system calls that `os` lacks."""

import ctypes
import os
import struct
from typing import NoReturn

from prm_sandbox.runner.shared import OWN_PID

_libc = ctypes.CDLL(None, use_errno=True)
_prctl, _syscall, _memfd_create = _libc.prctl, _libc.syscall, _libc.memfd_create

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
SIGKILL = 9
_SECCOMP_MODE_FILTER, _CAPABILITY_VERSION = 2, 0x20080522
_LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF, _LANDLOCK_PATH_BENEATH = 445, 446, 1  # the same on every architecture
_MFD_CLOEXEC = 1
_EMPTY_LISTING = 48  # bytes, for "." and ".."


def call(name: str, *arguments: bytes | int | None) -> None:
    if getattr(_libc, name)(*arguments) < 0:
        _fail(name)


def memory_file() -> int:
    """Conda's builds of Python have no `os.memfd_create`."""
    descriptor: int = _memfd_create(b"run", _MFD_CLOEXEC)
    if descriptor < 0:
        _fail("memfd_create")
    return descriptor


def drop_privileges() -> None:
    """Also closes this process and its forks to /proc and ptrace, even for the same user."""
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
    call("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    call("prctl", _PR_SET_DUMPABLE, 0, 0, 0, 0)


def die_with_parent() -> None:
    call("prctl", _PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0)


def open_to_parent() -> None:
    """Lets the runner see a run's open files. Landlock still keeps other runs out."""
    call("prctl", _PR_SET_DUMPABLE, 1, 0, 0, 0)


def allow_beneath(ruleset: int, folder: int, access: int) -> None:
    rule = struct.pack("=Qi", access, folder)
    call("syscall", _LANDLOCK_ADD_RULE, ruleset, _LANDLOCK_PATH_BENEATH, rule, 0)


def enforce_landlock(ruleset: int) -> None:
    if _syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0):
        _fail("Landlock")


class Filter:
    """A compiled seccomp filter."""

    def __init__(self, program: bytes) -> None:
        self._words = memoryview(bytearray(program)).cast("I")
        self._pid_places = [place for place, word in enumerate(self._words) if word == OWN_PID]
        start = ctypes.addressof(ctypes.c_char.from_buffer(self._words))
        self._header = struct.pack("HP", len(program) // 8, start)

    def load(self, pid: int) -> None:
        for place in self._pid_places:
            self._words[place] = pid
        if _prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, self._header, 0, 0):
            _fail("seccomp")


_listing = ctypes.create_string_buffer(1024)


def is_empty(folder: int, getdents: int) -> bool:
    """Unlike `os.listdir`, this leaves no name that a run chose in the caller's memory."""
    os.lseek(folder, 0, os.SEEK_SET)
    if _syscall(getdents, folder, _listing, len(_listing)) == _EMPTY_LISTING:
        return True
    ctypes.memset(_listing, 0, len(_listing))
    return False


def _fail(name: str) -> NoReturn:
    raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
