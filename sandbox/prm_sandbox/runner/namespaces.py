"""Moves the local wall's runner into namespaces of its own, under a root that holds only Python and its libraries."""

import os
from pathlib import Path
from typing import Any

from prm_sandbox.runner import kernel

_USER, _MOUNT, _PID, _NETWORK, _IPC, _HOST_NAME = 0x10000000, 0x20000, 0x20000000, 0x40000000, 0x8000000, 0x4000000
_READ_ONLY, _NO_SUID, _NO_DEVICES, _NO_EXEC, _REMOUNT, _BIND, _RECURSIVE, _PRIVATE = (
    1,
    2,
    4,
    8,
    32,
    4096,
    16384,
    1 << 18,
)
_INERT = _NO_SUID | _NO_DEVICES | _NO_EXEC
_DETACH = 2
_NOBODY = 65534
SCRATCH = "/scratch"  # not /tmp, since Python itself may lie under that


def enter(settings: dict[str, Any]) -> None:
    """Returns in a child that is process 1, so that whatever it starts ends with it."""
    user, group = os.geteuid(), os.getegid()
    kernel.call("unshare", _USER | _MOUNT | _PID | _NETWORK | _IPC | _HOST_NAME)
    for name, text in ("setgroups", "deny"), ("uid_map", f"{_NOBODY} {user} 1"), ("gid_map", f"{_NOBODY} {group} 1"):
        Path("/proc/self", name).write_text(text)
    if child := os.fork():
        os.waitpid(child, 0)
        os._exit(0)
    kernel.die_with_parent()
    kernel.call("sethostname", b"sandbox", 7)
    _change_root(settings)


def _change_root(settings: dict[str, Any]) -> None:
    root = Path("/sys")  # any folder does as a place to mount on, if nothing that runs need lies in it
    _mount("", Path("/"), "", _RECURSIVE | _PRIVATE)
    _mount("tmpfs", root, "tmpfs", _INERT, "mode=755")

    def inside(path: str) -> Path:
        return root / path.lstrip("/")

    _mount("tmpfs", inside(SCRATCH), "tmpfs", _INERT, settings["scratch_mount"])
    for path, shown in settings["mounts"]:
        if shown:
            _bind(Path(path), inside(path))
        else:
            _mount("tmpfs", inside(path), "tmpfs", _INERT, "mode=755")
    _mount("proc", inside("/proc"), "proc", _INERT | _READ_ONLY)
    for number, name in enumerate(["stdin", "stdout", "stderr"]):
        inside(f"/dev/{name}").symlink_to(f"/proc/self/fd/{number}")
    if not inside("/tmp").exists():
        inside("/tmp").symlink_to(SCRATCH)
    inside("/dev/fd").symlink_to("/proc/self/fd")
    os.chdir(root)
    kernel.call("syscall", settings["pivot_root"], b".", b".")
    kernel.call("umount2", b".", _DETACH)
    _mount("", Path("/"), "", _REMOUNT | _BIND | _READ_ONLY | _INERT)


def _bind(source: Path, target: Path) -> None:
    if not source.is_dir() and not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch()
    _mount(str(source), target, "", _BIND | _RECURSIVE)
    locked = os.statvfs(source).f_flag & _INERT  # a user namespace may not clear these
    _mount("", target, "", _REMOUNT | _BIND | _READ_ONLY | _NO_SUID | locked)


def _mount(source: str, target: Path, kind: str, flags: int, options: str = "") -> None:
    if not target.exists():
        target.mkdir(parents=True)
    kernel.call("mount", os.fsencode(source), bytes(target), kind.encode(), flags, options.encode())
