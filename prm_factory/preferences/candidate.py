"""A response that passed or really failed."""

from collections.abc import Iterable
from dataclasses import dataclass

from prm_verifiers import Verdict


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    text: str
    verdict: Verdict
    form: str  # equal for duplicates
    source: str  # the model that wrote it

    @property
    def passed(self) -> bool:
        return self.verdict.passed is True

    @property
    def stderr(self) -> str:
        return self.verdict.execution.stderr.strip() if self.verdict.execution else ""


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """One of each form that has a verdict, and a pass if it has one. An answer that did both is flaky, and dropped."""
    by_form: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        if candidate.verdict.passed is not None:
            by_form.setdefault(candidate.form, []).append(candidate)
    steady = (twins for twins in by_form.values() if _answers(twins, True).isdisjoint(_answers(twins, False)))
    return [min(twins, key=lambda twin: (not twin.passed, sum(twin.verdict.findings or ()))) for twins in steady]


def _answers(candidates: list[Candidate], passed: bool) -> set[str | None]:
    return {candidate.verdict.answer for candidate in candidates if candidate.passed is passed}
