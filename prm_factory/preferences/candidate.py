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


def distinct(candidates: Iterable[Candidate]) -> list[Candidate]:
    """One of each form that has a verdict. A form that both passed and failed is flaky, and teaches nothing."""
    by_form: dict[str, list[Candidate]] = {}
    for candidate in candidates:
        if candidate.verdict.passed is not None:
            by_form.setdefault(candidate.form, []).append(candidate)
    steady = (twins for twins in by_form.values() if all(twin.passed == twins[0].passed for twin in twins))
    return [min(twins, key=lambda twin: sum(twin.verdict.findings or ())) for twins in steady]
