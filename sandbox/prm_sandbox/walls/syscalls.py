"""The system calls that a run may make. Everything else fails with "operation not permitted".

Two filters stack. The runner loads the long one once, and each run adds a short one that takes away what only the
runner needs. A container's own profile, around both, also lets the runtime start Python.
"""

import errno
import fcntl
import mmap
import os
import resource
import signal
import termios
from functools import cache
from typing import Any

from prm_sandbox.base import SandboxUnavailable
from prm_sandbox.runner.kernel import memory_file
from prm_sandbox.runner.shared import OWN_PID

_OPEN = """
    access faccessat faccessat2 chdir fchdir getcwd close close_range dup dup2 dup3 pipe pipe2 lseek
    read readv pread64 preadv preadv2 write writev pwrite64 pwritev sendfile fsync fdatasync ftruncate
    stat fstat lstat newfstatat statx getdents64 readlink readlinkat
    mkdir mkdirat rmdir unlink unlinkat rename renameat renameat2 umask
    brk mprotect mremap munmap madvise futex set_robust_list rseq exit exit_group restart_syscall
    poll ppoll select pselect6 epoll_create1 epoll_ctl epoll_wait epoll_pwait
    rt_sigaction rt_sigprocmask rt_sigreturn rt_sigpending rt_sigsuspend rt_sigtimedwait sigaltstack
    alarm getitimer setitimer pause nanosleep clock_nanosleep clock_gettime clock_getres gettimeofday time times
    getpid gettid getppid getuid geteuid getgid getegid getrlimit getrusage getrandom uname sysinfo
    sched_yield sched_getaffinity recvmsg getsockname
""".split()
# These two are allowed or not by their arguments.
_CHECKED = "ioctl fcntl clone".split()
_CHECKED_FOR_RUNS = "open openat mmap prlimit64 kill tgkill".split()
_RUNNER_ONLY = "wait4 memfd_create socketpair sendmsg prctl landlock_restrict_self".split()
# Landlock does not cover these, so they report success and do nothing: `shutil.copy` works, and no file is changed.
_MODE_CHANGES = "chmod fchmod fchmodat".split()
_IGNORED = ["utimensat"]
_ABSENT = "clone3 listxattr llistxattr flistxattr".split()  # callers have a way round a call that does not exist
_START_UP = """
    execve arch_prctl set_tid_address capget capset setgroups setgid setuid setresgid setresuid fchown
    statfs fstatfs seccomp
""".split()

_IOCTLS = (termios.TCGETS, termios.TIOCGWINSZ, termios.FIOCLEX, termios.FIONCLEX, termios.FIONBIO, termios.FIONREAD)
_FCNTLS = (
    *(fcntl.F_DUPFD, fcntl.F_DUPFD_CLOEXEC, fcntl.F_GETFD, fcntl.F_SETFD, fcntl.F_GETFL, fcntl.F_SETFL),
    fcntl.F_GETLK,
)
_CLONE_THREAD, _CLONE_VFORK, _CLONE_NAMESPACES = 0x10000, 0x4000, 0x7E020000
_INT = 0xFFFFFFFF  # the kernel ignores the upper half of an int argument, and so must a rule that denies


@cache
def compile_filters() -> tuple[bytes, bytes]:
    """The runner's filter and the run's."""
    seccomp = _libseccomp()
    denied = seccomp.ERRNO(errno.EPERM)

    def masked(argument: int, mask: int, value: int) -> Any:
        return seccomp.Arg(argument, seccomp.MASKED_EQ, mask, value)

    runner = seccomp.SyscallFilter(denied)
    for action, names in (
        (seccomp.ALLOW, [*_OPEN, *_RUNNER_ONLY, *_MODE_CHANGES, *_CHECKED_FOR_RUNS]),
        (seccomp.ERRNO(0), _IGNORED),
        (seccomp.ERRNO(errno.ENOSYS), _ABSENT[:1]),
        (seccomp.ERRNO(errno.ENOTSUP), _ABSENT[1:]),
    ):
        for name in names:
            runner.add_rule(action, name)
    for name, commands in ("ioctl", _IOCTLS), ("fcntl", _FCNTLS):
        for command in commands:
            runner.add_rule(seccomp.ALLOW, name, masked(1, _INT, command))
    # SQLite asks for locks. Real ones, on a library that all can read, would carry messages between runs.
    runner.add_rule(seccomp.ERRNO(0), "fcntl", masked(1, _INT, fcntl.F_SETLK))
    runner.add_rule(seccomp.ALLOW, "clone", masked(0, _CLONE_NAMESPACES, 0))

    run = seccomp.SyscallFilter(seccomp.ALLOW)
    for name in _RUNNER_ONLY:
        run.add_rule(denied, name)
    for name in _MODE_CHANGES:
        run.add_rule(seccomp.ERRNO(0), name)
    run.add_rule(denied, "clone", masked(0, _CLONE_THREAD, 0))
    run.add_rule(denied, "clone", masked(0, _CLONE_VFORK, _CLONE_VFORK))  # its wait would not count as sleep
    # A run signals only itself, and never so that it looks killed from outside, which would void its failure.
    for name, number in ("kill", 1), ("tgkill", 2):
        run.add_rule(denied, name, seccomp.Arg(0, seccomp.NE, OWN_PID))
        run.add_rule(denied, name, masked(number, _INT, signal.SIGKILL))
    run.add_rule(denied, "prlimit64", seccomp.Arg(0, seccomp.NE, 0))
    sets_cpu_limit = masked(1, _INT, resource.RLIMIT_CPU), seccomp.Arg(2, seccomp.NE, 0)
    run.add_rule(seccomp.ERRNO(0), "prlimit64", seccomp.Arg(0, seccomp.EQ, 0), *sets_cpu_limit)
    # Landlock before Linux 6.2 lets a file be emptied by opening it to read.
    for name, flags in ("open", 1), ("openat", 2):
        run.add_rule(denied, name, masked(flags, os.O_ACCMODE | os.O_TRUNC, os.O_TRUNC))
        run.add_rule(denied, name, masked(flags, os.O_ACCMODE, os.O_ACCMODE))
    # Shared memory stays allocated when all but a page of it is unmapped, and no limit would see it.
    run.add_rule(denied, "mmap", masked(3, mmap.MAP_SHARED, mmap.MAP_SHARED))
    return _exported(runner), _exported(run)


def number_of(name: str) -> int:
    seccomp = _libseccomp()
    return int(seccomp.resolve_syscall(seccomp.system_arch(), name))


def container_profile() -> dict[str, Any]:
    """In Docker's format; docker/seccomp.json is this, written out."""
    allowed = sorted(
        {*_OPEN, *_CHECKED, *_CHECKED_FOR_RUNS, *_RUNNER_ONLY, *_MODE_CHANGES, *_IGNORED, *_ABSENT, *_START_UP}
        - {"clone3"}
    )
    return {
        "defaultAction": "SCMP_ACT_ERRNO",
        "syscalls": [
            {"names": allowed, "action": "SCMP_ACT_ALLOW"},
            {"names": ["clone3"], "action": "SCMP_ACT_ERRNO", "errnoRet": errno.ENOSYS},
        ],
    }


def _libseccomp() -> Any:
    try:
        import pyseccomp
    except (RuntimeError, OSError):
        raise SandboxUnavailable("needs libseccomp: install libseccomp2 (Debian, Ubuntu) or libseccomp") from None
    return pyseccomp


def _exported(rules: Any) -> bytes:
    with os.fdopen(memory_file(), "w+b") as file:
        rules.export_bpf(file)
        file.seek(0)
        return file.read()
