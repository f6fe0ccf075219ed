"""A panel's opinion on where a solution first goes wrong."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from prm_factory.judging.contest import Hear
from prm_factory.judging.options import Judge
from prm_factory.judging.questions import Question
from prm_factory.judging.replies import Answer


class Criticism(NamedTuple):
    first_error: int | None  # from 1, or 0 for none; None if no step has most of the votes cast
    answers: dict[str, Answer]

    @property
    def status(self) -> str:
        if any(answer.verdict for answer in self.answers.values()):
            return "split" if self.first_error is None else "verdict"
        return str(next(iter(self.answers.values())).status)


def criticism(question: Question, panel: Sequence[Judge], hear: Hear) -> Criticism:
    answers = {judge.name: hear(judge, question) for judge in panel}
    votes: defaultdict[str, float] = defaultdict(float)
    for judge in panel:
        if verdict := answers[judge.name].verdict:
            votes[verdict] += judge.weight
    majority = (int(verdict) for verdict, weight in votes.items() if 2 * weight > sum(votes.values()) + 1e-9)
    return Criticism(next(majority, None), answers)
