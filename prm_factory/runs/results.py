"""All that a run has on one task, read from its store."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, fields
from functools import cached_property
from hashlib import blake2b
from itertools import groupby
from operator import itemgetter

from prm_factory.preferences.candidate import Candidate
from prm_factory.runs.prompts import messages_for
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Grades, Solution, Store, StoredTask
from prm_tasks import Kind, Message, Task
from prm_verifiers import normal_form

GIVEN = "given"  # the source of a response that came with its task


@dataclass(frozen=True)
class TaskResult:
    store: Store
    settings: Settings
    task: Task
    messages: list[Message]
    written_tests: list[str] | None
    done: bool
    cap: int  # the k of the search that valued it, or 0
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

    @property
    def fair_samples(self) -> list[Candidate]:
        """A search draws on until it has seen a pass, so under one only the solutions give an unbiased pass rate."""
        if not self.cap:
            return self.candidates
        return self.candidates[: sum(v.passed is not None for v in self.grades.responses[: len(self.solutions)])]


def result_of(store: Store, stored: StoredTask, settings: Settings) -> TaskResult:
    solutions, grades = store.solutions(stored.position), store.grades(stored.position)
    return TaskResult(
        store,
        settings,
        stored.task,
        _messages(stored, settings),
        stored.written_tests,
        stored.done,
        stored.cap,
        solutions,
        grades,
    )


def merged(stores: Sequence[Store]) -> Iterator[list[TaskResult]]:
    """The results of each task. Rows with the same prompt and the same check are one task, whatever their ids."""
    settings = [store.settings for store in stores]
    with closing(sqlite3.connect("")) as places:  # a temporary file, so that memory does not grow with a run
        places.execute("CREATE TABLE places (identity, store, position)")
        for number, store in enumerate(stores):
            found = ((_identity(t, settings[number]), number, t.position) for t in store.tasks() if not t.skipped)
            places.executemany("INSERT INTO places VALUES (?, ?, ?)", found)
        query = "SELECT min(rowid) OVER (PARTITION BY identity), store, position FROM places ORDER BY 1, rowid"
        for _, rows in groupby(places.execute(query), itemgetter(0)):
            yield [result_of(stores[n], stores[n].task(position), settings[n]) for _, n, position in rows]


def _identity(stored: StoredTask, settings: Settings) -> bytes:
    task = stored.task
    spec = task.spec and [getattr(task.spec, field.name) for field in fields(task.spec)]
    check = task.answer or task.solution, spec, stored.written_tests, task.kind is Kind.SQL and settings.sql_rules
    return blake2b(ascii((_messages(stored, settings), check)).encode(), digest_size=16).digest()


def _messages(stored: StoredTask, settings: Settings) -> list[Message]:
    return stored.messages or messages_for(stored.task, stored.task.problem, settings)


def responses_of(store: Store, task: Task, solutions: Sequence[Solution], k: int) -> list[tuple[str, bool | None]]:
    """Every whole response, and whether it was finished. Sampled solutions are the first of the bare prompt's k."""
    responses = [(solution.text, solution.finished) for solution in solutions]
    if solutions and not task.brings_solutions and (root := solutions[0].prefixes[0]) is not None:
        responses += [
            (more.text, more.finished) for more in store.generations(root, k - len(solutions), len(solutions))
        ]
    return responses
