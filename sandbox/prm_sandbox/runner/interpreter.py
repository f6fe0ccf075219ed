"""Sets the runner's interpreter up once, in the state in which every run should find it."""

import _signal
import _thread
import builtins
import gc
import mmap
import os
import resource
import site
import sys
from contextlib import suppress
from importlib import import_module, reload
from types import ModuleType
from typing import Any

from prm_sandbox.runner.shared import SCRIPT

_THREAD_STACK_BYTES = 8 << 20
_STREAM_BUFFER = 1 << 13
_PRIVATE_ACCESS = (mmap.ACCESS_READ, mmap.ACCESS_COPY)
_warmed: dict[str, int] = {}  # and the memory that each took


def prepare() -> None:
    """Descriptors 0 to 2 must be seekable by now: streams remember that, and runs only swap the files beneath."""
    for number, name, errors in (0, "stdin", "strict"), (1, "stdout", "strict"), (2, "stderr", "backslashreplace"):
        buffering = 1 if name == "stderr" else _STREAM_BUFFER
        stream = open(number, "w" if number else "r", buffering, "utf-8", errors, closefd=False)
        setattr(sys, name, stream)
        setattr(sys, f"__{name}__", stream)
    sys.argv = [SCRIPT]
    main = sys.modules["__main__"] = ModuleType("__main__")
    vars(main).update(__file__=SCRIPT, __builtins__=builtins)
    sys.set_int_max_str_digits(0)
    site.setquit()
    vars(mmap)["mmap"] = _PrivateMap
    os.environ.pop("LD_LIBRARY_PATH", None)
    if (3, 12) <= sys.version_info < (3, 14):
        _cache_in_python()
    _thread.stack_size(_THREAD_STACK_BYTES)
    _signal.signal(_signal.SIGXFSZ, _signal.SIG_DFL)
    _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGCHLD])
    compile("pass", SCRIPT, "exec")  # the first compilation builds the syntax tree's types
    gc.collect()
    gc.freeze()  # a run's collector would otherwise copy every page


def warm(modules: list[str]) -> bool:
    """Import what a job is about to import, so that neither it nor later jobs pay for that. Says if any was new."""
    new = [name for name in modules if name not in _warmed and name not in sys.modules]
    for name in new:
        before = _peak_bytes()
        with suppress(ImportError):
            import_module(name)
        gc.freeze()
        _warmed[name] = _peak_bytes() - before
    if new and (events := sys.modules.get("asyncio.selector_events")):
        events.BaseSelectorEventLoop._make_self_pipe = _make_self_pipe
    return bool(new)


def warmed_bytes() -> int:
    return sum(_warmed.values())


def _cache_in_python() -> None:
    """These versions stop a recursion through `functools.cache` in C after as few as 500 calls, whatever the stack."""
    del vars(import_module("_functools"))["_lru_cache_wrapper"]
    reload(import_module("functools"))


def _peak_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


class _PrivateMap(mmap.mmap):
    """Shared mappings are refused. For memory, or a file that is only read, one process cannot tell them apart."""

    def __new__(cls, fileno: int, length: int, *how: int, offset: int = 0, **named: Any) -> "_PrivateMap":
        named = dict(zip(("flags", "prot", "access"), how, strict=False)) | named
        if fileno < 0 or named.get("prot") == mmap.PROT_READ or named.get("access") in _PRIVATE_ACCESS:
            named = {"access": mmap.ACCESS_COPY}
        return super().__new__(cls, fileno, length, offset=offset, **named)


class _PipeEnd:
    def __init__(self, descriptor: int, mode: str) -> None:
        file = open(descriptor, mode, buffering=0)
        self.fileno, self.close, self.send, self.recv = file.fileno, file.close, file.write, file.read


def _make_self_pipe(loop: Any) -> None:
    """An event loop wakes itself through a pair of sockets, which a run may not open."""
    reader, writer = os.pipe2(os.O_NONBLOCK)
    loop._ssock, loop._csock = _PipeEnd(reader, "rb"), _PipeEnd(writer, "wb")
    loop._internal_fds += 1
    loop._add_reader(reader, loop._read_from_self)
