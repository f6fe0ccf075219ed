"""What a verifier says of a response."""

from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, NamedTuple


class Status(StrEnum):
    """These values are written to run stores, so none may be renamed."""

    PASSED = "passed"
    WRONG_ANSWER = "wrong_answer"
    NO_ANSWER = "no_answer"
    CUT_OFF = "cut_off"
    UNDECIDED = "undecided"
    BAD_REFERENCE = "bad_reference"
    SYNTAX_ERROR = "syntax_error"
    NO_ENTRY_POINT = "no_entry_point"
    RUNTIME_ERROR = "runtime_error"
    TIMEOUT = "timeout"
    MEMORY_LIMIT = "memory_limit"
    OUTPUT_LIMIT = "output_limit"
    NOT_A_QUERY = "not_a_query"
    UNKNOWN_NAME = "unknown_name"
    SANDBOX_ERROR = "sandbox_error"

    @property
    def passed(self) -> bool | None:
        """None when the check could not be made, which is never the same as wrong."""
        return _OUTCOMES.get(self, False)


_OUTCOMES = {
    Status.PASSED: True,
    **dict.fromkeys((Status.CUT_OFF, Status.UNDECIDED, Status.BAD_REFERENCE, Status.SANDBOX_ERROR)),
}


@dataclass(frozen=True, slots=True)
class Check:
    """How one test went."""

    status: Status | None  # None if an earlier test stopped the run
    cpu_seconds: float = 0.0
    detail: str = ""


class Findings(NamedTuple):
    """How many things a linter has against a program."""

    lint: int
    naming: int


@dataclass(frozen=True, slots=True)
class Execution:
    """What running a response's code showed. The output is that of the first test that failed, else of the last."""

    tests: tuple[Check, ...]
    cpu_seconds: float
    peak_memory_mb: float
    stdout: str
    stderr: str

    @property
    def pass_fraction(self) -> float:
        return sum(test.status is Status.PASSED for test in self.tests) / len(self.tests)

    def as_record(self) -> dict[str, Any]:
        tests = [{"status": test.status, "cpu_seconds": test.cpu_seconds, "detail": test.detail} for test in self.tests]
        return {name: getattr(self, name) for name in self.__slots__} | {"tests": tests}

    @classmethod
    def from_record(cls, record: dict[str, Any]) -> "Execution":
        tests = tuple(Check(**test | {"status": test["status"] and Status(test["status"])}) for test in record["tests"])
        return replace(cls(**record), tests=tests)


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    answer: str | None = None  # what the response committed to
    detail: str = ""
    execution: Execution | None = None
    findings: Findings | None = None  # a run adds these to passing code

    def __post_init__(self) -> None:
        if not self.detail.isascii():  # it may quote half a surrogate pair, which cannot be stored
            object.__setattr__(self, "detail", self.detail.encode(errors="replace").decode())

    @property
    def passed(self) -> bool | None:
        return self.status.passed

    @property
    def reward(self) -> float | None:
        return None if self.passed is None else float(self.passed)

    @property
    def pass_fraction(self) -> float:
        return self.execution.pass_fraction if self.execution else float(self.passed is True)

    def as_record(self) -> dict[str, Any]:
        record = {"status": self.status, "passed": self.passed, "reward": self.reward}
        return (
            record
            | {"answer": self.answer, "detail": self.detail}
            | (self.execution.as_record() if self.execution else {})
        )
