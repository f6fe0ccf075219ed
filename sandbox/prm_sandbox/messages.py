"""A job as the runner reads it, and the runner's reply as a result."""

import json
import marshal
import re
import signal
from base64 import b64decode
from dataclasses import replace
from typing import Any

from prm_sandbox.jobs import Ending, Job, Limits, Outcome, Result, TestRun
from prm_sandbox.runner.shared import MIB

_WALL_PER_CPU = 3
MARSHAL_VERSION = 4  # the runner may be another version of Python

# Each of these is imported once in the runner, when a job first names it. Others would slow every fork for little.
_WARMED = re.compile(
    r"\b(?:array|asyncio|bisect|cmath|copy|dataclasses|datetime|decimal|fractions|heapq|math|numpy|queue|"
    r"random|sqlite3|statistics|string|threading|traceback|unittest|prm_sandbox\.runner\.sql\.comparison)\b"
)
_WARMED_FOR_TESTS = re.compile(r"\b(?:asyncio|dataclasses|numpy|unittest)\b")  # the tester keeps the light ones itself
_IMPORT = re.compile(r"import.*|from [\w.]+")
_OUT_OF_MEMORY = re.compile(r"^[\w.]*MemoryError\b.*\n?\Z", re.MULTILINE)


def request(job: Job, number: int) -> bytes:
    suite = job.suite
    modules = _imported(_WARMED, job.source, job.prelude)
    if suite:
        modules += _imported(_WARMED_FOR_TESTS, suite.setup, *suite.tests)
    parts = [
        job.source.encode(errors="replace"),
        marshal.dumps(
            (job.prelude, dict(job.files), tuple(suite.entry_points if suite else ()), job.demo_line), MARSHAL_VERSION
        ),
        job.stdin.encode(errors="replace"),
        json.dumps({name: getattr(suite, name) for name in suite.__slots__}).encode() if suite else b"",
        json.dumps(job.fetch).encode() if job.fetch else b"",
    ]
    head = {
        "number": number,
        "limits": _limits(job.limits),
        "modules": sorted(set(modules)),
        "sizes": [len(part) for part in parts],
    }
    return b"".join((json.dumps(head).encode(), b"\n", *parts))


def result(job: Job, head: dict[str, Any], blobs: list[bytes]) -> Result:
    stdout, stderr, report, fetched = (blob.decode(errors="replace") for blob in blobs)
    ending = Ending(head["limit"] or "exited")
    if head["exit_code"] == -signal.SIGXFSZ:
        ending = Ending.OUTPUT_LIMIT
    elif head["exit_code"] == 1 and _OUT_OF_MEMORY.search(stderr[-500:]):
        ending = Ending.MEMORY_LIMIT
    tests: tuple[TestRun, ...] = ()
    fault = ""
    if job.suite:
        tests, fault, ending = _read_report(report, ending, job.limits)
        fault = whole_text(fault)
    elif ending is Ending.EXITED and head["cpu"] > job.limits.cpu_seconds:
        ending = Ending.TIMEOUT
    files = {name: b64decode(text) for name, text in json.loads(fetched).items()} if fetched else {}
    usage = round(head["cpu"], 6), round(head["seconds"], 6), round(head["memory"] / MIB, 1)
    return Result(ending, head["exit_code"], stdout, stderr, *usage, files, tests, fault)


def whole_text(text: str) -> str:
    """Without the half surrogate pairs that Python allows and UTF-8 does not."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _imported(wanted: re.Pattern[str], *sources: str) -> list[str]:
    return wanted.findall(
        " ".join(line for source in sources if "import" in source for line in _IMPORT.findall(source))
    )


def _limits(limits: Limits) -> dict[str, float]:
    return {
        "cpu": limits.cpu_seconds,
        "wall": limits.wall_seconds or _WALL_PER_CPU * limits.cpu_seconds,
        "memory": int(limits.memory_mb * MIB),
        "output": int(limits.output_mb * MIB),
    }


def _read_report(report: str, ending: Ending, limits: Limits) -> tuple[tuple[TestRun, ...], str, Ending]:
    """The runner looks at the clock only now and then, so a test that ended just past its time is caught here."""
    tests: list[TestRun] = []
    count, fault, done, allowed = 1, "", False, limits.cpu_seconds
    for line in json.loads("[" + ",".join(report.split("\n")[:-1]) + "]"):  # a tester may be stopped in mid-line
        if type(line) is float and line <= allowed:
            tests.append(TestRun(Outcome.PASSED, line))
            allowed = limits.cpu_seconds
            continue
        record: dict[str, Any] = {"cpu_seconds": line} if type(line) is float else line
        count, fault, done = record.get("tests", count), fault or record.get("fault", ""), "done" in record
        if record.get("loaded", record.get("cpu_seconds", 0)) > allowed:
            ending, done = Ending.TIMEOUT, False
            break
        allowed = allowed + record["credit"] if "credit" in record else limits.cpu_seconds
        if "outcome" in record:
            if record["outcome"] == Ending.MEMORY_LIMIT:
                ending, record["outcome"] = Ending.MEMORY_LIMIT, Outcome.ENDED
            record |= {name: whole_text(record[name]) for name in ("source", "detail") if name in record}
            tests.append(TestRun(Outcome(record.pop("outcome")), **record))
    if not any(test.outcome is Outcome.ENDED for test in tests):
        if not done:
            tests.append(TestRun(Outcome.ENDED))
        elif ending is not Ending.EXITED and tests:
            tests[-1] = replace(tests[-1], outcome=Outcome.ENDED)
    return (*tests, *[TestRun(Outcome.NOT_RUN)] * (count - len(tests))), fault, ending
