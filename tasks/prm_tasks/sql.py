"""The database and the gold query of a SQL task."""

import re
from dataclasses import dataclass

from prm_tasks.fields import Fields

SQL_RULES = ("default", "spider", "bird")  # ways to compare a query's rows with the gold's

_GOLD_FIELDS = ("query", "sql", "gold_sql")
_GOLD_IF_A_QUERY = ("gold", "gold_query", "answer", "ground_truth", "reference", "solution", "target")
_QUERY = re.compile(r"\s*\(*\s*(?:select|with)\b", re.IGNORECASE)
_TABLE = re.compile(r"\bcreate\s+(?:\w+\s+)?table\b", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class SqlSpec:
    gold: str = ""  # without one, only syntax and names are checked
    db_id: str = ""
    schema: str = ""  # a script that creates and fills the tables, in place of `db_id`
    dialect: str = "sqlite"
    evidence: str = ""  # BIRD's hint


def is_sql(fields: Fields) -> bool:
    return _has_database(fields) and bool(_queries(fields, *_GOLD_FIELDS, *_GOLD_IF_A_QUERY))


def looks_like_sql(fields: Fields) -> bool:
    return _has_database(fields) or bool(_queries(fields, *_GOLD_FIELDS))


def _has_database(fields: Fields) -> bool:
    return fields.is_filled("db_id") or (
        isinstance(schema := fields.get("schema"), str) and bool(_TABLE.search(schema))
    )


def _queries(fields: Fields, *names: str) -> list[str]:
    """Those of the fields that hold one."""
    return [name for name in names if isinstance(text := fields.get(name), str) and _QUERY.match(text)]


def read_sql(fields: Fields) -> SqlSpec:
    # Spider's `sql` is a parse tree, beside the text in `query`.
    names = [name for name in _GOLD_FIELDS if not isinstance(fields.get(name), dict)]
    gold = fields.text(*_queries(fields, *_GOLD_FIELDS, *_GOLD_IF_A_QUERY), *names)
    _, db_id = fields.take("db_id")
    dialect = fields.text("dialect").strip().lower().replace("postgresql", "postgres") or "sqlite"
    return SqlSpec(gold.strip(), str(db_id or "").strip(), fields.text("schema"), dialect, fields.text("evidence"))
