"""All that a run has on one task, read from its store."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from prm_factory.preferences.candidate import Candidate
from prm_factory.runs.prompts import messages_for
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Grades, Solution, Store, StoredTask
from prm_tasks import Message, Task
from prm_verifiers import normal_form

GIVEN = "given"  # the source of a response that came with its task


@dataclass(frozen=True)
class TaskResult:
    store: Store
    settings: Settings
    task: Task
    messages: list[Message]
    written_tests: list[str] | None
    solutions: list[Solution]
    grades: Grades

    @property
    def source(self) -> str:
        return GIVEN if self.task.brings_solutions else self.settings.model or ""

    @cached_property
    def candidates(self) -> list[Candidate]:
        responses = responses_of(self.store, self.task, self.solutions, self.settings.k)
        return [
            Candidate(text, verdict, normal_form(self.task, text, verdict), self.source)
            for (text, _), verdict in zip(responses, self.grades.responses, strict=False)
            if verdict.passed is not None
        ]


def result_of(store: Store, stored: StoredTask, settings: Settings) -> TaskResult:
    messages = stored.messages or messages_for(stored.task, stored.task.problem, settings)
    solutions, grades = store.solutions(stored.position), store.grades(stored.position)
    return TaskResult(store, settings, stored.task, messages, stored.written_tests, solutions, grades)


def responses_of(store: Store, task: Task, solutions: Sequence[Solution], k: int) -> list[tuple[str, bool | None]]:
    """Every whole response, and whether it was finished. Sampled solutions are the first of the bare prompt's k."""
    responses = [(solution.text, solution.finished) for solution in solutions]
    if solutions and not task.brings_solutions and (root := solutions[0].prefixes[0]) is not None:
        responses += [
            (more.text, more.finished) for more in store.generations(root, k - len(solutions), len(solutions))
        ]
    return responses
