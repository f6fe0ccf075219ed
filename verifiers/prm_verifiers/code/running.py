"""Runs a program against a task's tests in the sandbox, and judges each test."""

import json
import reprlib
import signal
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from prm_sandbox import Ending, Job, Outcome, Result, Sandbox, TestRun
from prm_tasks import Case
from prm_tasks.code import load_json
from prm_verifiers.code.comparison import holds_floats, same_output, same_value
from prm_verifiers.verdict import Check, Execution, Status

_KEPT_OUTPUT = 2000  # characters of each stream
_LIMITS = (Status.TIMEOUT, Status.MEMORY_LIMIT, Status.OUTPUT_LIMIT)
_SHORT = reprlib.Repr()
_SHORT.maxlist, _SHORT.maxstring = 20, 120

_CHECKER_CALL = """
import json as _json, sys as _sys
_verdict = check(*_json.load(_sys.stdin))
print("\\naccepted" if _verdict else "\\nrejected")
"""


class BadTests(Exception):
    """The task's tests cannot judge any program."""


class Judge:
    """Decides whether what a program gave for a case is right, by comparison or by the task's own checker."""

    def __init__(self, sandbox: Sandbox, job: Job, checker: str) -> None:
        self._sandbox, self._checker, self._limits = sandbox, checker, job.limits

    def accepts(self, case: Case, got: Any, matches: bool) -> bool:
        return self._ask(case, got) if self._checker else matches

    def trust(self, readings: Sequence[Sequence[Case]]) -> None:
        """A checker may crash on a malformed answer, but one that refuses the task's own answer is broken."""
        if self._checker and not any(self._ask(cases[0], cases[0].expected) for cases in readings):
            raise BadTests("the task's checker does not accept the task's own expected output")

    def _ask(self, case: Case, got: Any) -> bool:
        stdin = json.dumps([case.given, case.expected, got], default=str)
        # The checker is loaded as a module would be, so that its own command line stays unused.
        job = Job(f"__name__ = 'checker'\nexec({self._checker!r})\n{_CHECKER_CALL}", stdin, self._limits)
        result = self._sandbox.run(job)
        return _failure(result) is None and result.stdout.endswith("\naccepted\n")


def run_on_stdin(sandbox: Sandbox, job: Job, cases: Sequence[Case], judge: Judge) -> Execution:
    """Each case gets a fresh process. A limit ends the run, since every further case might cost as much."""
    floats = any(holds_floats(case.expected) for case in cases)
    checks: list[Check] = []
    cpu = memory = 0.0
    shown = None
    for case in cases:
        result = sandbox.run(replace(job, stdin=case.given))
        check = _failure(result) or Check(Status.PASSED)
        if check.status is Status.PASSED:
            matches = same_output(result.stdout, case.expected, floats)
            if not judge.accepts(case, result.stdout, matches):
                check = _wrong(case, result.stdout)
        checks.append(replace(check, cpu_seconds=result.cpu_seconds))
        cpu, memory = cpu + result.cpu_seconds, max(memory, result.peak_memory_mb)
        if shown is None and check.status is not Status.PASSED:
            shown = result
        if check.status in _LIMITS:
            break
    checks += [Check(None)] * (len(cases) - len(checks))
    return _execution(checks, replace(shown or result, cpu_seconds=round(cpu, 6), peak_memory_mb=memory))


def run_suite(sandbox: Sandbox, job: Job, readings: Sequence[Sequence[Case]], judge: Judge) -> Execution:
    result = sandbox.run(job)
    if result.suite_fault:
        raise BadTests(result.suite_fault)
    checks = [_check(test, result) for test in result.tests]
    if readings:
        values = [_loaded(test.value) for test in result.tests]
        # One reading must hold for all the cases.
        judged = ([_returned(*row, judge) for row in zip(checks, values, cases, strict=False)] for cases in readings)
        checks = max(judged, key=lambda checks: sum(check.status is Status.PASSED for check in checks))
    return _execution(checks, result)


def _check(test: TestRun, result: Result) -> Check:
    if test.outcome is Outcome.ENDED:
        early = Check(Status.RUNTIME_ERROR, detail=test.detail or "the program exited before the tests had ended")
        return replace(_failure(result) or early, cpu_seconds=test.cpu_seconds)
    status = {
        Outcome.PASSED: Status.PASSED,
        Outcome.FAILED: Status.WRONG_ANSWER,
        Outcome.RAISED: Status.RUNTIME_ERROR,
        Outcome.NOT_RUN: None,
    }[test.outcome]
    return Check(status, test.cpu_seconds, ": ".join(filter(None, (test.source, test.detail))))


def _loaded(text: str | None) -> Any:
    try:
        return text and load_json(text)
    except RecursionError:
        return text


def _returned(check: Check, value: Any, case: Case, judge: Judge) -> Check:
    if check.status is not Status.PASSED:
        return check
    matches = same_value(value, case.expected)
    return check if judge.accepts(case, value, matches) else replace(_wrong(case, value), cpu_seconds=check.cpu_seconds)


def _wrong(case: Case, got: Any) -> Check:
    given, expected, got = map(_SHORT.repr, (*case, got))
    return Check(Status.WRONG_ANSWER, detail=f"for {given}: expected {expected}, got {got}")


def _failure(result: Result) -> Check | None:
    if result.ending is not Ending.EXITED:
        return Check(Status(result.ending), detail=f"stopped: {result.ending.replace('_', ' ')}")
    if result.exit_code < 0:
        return Check(Status.RUNTIME_ERROR, detail=signal.strsignal(-result.exit_code) or "killed by a signal")
    if result.exit_code:
        last_line = result.stderr.rstrip().rpartition("\n")[2][:300]
        # Only compiling finds some of these, such as a `return` outside any function.
        is_syntax = last_line.startswith("SyntaxError") and "Traceback" not in result.stderr
        status = Status.SYNTAX_ERROR if is_syntax else Status.RUNTIME_ERROR
        return Check(status, detail=last_line or f"exit status {result.exit_code}")
    return None


def _execution(checks: list[Check], result: Result) -> Execution:
    streams = result.stdout[:_KEPT_OUTPUT], result.stderr[-_KEPT_OUTPUT:]
    return Execution(tuple(checks), result.cpu_seconds, result.peak_memory_mb, *streams)
