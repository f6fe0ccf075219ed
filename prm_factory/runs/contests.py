"""What a run leaves to its judges: an open task's responses, passing programs that tie, and solutions' steps."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from prm_factory.judging.contest import OVERALL, Contest, Finding
from prm_factory.judging.options import annotator_for
from prm_factory.judging.questions import Question
from prm_factory.preferences.candidate import Candidate, distinct
from prm_factory.preferences.pairs import tied_for_best
from prm_factory.runs.records import critique_of
from prm_factory.runs.results import TaskResult, merged
from prm_factory.runs.store import Store
from prm_tasks import Kind, OpenSpec
from prm_tasks.conversations import said

_MOST_TIED = 4  # twelve questions to each judge


class Judged(NamedTuple):
    candidates: list[Candidate]
    finding: Finding
    annotator: str


def contest_of(results: Sequence[TaskResult]) -> tuple[list[Candidate], Contest]:
    """For one task's results from one run."""
    task, jobs = results[0].task, results[0].store.panel.jobs
    candidates: list[Candidate] = []
    if task.kind is Kind.OPEN and "open" in jobs:
        whole = (
            Candidate(solution.text, verdict, " ".join(solution.text.split()), result.source)
            for result in results
            for solution, verdict in zip(result.solutions, result.grades.responses, strict=False)
            if solution.finished is not False
        )
        candidates = list({candidate.form: candidate for candidate in whole}.values())
    elif task.kind is Kind.CODE and "ties" in jobs:
        candidates = tied_for_best(distinct(c for result in results for c in result.candidates))[:_MOST_TIED]
    reference = task.spec.reference if isinstance(task.spec, OpenSpec) else ""
    return candidates, Contest(said(results[0].messages), [candidate.text for candidate in candidates], reference)


def questions_in(store: Store) -> Iterator[Question]:
    for results in merged([store]):
        yield from contest_of(results)[1].questions()
        yield from filter(None, (critique_of(result, solution) for result in results for solution in result.solutions))


def judged(results: Sequence[TaskResult]) -> Iterator[Judged]:
    """What the judges of each run found, from their stored replies."""
    for store in dict.fromkeys(result.store for result in results if result.store.panel.judges):
        candidates, contest = contest_of([result for result in results if result.store is store])
        if findings := contest.findings(store.panel.judges, store.replies.answer):
            yield Judged(candidates, findings[OVERALL], annotator_for(store.panel.judges))
