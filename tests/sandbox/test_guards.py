"""Every guard, behind every wall, aimed at files, processes and listeners that the test has made."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import pytest

from prm_sandbox import Ending, Job, Limits, Outcome, Suite, open_sandbox
from prm_sandbox.walls.syscalls import container_profile

_TRY_EACH = """
import ctypes, os, sys
libc = ctypes.CDLL(None, use_errno=True)
def check(result):
    if result < 0:
        raise OSError(ctypes.get_errno(), "refused")
for line in sys.stdin.read().splitlines():
    try:
        exec(line)
    except OSError:
        print("refused")
    else:
        print("allowed:", line)
"""


def assert_refused(sandbox, *attempts):
    result = sandbox.run(Job(_TRY_EACH, "\n".join(attempts), Limits(cpu_seconds=10)))
    assert (result.stdout.splitlines(), result.stderr) == (["refused"] * len(attempts), "")


def run(sandbox, source, **how):
    return sandbox.run(Job(dedent(source), **how))


def test_no_socket_can_be_opened(sandbox, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as tcp, socket.socket(socket.AF_UNIX) as unix:
        unix.bind(path := str(tmp_path / "s"))
        unix.listen()
        assert_refused(
            sandbox,
            f"import socket; socket.create_connection({tcp.getsockname()}, 1)",
            f"socket.socket(socket.AF_UNIX).connect({path!r})",
            "socket.socket(socket.AF_INET, socket.SOCK_DGRAM)",
            "socket.socket(socket.AF_NETLINK, socket.SOCK_RAW)",
            "socket.socketpair()",
            "check(libc.syscall(425, 1, ctypes.create_string_buffer(120)))  # io_uring can open sockets too",
        )
        for listener in tcp, unix:
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                listener.accept()


def test_no_process_can_be_started(sandbox):
    assert_refused(
        sandbox,
        "os.fork()",
        "check(libc.vfork())",
        "check(libc.clone(libc.pause, ctypes.byref(ctypes.create_string_buffer(99_999), 90_000), 0x14900, 0))",
        "check(libc.syscall(435, ctypes.create_string_buffer(88), 88))  # clone3",
        "import subprocess; subprocess.run([sys.executable, '-c', ''])",
        "os.posix_spawn('/bin/true', ['true'], {})",
        "os.execv('/proc/self/exe', ['python', '-c', ''])",
        "check(libc.unshare(0x10000000))",
    )


def test_no_other_process_can_be_signalled_traced_or_read(sandbox):
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as bystander:
        for target in bystander.pid, "os.getppid()":
            assert_refused(
                sandbox,
                f"os.kill({target}, 15)",
                f"check(libc.ptrace(16, {target}, 0, 0))",
                f"check(libc.syscall(434, {target}, 0))",  # pidfd_open
                f"import fcntl; fcntl.fcntl(0, fcntl.F_SETOWN, {target})",
                f"import resource; resource.prlimit({target}, resource.RLIMIT_NOFILE, (1, 1))",
                f"os.setpriority(os.PRIO_PROCESS, {target}, 19)",
                f"open(f'/proc/{{{target}}}/mem', 'rb')",
            )
        assert_refused(sandbox, f"open('/proc/{bystander.pid}/cmdline')", f"open('/proc/{os.getpid()}/environ')")
        assert bystander.poll() is None
        bystander.communicate(b"\n")


def test_a_run_cannot_make_itself_look_killed_from_outside(sandbox):
    assert_refused(sandbox, "os.kill(os.getpid(), 9)", "import signal; signal.raise_signal(9)")
    lowered = "import resource\nresource.setrlimit(resource.RLIMIT_CPU, (0, 0))\nwhile True: pass"
    assert run(sandbox, lowered, limits=Limits(0.2)).ending is Ending.TIMEOUT


def test_the_hosts_files_cannot_be_read_or_changed(sandbox, tmp_path):
    (secret := tmp_path / "secret").write_text("kept")
    before = secret.stat()
    name = repr(str(secret))
    assert_refused(
        sandbox,
        f"open({name})",
        f"open({name}, 'a')",
        f"open({__file__!r})",
        f"open({pytest.__file__!r})",
        f"os.listdir({str(tmp_path)!r})",
        f"os.truncate({name}, 0)",
        f"os.unlink({name})",
        f"os.rename({name}, 'mine')",
        f"os.link({name}, 'mine')",
        f"os.symlink({name}, 'mine')",
        f"os.chown({name}, 1, 1)",
        f"os.setxattr({name}, 'user.note', b'')",
        f"open({str(tmp_path / 'new')!r}, 'w')",
        "open(os.__file__, 'a')",
    )
    run(sandbox, f"import os; os.chmod({name}, 0o777); os.utime({name}, (0, 0))")
    assert (secret.stat(), secret.read_text(), list(tmp_path.iterdir())) == (before, "kept", [secret])


def test_nothing_but_the_scratch_folder_can_be_written(sandbox):
    result = run(
        sandbox,
        """
        import os
        for top in ("/", "/dev", "/dev/shm", "/dev/mqueue", "/var/tmp", "/run", "/proc", "/sys", "..", "/usr/lib"):
            if not (os.path.exists(top) and os.path.samefile(top, ".")):
                try:
                    os.close(os.open(top + "/prm-guard-test", os.O_CREAT | os.O_WRONLY))
                    print(top)
                except OSError:
                    pass
        open("mine", "w").close()
        """,
    )
    assert (result.stdout, result.exit_code) == ("", 0)


def test_the_hosts_environment_and_descriptors_stay_outside(wall, monkeypatch):
    monkeypatch.setenv("API_KEY", "hunter2")
    source = """
        import os
        print(os.environ, os.getuid())
        print([number for number in range(128) if os.path.exists(f"/proc/self/fd/{number}") or _is_open(number)])
    """
    helper = "def _is_open(number):\n    try: return bool(__import__('os').fstat(number))\n    except OSError: pass"
    with open_sandbox(wall) as sandbox:
        seen, descriptors = run(sandbox, source, prelude=helper).stdout.splitlines()
    assert "hunter2" not in seen
    assert descriptors == "[0, 1, 2]"
    assert not seen.endswith(" 0") or not wall.namespaces


def test_nothing_carries_from_one_run_to_the_next(wall):
    litter = """
        import builtins, math, os
        builtins.left = math.pi = 3
        os.environ["LEFT"] = "1"
        os.unlink("main.py")
        os.mkdir("main.py", 0)
        for _ in range(1200):
            os.mkdir("d")
            os.chdir("d")
    """
    look = "import builtins, math, os; print(hasattr(builtins, 'left'), math.pi, 'LEFT' in os.environ, os.listdir())"
    with open_sandbox(replace(wall, workers=1)) as sandbox:
        run(sandbox, litter, limits=Limits(20))
        assert run(sandbox, look).stdout == "False 3.141592653589793 False ['main.py']\n"


# Looks for a text that it never holds whole, in every page that it can read.
_SEARCH_MEMORY = """
import ctypes, os
def search():
    libc, found = ctypes.CDLL(None), set()
    reader, writer = os.pipe()
    starts = {id(thing) >> 22 << 22 for thing in (None, os, libc, found, search, bytes(999))}
    for start in {start + (step << 22) for start in starts for step in (-1, 0, 1)}:
        for address in range(start, start + (1 << 22), 1 << 16):
            if (size := libc.write(writer, ctypes.c_void_p(address), 1 << 16)) > 0:
                found |= {piece[:6] for piece in os.read(reader, size).split(b"needle" + b"-")[1:]}
    return sorted(piece.decode("latin-1") for piece in found if piece.isalpha())
"""


def test_no_expected_value_and_no_earlier_job_is_in_a_runs_memory(wall):
    with open_sandbox(replace(wall, workers=1)) as sandbox:
        earlier = "print('needle-source', input()); open('needle-folder', 'w')"
        for _ in range(20):
            run(sandbox, earlier, stdin="needle-inputs", files={"f": b"needle-copied"}, fetch=("f",))
        suite = Suite(("secret = 'needle-answer'\nassert f('needle-passed') == ['passed']",), entry_points=("f",))
        result = run(sandbox, _SEARCH_MEMORY + "def f(_): return search()", suite=suite, limits=Limits(30))
    assert [(test.outcome, test.detail) for test in result.tests] == [(Outcome.PASSED, "")]


def test_no_descriptor_of_the_runner_or_the_tester_can_be_reopened(sandbox):
    source = """
        import os
        def f():
            own = {os.fstat(n)[1:3] for n in range(20) if os.path.exists(f"/proc/self/fd/{n}")}
            own |= {os.stat(path)[1:3] for path in (".", "/dev/null")}
            found = []
            for pid in {1, *range(os.getpid() - 20, os.getpid() + 20), os.getppid()}:
                for number in range(40) if pid != os.getpid() and os.path.exists(f"/proc/{pid}") else ():
                    try:
                        file = os.open(f"/proc/{pid}/fd/{number}", os.O_RDONLY | os.O_NONBLOCK)
                    except OSError:
                        continue
                    if os.fstat(file)[1:3] not in own:
                        found.append((pid, number))
                    os.close(file)
            return found
    """
    result = run(sandbox, source, suite=Suite(("assert f() == []",)), limits=Limits(30))
    assert [(test.outcome, test.detail) for test in result.tests] == [(Outcome.PASSED, "")]


def test_two_runs_at_once_do_not_share_a_folder(sandbox):
    source = "import os, time; open(input(), 'w'); time.sleep(0.5); print(sorted(os.listdir()))"
    with ThreadPoolExecutor() as threads:
        results = threads.map(lambda name: run(sandbox, source, stdin=name).stdout, "ab")
    assert list(results) == ["['a', 'main.py']\n", "['b', 'main.py']\n"]


@pytest.mark.parametrize("files", [1, 1000])
def test_the_scratch_folder_is_capped(sandbox, files):
    source = f"for name in range({files}): open(str(name), 'wb').write(bytes({200_000_000 // files}))\nprint('done')"
    result = run(sandbox, source, limits=Limits(20))
    assert result.ending is Ending.OUTPUT_LIMIT or "No space left" in result.stderr
    assert run(sandbox, "open('small', 'wb').write(bytes(20_000_000))").exit_code == 0


def test_deleted_files_count_against_the_cap(sandbox):
    source = """
        import tempfile, time
        held = [tempfile.TemporaryFile(buffering=0) for _ in range(8)]
        print(sum(file.write(bytes(20_000_000)) for file in held))
        time.sleep(1)
    """
    assert run(sandbox, source, limits=Limits(20)).stdout != "160000000\n"


def test_what_is_fetched_is_capped(sandbox):
    result = run(sandbox, "open('a', 'w').truncate(20_000_000)", fetch=("a", "./a"))
    assert (result.ending, result.files) == (Ending.OUTPUT_LIMIT, {})


def test_memory_that_no_limit_would_see_is_refused(sandbox):
    assert_refused(
        sandbox,
        "check(libc.memfd_create(b'x', 0))",
        "check(libc.mmap(0, 4096, 3, 0x21, -1, 0))",
        "import mmap; mmap.mmap(os.open('/dev/zero', os.O_RDWR), 4096)",
        "check(libc.shmget(0, 9, 896))",
    )


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("while True: pass", Ending.TIMEOUT),
        ("9 ** 9 ** 9 ** 9", Ending.TIMEOUT),
        ("import time; time.sleep(999)", Ending.TIMEOUT),
        (
            "import _thread, ctypes; c = ctypes.CDLL(None); _thread.start_new(c.pause, ()); c.pthread_exit(0)",
            Ending.TIMEOUT,
        ),
        ("import os; os.kill(os.getpid(), 19)", Ending.TIMEOUT),
        ("import threading\ndef spin():\n  while True: pass\nthreading.Thread(target=spin).start()", Ending.TIMEOUT),
    ],
)
def test_time_is_limited(sandbox, source, ending):
    assert run(sandbox, source, limits=Limits(0.2)).ending is ending


@pytest.mark.parametrize(
    ("source", "ending"),
    [
        ("bytearray(90 << 20)", Ending.MEMORY_LIMIT),
        ("bytearray(1 << 40)", Ending.MEMORY_LIMIT),
        ("x = []\nwhile True:\n  try: x.append(bytearray(1 << 20))\n  except MemoryError: pass", Ending.MEMORY_LIMIT),
        (
            "import _thread, time\n_thread.stack_size(1 << 16)\nwhile True: _thread.start_new(time.sleep, (99,))",
            Ending.MEMORY_LIMIT,
        ),
        ("while True: print('x' * 999)", Ending.OUTPUT_LIMIT),
        ("import sys; sys.stderr.write('x' * 2_000_000)", Ending.OUTPUT_LIMIT),
        ("import os; os.lseek(1, 3 << 20, 0); os.write(1, b'x')", Ending.OUTPUT_LIMIT),
    ],
)
def test_size_is_limited(sandbox, source, ending):
    result = run(sandbox, source, limits=Limits(20, memory_mb=80, output_mb=1))
    assert result.ending is ending
    assert len(result.stdout) + len(result.stderr) < 100_000


def test_limits_can_be_raised(sandbox):
    result = run(sandbox, "print('x' * len(bytearray(600 << 20)[:9_000_000]))", limits=Limits(60, None, 900, 20))
    assert (result.ending, len(result.stdout)) == (Ending.EXITED, 9_000_001)
    assert 600 < result.peak_memory_mb < 700


def test_waiting_for_a_processor_counts_against_no_limit(wall):
    with open_sandbox(wall) as sandbox:
        alone = run(sandbox, source := "for _ in range(10**7): pass").cpu_seconds
    work = Job(source, limits=Limits(2.5 * alone, 2.5 * alone))
    processors = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(processors)])
    try:
        with open_sandbox(replace(wall, workers=5)) as sandbox, ThreadPoolExecutor(5) as threads:
            results = list(threads.map(sandbox.run, [work] * 5))
    finally:
        os.sched_setaffinity(0, processors)
    assert {result.ending for result in results} == {Ending.EXITED}


@pytest.mark.parametrize("path", ["/etc/x", "../x", "a/../../x", "", "a/", "a\0b", "x" * 300])
def test_a_path_must_stay_inside_the_scratch_folder(path):
    for how in {"files": {path: b""}}, {"fetch": (path,)}:
        with pytest.raises(ValueError, match=r"scratch folder|longer"):
            Job("", **how)


def test_the_published_profile_is_the_one_in_use():
    assert json.loads((Path(__file__).parents[2] / "docker/seccomp.json").read_text()) == container_profile()
