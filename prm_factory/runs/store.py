"""Reads and writes a run's SQLite store. Each method that writes is one transaction."""

import json
import sqlite3
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from prm_factory.engines.base import Tokens
from prm_factory.errors import FactoryError, UsageError
from prm_factory.files import STORE, maker_of
from prm_factory.judging.options import Judge, Panel
from prm_factory.judging.replies import Replies
from prm_factory.preferences.options import Pairing
from prm_factory.runs.schema import connect
from prm_factory.runs.settings import Settings
from prm_factory.valuation.change_point import USUAL_RECOVERY
from prm_factory.valuation.prefixes import Prefix, unpack_tokens
from prm_factory.valuation.steps import Step
from prm_tasks import Message, Task, parse_task
from prm_verifiers import Execution, Findings, Status, Verdict

_AMONG_PREFIXES = "prefix IN (SELECT value FROM json_each(?)) AND sample < ?"


class StoredTask(NamedTuple):
    position: int
    task: Task
    done: bool
    skipped: str | None
    messages: list[Message] | None
    written_tests: list[str] | None
    cap: int


class Generation(NamedTuple):
    sample: int
    text: str
    finished: bool
    token_count: int
    packed: bytes | None  # its tokens, where they are kept

    @property
    def tokens(self) -> Tokens:
        return unpack_tokens(self.packed or b"")


class Solution(NamedTuple):
    steps: list[Step]
    finished: bool | None
    prefixes: list[int | None]  # the valued prefix before each step, so the bare prompt comes first

    @property
    def text(self) -> str:
        return "".join(step.text + step.separator for step in self.steps)


class Recovery(NamedTuple):
    rate: float = USUAL_RECOVERY
    solutions: int = 0  # that it was estimated from
    k: int = 0  # at the time


class Grades(NamedTuple):
    responses: list[Verdict]  # the solutions, and then the bare prompt's further samples
    rollouts: Mapping[int, Mapping[int, Status]]  # by prefix, then sample

    @property
    def has_gaps(self) -> bool:
        statuses = [
            [verdict.status for verdict in self.responses],
            *(found.values() for found in self.rollouts.values()),
        ]
        return any(Status.SANDBOX_ERROR in group for group in statuses)


class Finished(NamedTuple):
    position: int
    solutions: Sequence[Solution]
    grades: Grades
    messages: list[Message] | None
    written_tests: list[str] | None
    cap: int


@contextmanager
def open_store(folder: Path, create: bool = False) -> Iterator["Store"]:
    """Hold a run folder alone. The system drops the lock however the process ends."""
    if not create and not (folder / STORE).is_file():
        raise UsageError(f"{folder} is not a run folder: it has no {STORE}")
    if not create and (maker := maker_of(folder)) != "rollout":
        raise UsageError(f"{folder} is not a run folder: it is the output of `{maker}`")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        with FileLock(folder / ".lock", timeout=0), closing(connect(folder / STORE)) as db:
            yield Store(db)
    except Timeout:
        raise UsageError(f"another run is using {folder}") from None
    except sqlite3.DatabaseError as error:
        raise FactoryError(f"cannot use {folder / STORE}: {error}") from None


class Store:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self.replies = Replies(db)

    @property
    def settings(self) -> Settings:
        return Settings(**self._meta("settings", {}))

    @property
    def pairing(self) -> Pairing:
        return Pairing(**self._meta("pairing", {}))

    @cached_property
    def panel(self) -> Panel:
        stored = self._meta("panel", {"judges": [], "jobs": []})
        return Panel([Judge(**judge) for judge in stored["judges"]], stored["jobs"])

    @cached_property
    def recovery(self) -> Recovery:
        return Recovery(*self._meta("recovery", ()))

    @property
    def started(self) -> date:
        return date.fromisoformat(self._meta("started", None))

    @property
    def sampling_seconds(self) -> float:
        return float(self._meta("sampling_seconds", 0))

    @property
    def prefix_count(self) -> int:
        return int(self._one("SELECT count(*) FROM prefixes"))

    def begin(self, settings: Settings, tasks: Iterable[Task]) -> int:
        """Take in a command's settings and tasks, or change nothing. Returns the number of tasks."""
        with self._db:
            if self._one("SELECT EXISTS (SELECT * FROM generations)"):
                settings.check_resumes(self.settings)
            else:
                self._set_meta("started", date.today().isoformat())
                if not self._one("SELECT EXISTS (SELECT * FROM solutions)"):
                    self._db.execute("DELETE FROM tasks")  # an attempt that made nothing does not claim the folder
            if not settings.values_like(self.settings):
                self._db.execute("UPDATE tasks SET done = 0")
            self._set_meta("settings", asdict(settings))
            count = 0
            for count, task in enumerate(tasks, 1):
                self._put_task(count - 1, task)
        return count

    def set_settings(self, settings: Settings) -> None:
        with self._db:
            self._set_meta("settings", asdict(settings))

    def set_pairing(self, pairing: Pairing) -> None:
        with self._db:
            self._set_meta("pairing", asdict(pairing))

    def set_panel(self, panel: Panel) -> None:
        with self._db:
            self._set_meta("panel", asdict(panel))
        self.panel = panel

    def set_recovery(self, recovery: Recovery) -> None:
        with self._db:
            self._set_meta("recovery", recovery)
        self.recovery = recovery

    def reopen_tasks(self) -> None:
        with self._db:
            self._db.execute("UPDATE tasks SET done = 0")

    def tasks(self) -> Iterator[StoredTask]:
        """The store may change between two of them."""
        return map(self.task, range(self._one("SELECT coalesce(max(position) + 1, 0) FROM tasks")))

    def task(self, position: int) -> StoredTask:
        query = "SELECT row, done, skipped, cap, messages, written_tests FROM tasks WHERE position = ?"
        row, done, skipped, cap, messages, tests = self._db.execute(query, (position,)).fetchone()
        task = parse_task(json.loads(row), position)
        return StoredTask(
            position, task, bool(done), skipped, messages and json.loads(messages), tests and json.loads(tests), cap
        )

    def pending(self, among: int) -> list[int]:
        query = "SELECT position FROM tasks WHERE position < ? AND NOT done ORDER BY position"
        return [position for [position] in self._db.execute(query, (among,))]

    def prefix_ids(self, prefixes: Iterable[Prefix]) -> dict[Prefix, int]:
        with self._db:
            return {prefix: self._find_or_add(prefix) for prefix in dict.fromkeys(prefixes)}

    def prefix_text(self, prefix: int) -> str:
        return str(self._one("SELECT text FROM prefixes WHERE id = ?", prefix))

    def sample_ends(self, prefixes: Collection[int], k: int) -> dict[int, int]:
        """One more than the last stored sample, of those below k."""
        query = f"SELECT prefix, max(sample) + 1 FROM generations WHERE {_AMONG_PREFIXES} GROUP BY prefix"
        return dict(self._db.execute(query, (json.dumps([*prefixes]), k)))

    def rollouts(self, prefixes: Collection[int], k: int) -> Iterator[tuple[int, int, str, bool]]:
        """The prefix, the sample, the whole text and whether it is finished, for those below k."""
        query = (
            "SELECT prefix, sample, prefixes.text, generations.text, finished"
            f" FROM generations JOIN prefixes ON id = prefix WHERE {_AMONG_PREFIXES}"
        )
        rows = self._db.execute(query, (json.dumps([*prefixes]), k))
        return ((prefix, sample, start + text, bool(finished)) for prefix, sample, start, text, finished in rows)

    def generations(self, prefix: int, count: int, first: int = 0) -> list[Generation]:
        """Those of so many of a prefix's samples that are stored."""
        rows = self._db.execute(
            "SELECT sample, text, finished, token_count, tokens FROM generations"
            " WHERE prefix = ? AND sample >= ? AND sample < ? ORDER BY sample",
            (prefix, first, first + count),
        )
        return [Generation(sample, text, bool(finished), size, packed) for sample, text, finished, size, packed in rows]

    def add_generations(self, generations: Iterable[tuple[int, Generation]], sampling_seconds: float) -> None:
        """Each comes after its prefix's id."""
        rows = [(prefix, *generation) for prefix, generation in generations]
        with self._db:
            self._db.executemany("INSERT INTO generations VALUES (?, ?, ?, ?, ?, ?)", rows)
            self._set_meta("sampling_seconds", sampling_seconds)

    def generation_totals(self, k: int) -> tuple[int, int, int]:
        """Tokens in all samples; rollouts; rollouts that were cut off."""
        query = "SELECT total(token_count), total(sample < ?), total(sample < ? AND NOT finished) FROM generations"
        tokens, rollouts, cut_off = map(int, self._db.execute(query, (k, k)).fetchone())
        return tokens, rollouts, cut_off

    def finish_tasks(self, tasks: Iterable[Finished]) -> None:
        with self._db:
            for task, solutions, grades, messages, written_tests, cap in tasks:
                self._db.execute("DELETE FROM solutions WHERE task = ?", (task,))
                self._db.executemany(
                    "INSERT INTO solutions VALUES (?, ?, ?, ?, ?)",
                    [
                        (task, i, s.finished, json.dumps(s.steps), json.dumps(s.prefixes))
                        for i, s in enumerate(solutions)
                    ],
                )
                self._db.execute(
                    "UPDATE tasks SET done = 1, skipped = NULL, messages = ?, written_tests = ?, cap = ?"
                    " WHERE position = ?",
                    (_json(messages), _json(written_tests), cap, task),
                )
                self._put_grades(task, grades)

    def skip_task(self, task: int, reason: str) -> None:
        """It is tried again on the next resume."""
        with self._db:
            self._db.execute("UPDATE tasks SET done = 0, skipped = ? WHERE position = ?", (reason, task))

    def replace_grades(self, task: int, grades: Grades) -> None:
        with self._db:
            self._put_grades(task, grades)

    def solutions(self, task: int) -> list[Solution]:
        rows = self._db.execute(
            "SELECT steps, finished, prefixes FROM solutions WHERE task = ? ORDER BY number", (task,)
        )
        return [
            Solution(
                [Step(*step) for step in json.loads(steps)],
                None if finished is None else bool(finished),
                json.loads(prefixes),
            )
            for steps, finished, prefixes in rows
        ]

    def grades(self, task: int) -> Grades:
        query = (
            "SELECT status, answer, detail, execution, findings FROM solution_verdicts WHERE task = ? ORDER BY number"
        )
        verdicts = [_verdict(*row) for row in self._db.execute(query, (task,))]
        rollouts: dict[int, dict[int, Status]] = defaultdict(dict)
        query = "SELECT prefix, sample, status FROM rollout_verdicts WHERE task = ?"
        for prefix, sample, status in self._db.execute(query, (task,)):
            rollouts[prefix][sample] = Status(status)
        return Grades(verdicts, rollouts)

    def _find_or_add(self, prefix: Prefix) -> int:
        if (known := self._one("SELECT max(id) FROM prefixes WHERE digest = ?", prefix.digest)) is not None:
            return int(known)
        query = "INSERT INTO prefixes (digest, text) VALUES (?, ?)"
        return self._db.execute(query, (prefix.digest, prefix.text)).lastrowid or 0

    def _put_task(self, position: int, task: Task) -> None:
        row = json.dumps(task.row, default=_jsonable)
        stored = self._one("SELECT max(row) FROM tasks WHERE position = ?", position)
        if row == stored:
            return
        if stored and _identity(parse_task(json.loads(stored))) != _identity(task):
            raise UsageError(
                f"task {task.id!r} (number {position + 1} in --tasks) is not the task that this run holds "
                "in its place; use another --out"
            )
        # A corrected reference is graded afresh, from the stored generations.
        self._db.execute("INSERT OR REPLACE INTO tasks (position, row) VALUES (?, ?)", (position, row))

    def _put_grades(self, task: int, grades: Grades) -> None:
        self._db.execute("DELETE FROM solution_verdicts WHERE task = ?", (task,))
        self._db.execute("DELETE FROM rollout_verdicts WHERE task = ?", (task,))
        self._db.executemany(
            "INSERT INTO solution_verdicts VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (
                    task,
                    i,
                    v.status.value,
                    v.answer,
                    v.detail,
                    _json(v.execution and v.execution.as_record()),
                    _json(v.findings),
                )
                for i, v in enumerate(grades.responses)
            ],
        )
        self._db.executemany(
            "INSERT INTO rollout_verdicts VALUES (?, ?, ?, ?)",
            [
                (task, prefix, sample, status.value)
                for prefix, statuses in grades.rollouts.items()
                for sample, status in statuses.items()
            ],
        )
        if grades.has_gaps:  # the next resume checks it again
            self._db.execute("UPDATE tasks SET done = 0 WHERE position = ?", (task,))

    def _one(self, query: str, *parameters: Any) -> Any:
        return self._db.execute(query, parameters).fetchone()[0]

    def _meta(self, name: str, default: Any) -> Any:
        value = self._one("SELECT max(value) FROM meta WHERE name = ?", name)
        return default if value is None else json.loads(value)

    def _set_meta(self, name: str, value: Any) -> None:
        self._db.execute("INSERT OR REPLACE INTO meta VALUES (?, ?)", (name, json.dumps(value)))


def _json(value: object) -> str | None:
    return None if value is None else json.dumps(value, separators=(",", ":"))


def _verdict(status: str, answer: str | None, detail: str, execution: str | None, findings: str | None) -> Verdict:
    return Verdict(
        Status(status),
        answer,
        detail,
        Execution.from_record(json.loads(execution)) if execution else None,
        Findings(*json.loads(findings)) if findings else None,
    )


def _jsonable(value: object) -> float | str:
    return float(value) if isinstance(value, Decimal) and Decimal(repr(float(value))) == value else str(value)


def _identity(task: Task) -> tuple[object, ...]:
    return task.problem, task.messages, task.responses, task.steps
