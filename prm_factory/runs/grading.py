"""Verify what is in the store. No model is involved."""

from collections.abc import Sequence

from prm_factory.runs.store import Grades, Solution, Store
from prm_tasks import Task
from prm_verifiers import Status, Verdict, verify

_CUT_OFF = Verdict(Status.CUT_OFF, detail="the token limit cut the response off")


def grade(store: Store, task: Task, solutions: Sequence[Solution], k: int) -> Grades:
    def verdict(text: str, finished: bool | None) -> Verdict:
        # Even with an answer in it, a cut-off text might have gone on to take that answer back.
        return _CUT_OFF if finished is False else verify(task, text, finished=finished)

    def rollouts(prefix: int) -> dict[int, Status]:
        start = store.prefix_text(prefix)
        return {r.sample: verdict(start + r.text, r.finished).status for r in store.generations(prefix, k)}

    prefixes = {prefix for solution in solutions for prefix in solution.prefixes if prefix is not None}
    return Grades(
        [verdict(solution.text, solution.finished) for solution in solutions],
        {prefix: rollouts(prefix) for prefix in prefixes},
    )


def regrade(store: Store) -> None:
    k = store.settings.k
    for position, task, *_ in store.tasks():
        store.replace_grades(position, grade(store, task, store.solutions(position), k))
