"""Solutions to be scored, with their verdicts, from a task file or a run."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from prm_factory.runs.prompts import messages_for
from prm_factory.runs.results import result_of
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Solution, Store
from prm_factory.runs.valuer import given_solutions
from prm_tasks import Kind, Message, Task, TaskError, parse_task
from prm_tasks.conversations import said
from prm_tasks.labelled import problem_in
from prm_verifiers import Verdict, Verifier, normal_form, verify_math

_MOST_COMPARED = 64  # distinct answers to one problem, beyond which only their spelling is compared


class Attempt(NamedTuple):
    task: Task
    messages: list[Message]  # as the policy was asked
    number: int
    solution: Solution
    verdict: Verdict

    def as_read_by(self, scores_steps: bool) -> tuple[str, list[str]]:
        """In the form that `train` took from prm.jsonl or from pairs.jsonl."""
        if not scores_steps:
            return said(self.messages), [self.solution.text]
        problem = problem_in({"kind": self.task.kind, "problem": self.task.problem, "prompt": self.messages})
        return problem, [s.text for s in self.solution.steps]


def parse_scorable(row: Any, position: int) -> Task:
    """New solutions need no reference."""
    try:
        task = parse_task(row, position)
    except TaskError:
        if not isinstance(row, dict):
            raise
        task = parse_task({"answer": ""} | row, position)
    task.require("problem")
    task.require("response")
    return task


def attempts_in_run(store: Store) -> Iterator[Attempt]:
    settings = store.settings
    for result in (result_of(store, stored, settings) for stored in store.tasks() if not stored.skipped):
        for number, (solution, verdict) in enumerate(zip(result.solutions, result.grades.responses, strict=False)):
            yield Attempt(result.task, result.messages, number, solution, verdict)


def attempts_in_tasks(tasks: Iterable[Task], settings: Settings, verifier: Verifier) -> Iterator[Attempt]:
    waiting: deque[tuple[Task, list[Message], int, Solution]] = deque()

    def checks() -> Iterator[tuple[Task, str, bool | None]]:
        for task in tasks:
            prompt = messages_for(task, verifier.request(task), settings)
            for number, solution in enumerate(given_solutions(task, settings)):
                waiting.append((task, prompt, number, solution))
                yield task, solution.text, solution.finished

    for verdict in verifier.verify_all(checks()):
        yield Attempt(*waiting.popleft(), verdict)


def answer_class(attempt: Attempt, seen: list[str]) -> int | None:
    """The place of its answer among those seen for its problem, to which a new one is added. 1/2 is 0.5."""
    task, verdict = attempt.task, attempt.verdict
    if verdict.answer is None:
        return None
    form = verdict.answer if task.kind is Kind.MATH else normal_form(task, attempt.solution.text, verdict)
    with suppress(ValueError):
        return seen.index(form)
    for place, other in enumerate(seen[:_MOST_COMPARED] if task.kind is Kind.MATH else ()):
        if verify_math(other, f"\\boxed{{{form}}}").passed:
            return place
    seen.append(form)
    return len(seen) - 1
