"""Verify what is in the store. No model is involved."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from prm_factory.replicas.base import Replica, Response
from prm_factory.replicas.local import LocalReplica
from prm_factory.runs.results import responses_of
from prm_factory.runs.store import Grades, Solution, Store, StoredTask
from prm_tasks import CodeSpec, Kind, Task
from prm_verifiers import Status, Verdict, Verifier

_CUT_OFF = Verdict(Status.CUT_OFF, detail="the token limit cut the response off")
_TASKS_AT_ONCE = 64


class Grader:
    """Verifies one task's texts, and remembers the verdicts."""

    def __init__(self, task: Task, replica: Replica) -> None:
        self.task, self._replica = task, replica
        self._known: dict[Response, Verdict] = {}

    async def grade(self, store: Store, solutions: Sequence[Solution], k: int) -> Grades:
        prefixes = {prefix for solution in solutions for prefix in solution.prefixes if prefix is not None}
        rollouts: dict[int, dict[int, Response]] = defaultdict(dict)
        for prefix, sample, text, finished in store.rollouts(prefixes, k):
            rollouts[prefix][sample] = text, finished
        responses = responses_of(store, self.task, solutions, k)
        await self.verdicts([*responses, *(response for found in rollouts.values() for response in found.values())])
        judged = [self._known[response] for response in responses]
        return Grades(
            await asyncio.to_thread(_linted, judged) if self.task.kind is Kind.CODE else judged,
            {prefix: {n: self._known[r].status for n, r in found.items()} for prefix, found in rollouts.items()},
        )

    async def verdicts(self, responses: Collection[Response]) -> list[Verdict]:
        # Even with an answer in it, a cut-off text might have gone on to take that answer back.
        self._known |= {response: _CUT_OFF for response in responses if response[1] is False}
        if new := [response for response in dict.fromkeys(responses) if response not in self._known]:
            self._known.update(zip(new, await self._replica.verdicts(self.task, new), strict=True))
        return [self._known[response] for response in responses]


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
                grades = await Grader(task, LocalReplica(verifier)).grade(store, solutions, k)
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
