"""Verify what is in the store. No model is involved."""

import asyncio
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from prm_factory.runs.results import responses_of
from prm_factory.runs.store import Generation, Grades, Solution, Store, StoredTask
from prm_tasks import CodeSpec, Kind, Task
from prm_verifiers import Status, Verdict, Verifier

_CUT_OFF = Verdict(Status.CUT_OFF, detail="the token limit cut the response off")
_TASKS_AT_ONCE = 64

_Response = tuple[str, bool | None]  # its text, and whether it was finished


class Grader:
    """Verifies one task's texts, each of them once."""

    def __init__(self, task: Task, verifier: Verifier) -> None:
        self.task, self._verifier = task, verifier
        self._begun: dict[_Response, Verdict | asyncio.Future[Verdict]] = {}

    async def grade(self, store: Store, solutions: Sequence[Solution], k: int) -> Grades:
        prefixes = list({prefix for solution in solutions for prefix in solution.prefixes if prefix is not None})
        judged, rollouts = await asyncio.gather(
            self.verdicts(responses_of(store, self.task, solutions, k)),
            asyncio.gather(*(self.statuses(store.prefix_text(p), store.generations(p, k)) for p in prefixes)),
        )
        linted = await asyncio.to_thread(_linted, judged) if self.task.kind is Kind.CODE else judged
        return Grades(linted, dict(zip(prefixes, rollouts, strict=True)))

    async def statuses(self, start: str, rollouts: Sequence[Generation]) -> dict[int, Status]:
        verdicts = await self.verdicts([(start + rollout.text, rollout.finished) for rollout in rollouts])
        return {rollout.sample: verdict.status for rollout, verdict in zip(rollouts, verdicts, strict=True)}

    async def verdicts(self, responses: Sequence[_Response]) -> list[Verdict]:
        begun = [self._begin(response) for response in responses]
        return [found if isinstance(found, Verdict) else await found for found in begun]

    def _begin(self, response: _Response) -> Verdict | asyncio.Future[Verdict]:
        if response not in self._begun:
            text, finished = response
            # Even with an answer in it, a cut-off text might have gone on to take that answer back.
            found = _CUT_OFF if finished is False else self._verifier.submit(self.task, text, finished=finished)
            self._begun[response] = found if isinstance(found, Verdict) else asyncio.wrap_future(found)
        return self._begun[response]


def with_tests(task: Task, tests: Sequence[str] | None) -> Task:
    if not tests or not isinstance(task.spec, CodeSpec):
        return task
    return replace(task, spec=replace(task.spec, tests=tuple(tests)))


async def regrade(store: Store, verifier: Verifier, on_kept: Callable[[Task, str], None]) -> None:
    """A task that cannot be checked now, say for want of its database, keeps the verdicts that it has."""
    k = store.settings.k

    async def work(queue: Iterator[StoredTask]) -> None:
        for stored in queue:
            if solutions := store.solutions(stored.position):
                task = with_tests(stored.task, stored.written_tests)
                grades = await Grader(task, verifier).grade(store, solutions, k)
                unchecked = [v for v in grades.responses if v.status in (Status.BAD_REFERENCE, Status.SANDBOX_ERROR)]
                if unchecked and task.spec:
                    on_kept(task, unchecked[0].detail)
                else:
                    store.replace_grades(stored.position, grades)
            await asyncio.sleep(0)  # lets Ctrl-C in

    queue = store.tasks()
    await asyncio.gather(*(work(queue) for _ in range(_TASKS_AT_ONCE)))


def _linted(verdicts: list[Verdict]) -> list[Verdict]:
    from prm_verifiers.code.lint import lint

    programs = list({verdict.answer for verdict in verdicts if verdict.passed and verdict.answer})
    findings = dict(zip(programs, lint(programs), strict=True)) if programs else {}
    return [replace(verdict, findings=findings.get(verdict.answer or "")) for verdict in verdicts]
