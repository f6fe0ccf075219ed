"""What a verifier says of a response."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    """These values are written to run stores, so none may be renamed."""

    PASSED = "passed"
    WRONG_ANSWER = "wrong_answer"
    NO_ANSWER = "no_answer"
    CUT_OFF = "cut_off"
    UNDECIDED = "undecided"
    BAD_REFERENCE = "bad_reference"

    @property
    def passed(self) -> bool | None:
        """None when the check could not be made, which is never the same as wrong."""
        if self in (Status.CUT_OFF, Status.UNDECIDED, Status.BAD_REFERENCE):
            return None
        return self is Status.PASSED


@dataclass(frozen=True, slots=True)
class Verdict:
    status: Status
    answer: str | None = None  # what the response committed to
    detail: str = ""

    @property
    def passed(self) -> bool | None:
        return self.status.passed

    @property
    def reward(self) -> float | None:
        return None if self.passed is None else float(self.passed)
