"""A program behaves behind every wall as it would as a plain script."""

from textwrap import dedent

import pytest

from prm_sandbox import Ending, Job, Limits, SandboxOptions, SandboxUnavailable, open_sandbox
from support import WALLS, working

SCRIPTS = {
    "main": "print(42 if __name__ == '__main__' and __import__('__main__').__file__ == 'main.py' else 0)",
    "seek": "import sys; sys.stdin.read(); sys.stdin.seek(0); print(input())",
    "size of stdin": "import os; print(int(os.read(0, os.fstat(0).st_size)))",
    "stdin by name": "print(int(open('/dev/stdin').read()))",
    "mapped stdin": "import mmap; print(int(mmap.mmap(0, 0, access=mmap.ACCESS_READ).read()))",
    "unflushed file": "out = open(1, 'w'); out.write('42\\n')",
    "own module": "open('m.py', 'w').write('print(42)'); import m",
    "byte-order mark": "\ufeffprint(42)",
    "mapped memory": "import mmap; print(len(mmap.mmap(-1, 42)))",
    "atexit": "import atexit; atexit.register(print, 42); exit()",
    "finalizer": "class A:\n  def __del__(self): print(n)\nn = 42\na = A()",
    "late thread": "import threading, time; threading.Thread(target=lambda: time.sleep(0.05) or print(42)).start()",
    "huge thread stack": "import threading as t; t.stack_size(1 << 29); t.Thread(target=print, args=[42]).start()",
    "thread pool": "from concurrent.futures import *; print(sum(ThreadPoolExecutor(21).map(int, [2] * 21)))",
    "recursion": "def f(n): return f(n - 1) if n else 42\nprint(f(150_000))",
    "recursion in C": "from functools import *\n@cache\ndef f(n): return f(n - 1) if n else 42\nprint(f(50_000))",
    "stack limit": "import resource as r; r.setrlimit(r.RLIMIT_STACK, (1 << 28, r.getrlimit(3)[1])); print(42)",
    "huge integer": "print(len(str(10**9999)) - 9958)",
    "numpy": "import numpy as np; print(round(np.linalg.det(np.diag([6, 7])) + 0 * np.random.rand()))",
    "asyncio": "import asyncio; print(asyncio.run(asyncio.sleep(0.01, 42)))",
    "alarm": "import signal as s; s.signal(14, lambda *_: print(42)); s.setitimer(0, 0.01); s.pause()",
    "files": "import shutil, tempfile as t; open(f := t.mktemp(), 'w').write('42')\n"
    "print(open(shutil.copy2(f, 'b')).read())",
    "sqlite": "import sqlite3; table = sqlite3.connect('d').execute('CREATE TABLE t AS SELECT 42')\n"
    "print(table.execute('SELECT * FROM t').fetchone()[0])",
    "libraries": "import decimal, fractions, hashlib, statistics, unicodedata, zlib; print(statistics.mean([42]))",
    "pickle": "import pickle\nclass A: n = 42\nprint(pickle.loads(pickle.dumps(A())).n)",
}


@pytest.mark.parametrize("source", SCRIPTS.values(), ids=SCRIPTS)
def test_prints_42(sandbox, source):
    result = sandbox.run(Job(source, "42\n", Limits(10)))
    assert (result.stdout, result.stderr, result.exit_code, result.ending) == ("42\n", "", 0, Ending.EXITED)


@pytest.mark.parametrize(
    ("source", "exit_code", "stderr"),
    [
        ("import sys; sys.exit(3)", 3, ""),
        ("raise SystemExit('why')", 1, "why\n"),
        ("import os; os.abort()", -6, ""),
        ("x = 1\nx()", 1, 'Traceback (most recent call last):\n  File "main.py", line 2, in <module>\n    x()\n'),
        ("import sys\nsys.excepthook = lambda *_: print('own', file=sys.stderr)\n1 / 0", 1, "own\n"),
    ],
)
def test_failure(sandbox, source, exit_code, stderr):
    result = sandbox.run(Job(source))
    assert (result.exit_code, result.stderr[: len(stderr) or None]) == (exit_code, stderr)


@pytest.mark.parametrize(("source", "last_line"), [("def f(): f()\nf()", "RecursionError"), ("x = (", "SyntaxError")])
def test_an_error_is_printed_to_its_last_line(sandbox, source, last_line):
    result = sandbox.run(Job(source))
    assert result.exit_code == 1 and result.stderr.splitlines()[-1].startswith(last_line)


def test_large_and_foreign_text_passes_through_whole(sandbox):
    text = "é中\U0001f600 line\n" * 200_000
    assert sandbox.run(Job("import sys; sys.stdout.write(sys.stdin.read())", text)).stdout == text


def test_files_go_in_and_come_out(sandbox):
    source = """
        from lib.helper import value
        open("out", "wb").write(open("in", "rb").read() + value)
    """
    files = {"lib/helper.py": b"value = b'!'", "in": bytes(range(256))}
    result = sandbox.run(Job(dedent(source), files=files, fetch=("out", "absent", "lib")))
    assert result.files == {"out": bytes(range(256)) + b"!"}


def test_random_differs_between_runs(sandbox):
    assert len({sandbox.run(Job("import random; print(random.random())")).stdout for _ in range(8)}) == 8


def test_the_local_wall_shows_only_the_packages_asked_for():
    job = Job("import mpmath; print(mpmath.mpf(42))")
    with open_sandbox(working(WALLS["local"])) as sandbox:
        assert "ModuleNotFoundError" in sandbox.run(job).stderr
    with open_sandbox(SandboxOptions("local", packages=("mpmath",))) as sandbox:
        assert sandbox.run(job).stdout == "42.0\n"
    with pytest.raises(SandboxUnavailable, match="'absent' is not installed"):
        open_sandbox(SandboxOptions("local", packages=("absent",)))
