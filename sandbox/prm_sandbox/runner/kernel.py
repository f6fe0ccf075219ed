"""The few system calls that `os` lacks."""

import ctypes
import os
import struct

_libc = ctypes.CDLL(None, use_errno=True)
_prctl, _syscall = _libc.prctl, _libc.syscall
_prctl.argtypes = [ctypes.c_int, *[ctypes.c_ulong] * 4]

_PR_SET_PDEATHSIG, _PR_SET_DUMPABLE, _PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS = 1, 4, 22, 38
_SECCOMP_MODE_FILTER, _CAPABILITY_VERSION, _SIGKILL = 2, 0x20080522, 9
_LANDLOCK_ADD_RULE, _LANDLOCK_RESTRICT_SELF, _LANDLOCK_PATH_BENEATH = 445, 446, 1  # the same on every architecture
_EMPTY_LISTING = 48  # bytes, for "." and ".."


def call(name: str, *arguments: bytes | int | None) -> None:
    _checked(getattr(_libc, name)(*arguments), name)


def drop_privileges() -> None:
    """Also closes this process and its forks to /proc and ptrace, even for the same user."""
    call("capset", struct.pack("Ii", _CAPABILITY_VERSION, 0), bytes(24))
    _checked(_prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "no_new_privs")
    _checked(_prctl(_PR_SET_DUMPABLE, 0, 0, 0, 0), "dumpable")


def die_with_parent() -> None:
    _checked(_prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0), "pdeathsig")


def allow_beneath(ruleset: int, folder: int, access: int) -> None:
    rule = struct.pack("=Qi", access, folder)
    _checked(_syscall(_LANDLOCK_ADD_RULE, ruleset, _LANDLOCK_PATH_BENEATH, rule, 0), "landlock_add_rule")


def enforce_landlock(ruleset: int) -> None:
    _checked(_syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0), "landlock_restrict_self")


class Filter:
    """A compiled seccomp filter."""

    def __init__(self, program: bytes) -> None:
        self.program = bytearray(program)
        self._pinned = ctypes.c_char.from_buffer(self.program)
        self._header = ctypes.create_string_buffer(struct.pack("HP", len(program) // 8, ctypes.addressof(self._pinned)))
        self._address = ctypes.addressof(self._header)

    def load(self) -> None:
        _checked(_prctl(_PR_SET_SECCOMP, _SECCOMP_MODE_FILTER, self._address, 0, 0), "seccomp")


_listing = ctypes.create_string_buffer(1024)


def is_empty(folder: int) -> bool:
    """Unlike `os.listdir`, this leaves no name that a run chose in the caller's memory."""
    os.lseek(folder, 0, os.SEEK_SET)
    if _libc.getdents64(folder, _listing, len(_listing)) == _EMPTY_LISTING:
        return True
    ctypes.memset(_listing, 0, len(_listing))
    return False


def _checked(result: int, name: str) -> None:
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
