"""Makes other databases with the same tables, on which an accidental match comes apart.

They keep the schema's constraints, and what the real data plainly shows: links that are not declared, names that do
not repeat, and the form of dates. A schema that never says NOT NULL is taken to have left that unsaid, so there the
data also decides which columns hold NULL or further values. A query that relies on such things is not failed for it.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from random import Random
from typing import Any

_SAMPLE = 40
_ROWS_THAT_SHOW_UNIQUENESS = 6
_DISTINCT_LIKE_A_NAME = 0.8
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SIZES = (3, 6, 10, 18)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _is_flag(values: list[Any]) -> bool:
    return bool(values) and set(map(str, values)) <= {"0", "1"}


class _Column:
    def __init__(self, table: str, name: str, kind: str, values: list[Any]) -> None:
        self.table, self.name = table, name
        self.seen = list(dict.fromkeys(value for value in values if value is not None))
        self.is_numeric = bool(re.search("int|real|floa|doub|num|dec|bool", kind.lower()))
        self.may_be_null = None in values
        self.is_key = self.is_required = self.is_open = False
        is_text = any(isinstance(value, str) for value in self.seen)
        self.is_dated = is_text and all(_DATE.match(str(value)) for value in self.seen)
        # People take a name to stand for one thing, even where two happen to share it.
        is_varied = len(values) >= _ROWS_THAT_SHOW_UNIQUENESS and len(self.seen) >= _DISTINCT_LIKE_A_NAME * len(values)
        self.is_unique = is_text and is_varied and not self.is_dated
        self.has_repeats = len(self.seen) < len(values) - values.count(None)
        self.constants: list[Any] = []
        self.parent: _Column | None = None
        self.made: list[Any] = []

    def add_constant(self, value: Any, is_pattern: bool, is_gold: bool) -> None:
        if value is None:
            self.may_be_null |= is_gold
        elif self.seen and not self.is_unique and _is_flag([*self.seen, value]):  # a flag has no other values
            self.constants += [0, 1]
        elif not isinstance(value, str):
            self.constants += [value, value, value - 1, value + 1]
        elif self.is_dated:
            start = value.partition("%")[0]
            self.constants += filter(_DATE.match, [start + str(date)[len(start) :] for date in self.seen[:3]])
        elif is_pattern:
            self.constants += [value.replace("%", filler).replace("_", "x") for filler in ("", "x")]
        # Another spelling of a known value, as under LOWER(), is not a value that the data could hold.
        elif is_gold or value.lower() not in {str(known).lower() for known in (*self.seen, *self.constants)}:
            self.constants += [value, value]

    def link_to(self, parent: "_Column") -> None:
        ancestor: _Column | None = parent
        while ancestor is not None and ancestor is not self:
            ancestor = ancestor.parent
        if ancestor is None and self.parent is None:
            self.parent = parent

    def make(self, count: int, chance: Random) -> list[Any]:
        if self.parent:
            pool = [value for value in self.parent.made if value is not None]
            pool = chance.sample(pool, (2 * len(pool) + 2) // 3) + [value for value in self.constants if value in pool]
        else:
            pool = chance.sample(self.seen, min(len(self.seen), count if self.is_unique else count // 2 + 1))
            pool += [f"{int(date[:4]) - 1:04}{date[4:]}" for date in pool[:2]] if self.is_dated else []
            pool += self.constants * max(1, len(pool) // max(len(self.constants), 1))
            numeric = self.is_numeric or any(isinstance(value, int | float) for value in self.seen[:1])
            spare = range(101, 101 + count) if self.is_unique else range(1, 5) if not self.seen else ()
            pool += [n if numeric else f"{self.name} {n}" for n in spare][: count - len(set(pool))]
            pool += (
                [f"other {self.name}"] if self.is_open and not (numeric or self.is_dated or _is_flag(self.seen)) else []
            )
        if self.is_unique:
            chance.shuffle(pool)
            return chance.sample(values := list(dict.fromkeys(pool))[:count], len(values))
        return [
            None if not pool or (self.may_be_null and chance.random() < 0.2) else chance.choice(pool)
            for _ in range(count)
        ]


class Generator:
    def __init__(self, real: sqlite3.Connection, used: set[str], gold: dict[str, Any], query: dict[str, Any]) -> None:
        listed = real.execute("SELECT type, name, sql FROM sqlite_master WHERE type IN ('table', 'view', 'index')")
        self._tables: dict[str, list[_Column]] = {}
        self._definitions = []
        for kind, name, sql in listed.fetchall():
            if sql and (kind != "table" or name.lower() in used):
                self._definitions.append(sql)
                if kind == "table":
                    self._tables[name] = self._columns(real, name)
        for table in self._tables:
            for _, _, parent, name, key, *_ in real.execute(f"PRAGMA foreign_key_list({_quoted(table)})").fetchall():
                for target in self._find(parent, key)[:1]:
                    self._find(table, name)[0].link_to(target)
        for source in gold, query:
            for table, name, other_table, other_name in source["joins"]:
                for pair in product(self._find(table, name), self._find(other_table, other_name)):
                    _link_if_plain(*pair, None if source is gold else real)
        everything = [column for columns in self._tables.values() for column in columns]
        if any(re.search(r"(?i)\bnot\s+null", definition) for definition in self._definitions):
            for column in everything:
                column.may_be_null, column.is_open = not column.is_required, True
        for key in everything:
            for column in everything if key.is_key else ():
                if column.name.lower() == key.name.lower() != "id" and not column.is_key:
                    _link_if_plain(column, key, real)
        for source in gold, query:
            for table, name, value, is_pattern in source["constants"]:
                for start in self._find(table, name):
                    for column in _lineage(start):
                        column.add_constant(value, is_pattern, source is gold)
        self._order = sorted(everything, key=lambda column: len(list(_lineage(column))))

    def databases(self, count: int) -> Iterator[sqlite3.Connection]:
        """One connection, filled anew each time."""
        db = sqlite3.connect(":memory:", isolation_level=None)
        for definition in self._definitions:
            with suppress(sqlite3.Error):  # an index on a table that is not used
                db.execute(definition)
        for seed in range(count):
            chance = Random(seed)
            sizes = {table: chance.choice(_SIZES) for table in self._tables}
            for column in self._order:
                column.made = column.make(sizes[column.table], chance)
            db.execute("BEGIN")
            self._fill(db)
            yield db
            db.execute("ROLLBACK")

    def _fill(self, db: sqlite3.Connection) -> None:
        for table, columns in self._tables.items():
            names, marks = ", ".join(_quoted(column.name) for column in columns), ", ".join("?" * len(columns))
            for row in zip(*(column.made for column in columns), strict=False):
                with suppress(sqlite3.IntegrityError, OverflowError):
                    db.execute(f"INSERT OR IGNORE INTO {_quoted(table)} ({names}) VALUES ({marks})", row)
        # A row that broke a constraint was left out, and so must those that point to it.
        for column in self._order * 2:
            if parent := column.parent:
                own = f"{_quoted(column.table)}.{_quoted(column.name)}"
                keys = f"SELECT {_quoted(parent.name)} FROM {_quoted(parent.table)}"
                db.execute(f"DELETE FROM {_quoted(column.table)} WHERE {own} NOT IN ({keys})")

    def _find(self, table: str, name: str | None) -> list[_Column]:
        """In any table if none is named; the key if no column is."""
        tables = (columns for known, columns in self._tables.items() if table.lower() in ("", known.lower()))
        return [c for columns in tables for c in columns if (c.name.lower() == name.lower() if name else c.is_key)]

    @staticmethod
    def _columns(real: sqlite3.Connection, table: str) -> list[_Column]:
        described = real.execute(f"PRAGMA table_info({_quoted(table)})").fetchall()
        names = ", ".join(_quoted(row[1]) for row in described)
        rows = real.execute(f"SELECT {names} FROM {_quoted(table)} LIMIT {_SAMPLE}").fetchall()
        keys = [[row[1] for row in described if row[5]]]
        for _, index, is_unique, *_ in real.execute(f"PRAGMA index_list({_quoted(table)})").fetchall():
            keys += [[row[2] for row in real.execute(f"PRAGMA index_info({_quoted(index)})")]] if is_unique else []
        columns = [
            _Column(table, row[1], row[2], [values[place] for values in rows]) for place, row in enumerate(described)
        ]
        for column, row in zip(columns, described, strict=True):
            column.is_required = bool(row[3] or row[5])
            column.is_key = [column.name] == keys[0]
            column.is_unique |= [column.name] in keys
        return columns


def _lineage(column: _Column | None) -> Iterator[_Column]:
    while column:
        yield column
        column = column.parent


def _link_if_plain(left: _Column, right: _Column, real: sqlite3.Connection | None) -> None:
    """Many schemas declare no foreign keys. A column that is matched with a key is taken to point to it.

    Unless the gold query matches them, the real data must bear that out.
    """
    child, parent = sorted((left, right), key=lambda c: (c.is_key, not c.has_repeats, len(c.seen)))
    if child.parent or (left.table == right.table and left.is_key == right.is_key):
        return
    own, keys = (f"SELECT {_quoted(c.name)} AS v FROM {_quoted(c.table)} WHERE v NOTNULL" for c in (child, parent))
    if not (real and real.execute(f"SELECT 1 FROM ({own} LIMIT {_SAMPLE}) WHERE v NOT IN ({keys})").fetchone()):
        child.link_to(parent)
        parent.is_unique |= not parent.has_repeats
