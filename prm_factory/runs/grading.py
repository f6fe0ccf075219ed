"""Verify what is in the store. No model is involved."""

import asyncio
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

from prm_factory.runs.results import responses_of
from prm_factory.runs.store import Grades, Solution, Store, StoredTask
from prm_factory.runs.written_tests import with_tests
from prm_tasks import Kind, Task
from prm_verifiers import Status, Verdict, Verifier

_CUT_OFF = Verdict(Status.CUT_OFF, detail="the token limit cut the response off")
_TASKS_AT_ONCE = 64

_Response = tuple[str, bool | None]  # its text, and whether it was finished


async def grade(store: Store, task: Task, solutions: Sequence[Solution], k: int, verifier: Verifier) -> Grades:
    responses = responses_of(store, task, solutions, k)
    rollouts: dict[int, dict[int, _Response]] = {}
    for prefix in {prefix for solution in solutions for prefix in solution.prefixes if prefix is not None}:
        start = store.prefix_text(prefix)
        rollouts[prefix] = {r.sample: (start + r.text, r.finished) for r in store.generations(prefix, k)}
    verdicts = await _verdicts(
        task, [*responses, *(r for found in rollouts.values() for r in found.values())], verifier
    )
    judged = [verdicts[response] for response in responses]
    return Grades(
        await asyncio.to_thread(_linted, judged) if task.kind is Kind.CODE else judged,
        {prefix: {sample: verdicts[r].status for sample, r in found.items()} for prefix, found in rollouts.items()},
    )


async def regrade(store: Store, verifier: Verifier, on_kept: Callable[[Task, str], None]) -> None:
    """A task that cannot be checked now, say for want of its database, keeps the verdicts that it has."""
    k = store.settings.k

    async def work(queue: Iterator[StoredTask]) -> None:
        for stored in queue:
            if solutions := store.solutions(stored.position):
                task = with_tests(stored.task, stored.written_tests)
                grades = await grade(store, task, solutions, k, verifier)
                unchecked = [v for v in grades.responses if v.status in (Status.BAD_REFERENCE, Status.SANDBOX_ERROR)]
                if unchecked and task.spec:
                    on_kept(task, unchecked[0].detail)
                else:
                    store.replace_grades(stored.position, grades)
            await asyncio.sleep(0)  # lets Ctrl-C in

    queue = store.tasks()
    await asyncio.gather(*(work(queue) for _ in range(_TASKS_AT_ONCE)))


async def _verdicts(task: Task, responses: Iterable[_Response], verifier: Verifier) -> dict[_Response, Verdict]:
    # Even with an answer in it, a cut-off text might have gone on to take that answer back.
    begun = {
        (text, finished): _CUT_OFF if finished is False else verifier.submit(task, text, finished=finished)
        for text, finished in dict.fromkeys(responses)
    }
    return {
        key: found if isinstance(found, Verdict) else await asyncio.wrap_future(found) for key, found in begun.items()
    }


def _linted(verdicts: list[Verdict]) -> list[Verdict]:
    from prm_verifiers.code.lint import lint

    programs = list({verdict.answer for verdict in verdicts if verdict.passed and verdict.answer})
    findings = dict(zip(programs, lint(programs), strict=True)) if programs else {}
    return [replace(verdict, findings=findings.get(verdict.answer or "")) for verdict in verdicts]
