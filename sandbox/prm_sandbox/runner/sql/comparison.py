"""Runs the gold query and a response's, read-only, on the task's database and then on generated ones."""

import json
import re
import sqlite3
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from prm_sandbox.runner.sql.generation import Generator
from prm_sandbox.runner.sql.rows import TIE_BREAK, Rows, matches, tie_groups

_GENERATED = 16
_STEP = 1000
_TIMES_THE_GOLD = 10
_STEPS_WHEN_GENERATED = 2_000_000
_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)


class _Reader:
    def __init__(self, db: sqlite3.Connection, most_steps: float) -> None:
        self.db, self.most_steps = db, most_steps
        self.steps = self.width = 0
        self.tables: set[str] = set()
        db.text_factory = lambda data: data.decode(errors="replace")

    def rows(self, sql: str, most_rows: int | None = None) -> Rows:
        self.steps = 0
        self.db.set_authorizer(self._allow)
        self.db.set_progress_handler(self._count, _STEP)
        try:
            cursor = self.db.execute(sql)
            self.width = len(cursor.description)
            return cursor.fetchall() if most_rows is None else cursor.fetchmany(most_rows)
        finally:
            self.db.set_authorizer(None)
            self.db.set_progress_handler(None, 0)

    def both_ways(self, template: str, width: int) -> tuple[Rows, Rows]:
        """The rows with every tie settled upwards, and downwards."""

        def keys(direction: str) -> Callable[[re.Match[str]], str]:
            return lambda place: ", ".join(f"{n + 1} {direction}" for n in range(int(place[1] or width)))

        up, down = (self.rows(re.sub(rf"{TIE_BREAK}(?:(\d+)|all)", keys(way), template)) for way in ("ASC", "DESC"))
        return up, down

    def _allow(self, action: int, name: str | None, *_: object) -> int:
        if action == sqlite3.SQLITE_READ and name:
            self.tables.add(name.lower())
        return sqlite3.SQLITE_OK if action in _READING and name != "sqlite_stmt" else sqlite3.SQLITE_DENY

    def _count(self) -> bool:
        self.steps += _STEP
        return self.steps > self.most_steps


def main() -> None:
    order = json.load(sys.stdin)
    gold, query, rules = order["gold"], order["query"], order["rules"]
    _say("bad_reference", "the gold query reached a limit")
    try:
        reader = _Reader(_connect(order), float("inf"))
        wanted, width = reader.rows(gold["sql"]), reader.width
    except sqlite3.Error as error:
        return _say("bad_reference", f"the database or the gold query fails: {error}")
    reads_tables = bool(reader.tables)  # a gold query that only states its answer is right for this data alone
    _say(None, "the query reached a limit")
    reader.most_steps = max(order["steps"], _TIMES_THE_GOLD * reader.steps)
    try:
        got = (
            wanted
            if query["sql"] == gold["sql"]
            else reader.rows(query["sql"], None if rules == "bird" else len(wanted) + 1)
        )
    except sqlite3.Error as error:
        return _say(_status_of(str(error)), str(error))
    _say("undecided", "comparing the rows reached a limit")
    if rules == "bird":
        same = set(wanted) == set(got)
    elif rules == "spider":
        same = matches(wanted, got, "order by" in gold["sql"].lower(), exact=True)
    else:
        same = reader.width == width and matches(wanted, got, gold["ordered"], lambda: _ties(reader, gold, width))
    if not same:
        return _say("wrong_answer", _difference(wanted, got) or f"expected {width} columns, got {reader.width}")
    _say("passed", "")
    if rules == "default" and reads_tables and query["sql"] != gold["sql"]:
        for db in Generator(reader.db, reader.tables, gold, query).databases(_GENERATED):
            if difference := _differ_on(_Reader(db, _STEPS_WHEN_GENERATED), gold, query, width):
                return _say("wrong_answer", f"it matches by accident; on a generated database: {difference}")
    return None


def _connect(order: dict[str, Any]) -> sqlite3.Connection:
    if order["path"]:
        db = sqlite3.connect(f"file:{quote(order['path'])}?immutable=1", uri=True)
    else:
        db = sqlite3.connect(":memory:")
        db.executescript(order["script"])
    return db.execute("PRAGMA temp_store = MEMORY").connection


def _ties(reader: _Reader, gold: dict[str, Any], width: int) -> list[Rows]:
    with suppress(sqlite3.Error):
        if gold["unlimited"]:
            return tie_groups(*reader.both_ways(gold["unlimited"], width))
    return []


def _differ_on(reader: _Reader, gold: dict[str, Any], query: dict[str, Any], width: int) -> str:
    """A database on which either query fails, or has no one right result, shows nothing."""
    with suppress(sqlite3.Error):
        wanted, got = reader.rows(gold["sql"]), reader.rows(query["sql"])
        if matches(wanted, got, gold["ordered"], lambda: _ties(reader, gold, width)):
            return ""
        if gold["tied"] and not matches(*reader.both_ways(gold["tied"], width), False):
            return ""
        if query["tied"] and any(
            matches(wanted, way, gold["ordered"]) for way in reader.both_ways(query["tied"], width)
        ):
            return ""
        # A column that is neither grouped nor aggregated takes its value from whichever row comes first.
        reader.db.execute("PRAGMA reverse_unordered_selects = ON")
        backwards = reader.rows(gold["sql"])
        reader.db.execute("PRAGMA reverse_unordered_selects = OFF")
        return _difference(wanted, got) if matches(wanted, backwards, False) else ""
    return ""


def _status_of(error: str) -> str:
    signs = {"interrupted": "timeout", "no such": "unknown_name", "ambiguous column": "unknown_name"}
    signs |= {"not authorized": "not_a_query", "one statement": "not_a_query", "too big": "memory_limit"}
    return next((status for sign, status in signs.items() if sign in error), "runtime_error")


def _difference(wanted: Rows, got: Rows) -> str:
    def shown(rows: Rows) -> str:
        return f"{str(rows[:4])[:150]}{' and more' * (len(rows) > 4)}"

    return f"expected {shown(wanted)}, got {shown(got)}" if wanted or got else ""


def _say(status: str | None, detail: str) -> None:
    print(json.dumps({"status": status, "detail": detail}), flush=True)
