"""Scores attempts in order, and keeps of each what choosing among them needs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import batched, groupby
from typing import TYPE_CHECKING, Any

from prm_factory.evaluation.attempts import Attempt, answer_class
from prm_factory.evaluation.best_of import AGGREGATES, Entrant, comparison
from prm_tasks.conversations import said

if TYPE_CHECKING:
    from prm_factory.training.scorer import Scorer

_SORTED_TOGETHER = 256


class Scoring:
    def __init__(self, scorer: "Scorer", aggregate: str) -> None:
        self._scorer, self._aggregate = scorer, AGGREGATES[aggregate]
        self._problems: defaultdict[str, tuple[list[Entrant], list[str]]] = defaultdict(lambda: ([], []))
        self._counts = {"solutions": 0, "without_verdict": 0, "without_score": 0}

    def records(self, attempts: Iterable[Attempt]) -> Iterator[dict[str, Any]]:
        """`best` marks the choice among one row's solutions."""
        for _, scored in groupby(self._scored(iter(attempts)), lambda found: id(found[0].task)):
            records = [self._record(attempt, scores) for attempt, scores in scored]
            best = max((r for r in records if r["score"] is not None), key=lambda r: r["score"], default=None)
            yield from (record | {"best": record is best} for record in records)

    def summary(self) -> dict[str, Any]:
        return self._counts | comparison([entrants for entrants, _ in self._problems.values()])

    def _scored(self, attempts: Iterator[Attempt]) -> Iterator[tuple[Attempt, list[float | None]]]:
        for batch in batched(attempts, _SORTED_TOGETHER):
            texts = [attempt.as_read_by(self._scorer.scores_steps) for attempt in batch]
            yield from zip(batch, self._scorer.score(texts), strict=True)

    def _record(self, attempt: Attempt, scores: list[float | None]) -> dict[str, Any]:
        known = [score for score in scores if score is not None]
        score, passed = self._aggregate(known) if len(known) == len(scores) else None, attempt.verdict.passed
        self._counts["solutions"] += 1
        self._counts["without_verdict"] += passed is None
        self._counts["without_score"] += score is None
        if passed is not None:
            entrants, answers = self._problems[said(attempt.messages)]
            entrants.append(Entrant(-math.inf if score is None else score, passed, answer_class(attempt, answers)))
        steps = zip(attempt.solution.steps, scores, strict=True) if self._scorer.scores_steps else ()
        return {
            "id": attempt.task.id,
            "response_idx": attempt.number,
            "score": score,
            "steps": [{"text": step.text, "score": found} for step, found in steps],
            "answer": attempt.verdict.answer,
            "passed": passed,
        }
