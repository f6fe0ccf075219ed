"""A run's own process: it executes the script as `python main.py` would, then answers the tester if there is one."""

import atexit
import gc
import marshal
import os
import sys
from _io import _IOBase
from contextlib import suppress
from types import TracebackType
from typing import Any

from prm_sandbox.runner.processes import CONTROL, Confinement
from prm_sandbox.runner.program_link import ProgramLink, print_error, without_own_frames
from prm_sandbox.runner.shared import SCRIPT

_RECURSION_LIMIT = 200_000
_FLUSH_FAILED = 120
_link = ProgramLink()  # made in the runner, where that is cheaper; each run uses its own copy


def run_program(confinement: Confinement) -> int:
    (script_size, parcel_size), (stdin, stdout, stderr, parcel, *pipes) = confinement.receive()
    os.dup2(stdin, 0)
    os.dup2(stdout, 1)
    os.dup2(stderr, 2)
    prelude, files, entry_points, demo_line = marshal.loads(os.read(parcel, parcel_size))
    os.closerange(CONTROL, parcel + 1)
    script = os.open(SCRIPT, os.O_RDONLY)
    source = os.read(script, script_size).decode().removeprefix("\ufeff")
    os.close(script)
    namespace = vars(sys.modules["__main__"])
    sys.path.insert(0, "")
    sys.setrecursionlimit(_RECURSION_LIMIT)
    exit_code = 0
    try:
        if files:
            _write(files)
        if prelude:
            exec(compile(prelude, "<prelude>", "exec"), namespace)
        exec(compile(source, SCRIPT, "exec"), namespace)
    except BaseException as error:
        exit_code = _report(without_own_frames(error))
        # Nobody is there to answer an example that asks for input.
        if not isinstance(error, EOFError) and not _is_in_demo(error.__traceback__, demo_line):
            pipes = []
    if pipes:
        _link.serve(pipes[0], pipes[1], namespace, entry_points)
        _flush()
        return 0
    del namespace
    return _shut_down("__del__" in source) or exit_code


def _write(files: dict[str, bytes]) -> None:
    for name, content in files.items():
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)
        with open(name, "wb") as file:
            file.write(content)


def _is_in_demo(trace: TracebackType | None, demo_line: int) -> bool:
    return trace is not None and trace.tb_frame.f_code.co_filename == SCRIPT and 0 < demo_line <= trace.tb_lineno


def _report(error: BaseException) -> int:
    if not isinstance(error, SystemExit):
        hook = print_error if sys.excepthook is sys.__excepthook__ else sys.excepthook
        hook(type(error), error, error.__traceback__)
        return 1
    if error.code is None or isinstance(error.code, int):
        return (error.code or 0) & 0xFF
    print(error.code, file=sys.stderr)
    return 1


def _shut_down(has_finalizers: bool) -> int:
    """What the interpreter does at exit that a program could rely on. The real thing costs more than most runs."""
    if threading := sys.modules.get("threading"):
        threading._shutdown()
    atexit._run_exitfuncs()
    flushed = _flush()
    files: list[Any] = [thing for thing in gc.get_objects() if isinstance(thing, _IOBase)]
    for file in reversed(files):
        with suppress(Exception):
            file.flush()
    if has_finalizers:
        sys.modules.pop("__main__", None)
        gc.unfreeze()
        gc.collect()
        _flush()
    return 0 if flushed else _FLUSH_FAILED


def _flush() -> bool:
    flushed = True
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            if stream is not None and not getattr(stream, "closed", False):
                stream.flush()
        except Exception:
            flushed = flushed and stream is not sys.stdout
    return flushed
