"""Runs a suite against a program in another process, and reports each test as a JSON line."""

import builtins
import json
import os
import reprlib
import sys
import time
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Self

from prm_sandbox.runner.library import import_line
from prm_sandbox.runner.link import LinkBroken, json_line
from prm_sandbox.runner.processes import cpu_clock
from prm_sandbox.runner.stand_in import StandIn, Untestable
from prm_sandbox.runner.suite import MARK, Prepared, prepare
from prm_sandbox.runner.tester_link import TESTS_MODULE, TesterLink

_LONGEST_DETAIL = 400
_LARGEST_CACHED_SUITE = 1 << 14
_RECURSION_LIMIT = 10_000
_MESSAGES_PER_CREDIT, _CREDIT_SECONDS, _MOST_CREDITED_MESSAGES = 1000, 0.5, 100_000


def run_suite(text: bytes, pid: int, report: int, pipes: tuple[int, int], retire: Callable[[], object]) -> None:
    """`retire` is called before any test that might change this process, or after a reply that might have."""
    sys.setrecursionlimit(_RECURSION_LIMIT)
    try:
        suite, prepared = (_cached_read if len(text) <= _LARGEST_CACHED_SUITE else _read)(text)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        _write(report, {"fault": f"the tests cannot be used: {error}"})
        return
    if not prepared.is_harmless:
        retire()
    testing = _Testing(suite, prepared, pid, report, pipes)
    try:
        testing.run()
    finally:
        if testing.close() and prepared.is_harmless:
            retire()


def _read(text: bytes) -> tuple[dict[str, Any], Prepared]:
    suite = json.loads(text)
    with warnings.catch_warnings(action="ignore"):
        return suite, prepare(suite["setup"], suite["tests"], suite["candidate"])


_cached_read = lru_cache(1024)(_read)


def _write(report: int, record: dict[str, Any] | float) -> None:
    os.write(report, json_line(record))


class _Names(dict[str, Any]):
    """The tests' globals. A name comes from the program only if it is an entry point or means nothing else."""

    link: TesterLink
    entry_points: list[str]
    offered: dict[str, Any]

    def __missing__(self, name: str) -> Any:
        if name not in self.entry_points:
            if hasattr(builtins, name):
                return self.setdefault(name, getattr(builtins, name))
            if line := import_line(name):
                exec(line, imported := dict[str, Any]())
                return self.setdefault(name, imported[name])
        if (value := self.offered.get(name)) is None:
            value = self.link.ask("name", name)
        self.link.used = True
        return self.setdefault(name, value) if callable(value) else value


class _Stop(BaseException):
    """No further test can run."""


class _Testing:
    """Also the context manager that marks each test."""

    def __init__(self, suite: dict[str, Any], prepared: Prepared, pid: int, report: int, pipes: tuple[int, int]):
        self._suite, self._prepared, self._report = suite, prepared, report
        # Every import statement looks up `__lazy_modules__`, which is not the program's to give.
        self._names = _Names(__name__=TESTS_MODULE, __lazy_modules__=(), **{MARK: self._begin})
        self._link = self._names.link = TesterLink(*pipes, self._names, self._count_message)
        self._link.expects_stop_iteration = "StopIteration" in prepared.text
        self._messages, self._credited_at = 0, 0.0
        self._names.entry_points = suite["entry_points"]
        self._clock, self._cpu = cpu_clock(pid), 0.0
        self._reported = 0
        self._label = ""
        self._value: str | None = None

    def run(self) -> None:
        prepared, link = self._prepared, self._link
        count = len(prepared.labels) + len(self._suite["calls"])
        _write(self._report, {"tests": max(count, 1)})
        try:
            self._names.offered = dict(zip(self._names.entry_points, link.wait_for_program(), strict=False))
            _write(self._report, {"loaded": self._lap()})
            self._run_tests()
        except _Stop:
            pass
        except BaseException as error:  # outside every marked test
            self._label = ""
            if link.broken and not link.used:
                self._check_setup()
            self._record(error)
        else:
            if not self._reported:
                self._record(None)
            if self._reported != count:  # the tests themselves skipped or repeated some
                _write(self._report, {"tests": self._reported})
        if not link.used and not link.broken:
            _write(self._report, {"fault": "the tests never use the program"})
        _write(self._report, {"done": True})

    def close(self) -> bool:
        """Says whether the program sent something that could not be read."""
        garbled, self._link.broken = self._link.broken, LinkBroken()
        self._names.clear()
        return bool(garbled and garbled.args)

    def _count_message(self) -> None:
        """Calls between two processes cost time that a plain script would not need, so many of them earn more."""
        self._messages += 1
        if self._messages % _MESSAGES_PER_CREDIT == 0 and self._messages <= _MOST_CREDITED_MESSAGES:
            before, self._credited_at = max(self._credited_at, self._cpu), self._program_cpu()
            if self._credited_at - before < _CREDIT_SECONDS:  # else the time went on more than calls
                _write(self._report, {"credit": _CREDIT_SECONDS})
            else:
                self._messages = _MOST_CREDITED_MESSAGES

    def _run_tests(self) -> None:
        prepared, names = self._prepared, self._names
        if prepared.classes:
            self._link.share_classes(tuple(name for name in prepared.classes if name not in names.entry_points))
        if "random" in prepared.text:
            self._seed_random()
        exec(prepared.setup, names)
        for name in names.entry_points:
            names.pop(name, None)
        for script in prepared.scripts:
            exec(script, names)
        if self._suite["calls"]:
            candidate = compile(self._suite["candidate"], "<tests>", "eval")
            hook = _with_integer_keys if self._suite["integer_keys"] else None
            for arguments in self._suite["calls"]:
                self._label = ""
                with self:
                    result = eval(candidate, names)(*json.loads(arguments, object_hook=hook))
                    self._value = _as_json(result)

    def _check_setup(self) -> None:
        """The program is given the setup's imports, so one that fails is no fault of the program's."""
        try:
            exec(self._prepared.setup, {})
        except ImportError as error:
            _write(self._report, {"fault": f"the tests cannot run: {_describe(error)}"})
        except Exception:
            return

    def _seed_random(self) -> None:
        """A verdict can then be repeated. A seed that the tests set is meant for the program too."""
        import random

        seed = random.seed
        seed(0)
        if not self._prepared.is_harmless:
            vars(random)["seed"] = lambda *arguments: seed(*arguments) or self._link.ask("seed", *arguments)

    def _begin(self, number: int) -> Self:
        self._label = self._prepared.labels[number]
        return self

    def __enter__(self) -> None:
        self._link.last_result, self._value, self._messages = (), None, 0

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> bool:
        if not self._record(error):
            raise _Stop
        return True

    def _record(self, error: BaseException | None) -> bool:
        """Report the test that has just ended, and say whether the next can run."""
        link = self._link
        self._reported += 1
        if error is None and link.broken is None and self._value is None:
            _write(self._report, self._lap())  # a pass is only its time
            return True
        if isinstance(error, _Stop):
            return False
        if isinstance(error, Untestable) or (error and not link.used and not link.broken):
            _write(self._report, {"fault": f"the tests cannot run: {_describe(error)}"})
            link.used = True
            return False
        error = link.broken or error
        if error is None:
            outcome, detail = "passed", ""
        elif isinstance(error, LinkBroken):
            outcome, detail = "ended", str(error)
        elif isinstance(error, MemoryError):
            outcome, detail = "memory_limit", _describe(error)
        elif error is link.last_error:
            outcome, detail = "raised", _describe(error)
        else:
            got = [f"the last call returned {_SHORT.repr(result)}" for result in link.last_result]
            outcome, detail = (
                "failed",
                "; ".join(got if isinstance(error, AssertionError) else [_describe(error), *got]),
            )
        record = {"outcome": outcome, "cpu_seconds": self._lap()}
        if error:
            record |= {"source": self._label[:_LONGEST_DETAIL], "detail": detail[:_LONGEST_DETAIL]}
        if self._value is not None:
            record["value"] = self._value
        _write(self._report, record)
        return outcome not in ("ended", "memory_limit")

    def _lap(self) -> float:
        """The program's CPU time since the last lap."""
        before, self._cpu = self._cpu, self._program_cpu()
        return round(self._cpu - before, 6)

    def _program_cpu(self) -> float:
        try:
            return time.clock_gettime(self._clock)
        except OSError:  # it has ended
            return self._cpu


class _Short(reprlib.Repr):
    def repr_instance(self, value: Any, level: int) -> str:
        return "<object>" if isinstance(value, StandIn) else super().repr_instance(value, level)


_SHORT = _Short()
_SHORT.maxlist = _SHORT.maxtuple = _SHORT.maxset = _SHORT.maxdict = 20
_SHORT.maxstring = _SHORT.maxother = _SHORT.maxlong = 120


def _describe(error: BaseException) -> str:
    message = ", ".join(part if isinstance(part, str) else _SHORT.repr(part) for part in error.args)
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _with_integer_keys(mapping: dict[str, Any]) -> dict[Any, Any]:
    """JSON has turned them into text."""
    with suppress(ValueError):
        if all(str(int(key)) == key for key in mapping):
            return {int(key): value for key, value in mapping.items()}
    return mapping


def _as_json(result: Any) -> str:
    def plain(value: Any) -> Any:
        if not isinstance(value, StandIn):
            if hasattr(value, "tolist"):
                return value.tolist()
            if hasattr(value, "as_integer_ratio"):  # Decimal and Fraction
                return int(value) if value == int(value) else float(value)
        raise AssertionError

    return json.dumps(result, default=plain)
