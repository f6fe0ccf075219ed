"""A task's database: what its tables are, and how it reaches the sandbox."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from prm_tasks import SqlSpec

_LARGEST_SENT = 4 << 20  # a larger file is read where it lies
_CREATES = re.compile(r"(?is)(?:\s++|--[^\n]*+|/\*.*?\*/)*+(?:create|alter)\b")
_SENT_AS = "database.sqlite"
_DEFINITIONS = (
    "SELECT name, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT LIKE 'sqlite\\_%' ESCAPE '\\'"
)


class BadDatabase(Exception):
    """The task's database cannot be found or read."""


@dataclass(frozen=True, slots=True)
class Database:
    tables: dict[str, list[str]]  # no columns where they are not known
    definition: str  # for a prompt, without the data
    script: str = ""
    path: str = ""
    files: dict[str, bytes] = field(default_factory=dict)
    folder: str | None = None  # the host folder that `path` is in, if the file is not sent


def database_for(spec: SqlSpec, databases: str | None) -> Database | None:
    if spec.schema and not (spec.db_id and databases):
        return _from_script(spec.schema, spec.dialect)
    if not spec.db_id:
        return None
    if databases is None:
        raise BadDatabase(f"database {spec.db_id!r} is not at hand: name its folder with --databases")
    return _from_file(databases, spec.db_id)


@lru_cache(64)
def _from_file(databases: str, db_id: str) -> Database:
    if "/" in db_id or db_id.startswith(".") or not db_id.isprintable():
        raise BadDatabase(f"{db_id[:80]!r} is not the name of a database")
    path = Path(databases, db_id, f"{db_id}.sqlite")
    try:
        size = path.stat().st_size
        # Immutable, so that not even a lock or a journal is made beside it.
        with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
            definitions = dict(db.execute(_DEFINITIONS))
            columns = "SELECT name FROM pragma_table_xinfo(?)"
            tables = {table: [name for [name] in db.execute(columns, [table])] for table in definitions}
        definition = ";\n".join(definitions.values()) + ";"
        if size > _LARGEST_SENT:
            real = path.resolve()
            return Database(tables, definition, path=f"{real.parent.name}/{real.name}", folder=str(real.parents[1]))
        return Database(tables, definition, path=_SENT_AS, files={_SENT_AS: path.read_bytes()})
    except (OSError, sqlite3.Error) as error:
        raise BadDatabase(f"cannot read {path}: {getattr(error, 'strerror', error)}") from None


@lru_cache(64)
def _from_script(script: str, dialect: str) -> Database:
    """The script is only read here. It is run in the sandbox."""
    if dialect == "sqlite":
        return _described(list(filter(_CREATES.match, _statements(script))), dialect, script)
    try:
        trees = [tree for tree in sqlglot.parse(script, dialect) if tree]
        shown = [tree.sql(dialect) for tree in trees if isinstance(tree, exp.Create | exp.Alter)]
        return _described(shown, dialect, ";\n".join(tree.sql("sqlite") for tree in trees))
    except (SqlglotError, ValueError, RecursionError) as error:
        raise BadDatabase(f"the schema cannot be read: {str(error).splitlines()[0]}") from None


def _statements(script: str) -> Iterator[str]:
    statement = ""
    for piece in script.split(";"):
        statement += f"{piece};"
        if "\0" in statement or sqlite3.complete_statement(statement):
            yield statement.removesuffix(";").strip()
            statement = ""


def _described(definitions: list[str], dialect: str, script: str) -> Database:
    """If a definition cannot be followed, no name is taken to be unknown."""
    tables: dict[str, list[str]] = {}
    for definition in definitions:
        try:
            tree = sqlglot.parse_one(definition, dialect)
        except (SqlglotError, RecursionError):
            tree = None
        if not isinstance(tree, exp.Create):
            tables.clear()
            break
        if tree.kind in ("TABLE", "VIEW") and (table := tree.find(exp.Table)):
            parts = tree.this.expressions if isinstance(tree.this, exp.Schema) else []
            tables[table.name] = [part.name for part in parts if isinstance(part, exp.ColumnDef | exp.Identifier)]
    return Database(tables, ";\n".join(definitions) + ";", script)
