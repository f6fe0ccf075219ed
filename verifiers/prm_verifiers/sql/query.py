"""Reads a query without running it."""

import logging
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

import sqlglot
from sqlglot import exp
from sqlglot.errors import OptimizeError, SqlglotError
from sqlglot.optimizer.qualify import qualify

from prm_sandbox.runner.sql.rows import TIE_BREAK
from prm_tasks import SqlSpec
from prm_verifiers.verdict import Status

_LONGEST_QUERY = 100_000
_WRITES = (exp.Insert, exp.Update, exp.Delete, exp.Merge, exp.Into, exp.Create, exp.Drop, exp.Lock)
_SYNTAX_ERRORS = ("syntax error", "incomplete input", "unrecognized token")
_DATE_PARTS = {"year": "%Y", "month": "%m", "day": "%d", "hour": "%H", "minute": "%M"}
_UNREADABLE = (SqlglotError, RecursionError, ValueError, TypeError, AttributeError, IndexError)

logging.getLogger("sqlglot").addHandler(logging.NullHandler())  # else it warns on stderr of each odd query


class Refused(Exception):
    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(reason)
        self.status = status


@dataclass(frozen=True, eq=False)
class Query:
    text: str
    dialect: str
    tree: Any  # None for valid SQLite that sqlglot cannot read
    _descriptions: dict[bool, dict[str, Any]] = field(default_factory=dict)

    @property
    def is_translated(self) -> bool:
        return self.dialect != "sqlite"

    @cached_property
    def form(self) -> tuple[str, ...]:
        """Equal for two queries that differ in spacing, comments and letter case outside quotes."""
        if self.tree is None:
            return (self.text,)
        words = (self.text[token.start : token.end + 1] for token in sqlglot.tokenize(self.text, self.dialect))
        return tuple(word if word[-1] in "'\"$" else word.lower() for word in words if word != ";")

    def check_names(self, tables: dict[str, list[str]]) -> None:
        if not tables or self.tree is None:
            return
        tree = self.tree.copy()
        for name in tree.find_all(exp.Identifier):
            name.set("this", name.name.lower())
        known = {table.lower(): [column.lower() for column in columns] for table, columns in tables.items()}
        own = {cte.alias for cte in tree.find_all(exp.CTE)}
        used = [table for table in tree.find_all(exp.Table) if table.name and table.name not in own]
        known |= {table.name: [] for table in used if table.name.startswith("sqlite_")}
        for table in used:
            table.set("db", None)
            if table.name not in known:
                raise Refused(Status.UNKNOWN_NAME, f"no such table: {table.name}")
        if not all(known[table.name] for table in used):
            return
        if not self.is_translated:
            known = {table: [*columns, "rowid"] for table, columns in known.items()}
            for column in _quoted_texts(tree, {name for columns in known.values() for name in columns}):
                column.replace(exp.Literal.string(column.name))
        # `qualify` does not look into every clause.
        named = {name.name for node in tree.find_all(exp.Alias, exp.TableAlias) for name in _names_given_by(node)}
        named |= {column for table in used for column in known[table.name]}
        for column in tree.find_all(exp.Column) if all(table.name for table in tree.find_all(exp.Table)) else ():
            if not column.is_star and column.name not in named:
                raise Refused(Status.UNKNOWN_NAME, f"no such column: {column.name}")
        try:
            schema: dict[str, object] = {
                table: dict.fromkeys(columns, "text") for table, columns in known.items() if columns
            }
            qualify(tree, dialect=self.dialect, schema=schema)
        except OptimizeError as error:
            raise Refused(Status.UNKNOWN_NAME, str(error)) from None
        except _UNREADABLE:
            return

    def description(self, keep_distinct: bool) -> dict[str, Any]:
        """All that the program in the sandbox needs, since sqlglot is not there."""
        if keep_distinct not in self._descriptions:
            bare = {"sql": self.text, "ordered": False, "tied": None, "unlimited": None, "constants": [], "joins": []}
            with suppress(*_UNREADABLE):
                if self.tree is not None:
                    bare["ordered"] = bool(self.tree.args.get("order"))
                    bare |= self._describe(keep_distinct)
            self._descriptions[keep_distinct] = bare
        return self._descriptions[keep_distinct]

    def _describe(self, keep_distinct: bool) -> dict[str, Any]:
        tree, sql = self.tree, self.text
        if not keep_distinct and tree.find(exp.Distinct):
            words = [self.text[token.start : token.end + 1] for token in sqlglot.tokenize(self.text, self.dialect)]
            following = (word.lower() for word in [*words[1:], ""])
            sql = " ".join(
                w for w, after in zip(words, following, strict=True) if w.lower() != "distinct" or after == "from"
            )
            tree = sqlglot.parse_one(sql, self.dialect)
        tree = tree.transform(_in_sqlite_terms) if self.is_translated else tree
        sorts = any(tree.find_all(exp.Order, exp.Limit))
        return {
            "sql": tree.sql("sqlite") if self.is_translated else sql,
            **(_with_tie_breaks(tree) if sorts else {"tied": None, "unlimited": None}),
            "constants": _constants(tree),
            "joins": _joins(tree),
        }


@lru_cache(256)
def read_query(text: str, dialect: str) -> Query:
    if len(text) > _LONGEST_QUERY:
        raise Refused(Status.UNDECIDED, f"the query has more than {_LONGEST_QUERY:,} characters")
    if dialect == "sqlite":
        _check_sqlite_syntax(text)
    try:
        sqlglot.Dialect.get_or_raise(dialect)
    except ValueError:
        raise Refused(Status.BAD_REFERENCE, f"{dialect!r} is not a dialect that sqlglot knows") from None
    try:
        statements = [tree for tree in sqlglot.parse(text, dialect) if tree and not isinstance(tree, exp.Semicolon)]
    except _UNREADABLE as error:
        if dialect == "sqlite" and text.lower().startswith(("select", "with")):
            return Query(text, dialect, None)
        raise Refused(Status.SYNTAX_ERROR, str(error).splitlines()[0][:300]) from None
    if len(statements) != 1:
        raise Refused(Status.NOT_A_QUERY, f"the block holds {len(statements)} statements, not one")
    [tree] = statements
    if not isinstance(tree, exp.Query | exp.Values) or tree.find(*_WRITES):
        raise Refused(Status.NOT_A_QUERY, "the statement is not a read-only query")
    if not all(select.expressions for select in tree.find_all(exp.Select)):
        raise Refused(Status.SYNTAX_ERROR, "a SELECT selects nothing")
    return Query(text, dialect, tree)


def normal_form(spec: SqlSpec, answer: str) -> str:
    with suppress(Refused):
        return " ".join(read_query(answer, spec.dialect).form)
    return " ".join(answer.split())


def _check_sqlite_syntax(text: str) -> None:
    """sqlglot forgives much that SQLite does not. With every action denied, SQLite only parses."""
    with closing(sqlite3.connect(":memory:")) as db:
        db.set_authorizer(lambda *_: sqlite3.SQLITE_DENY)
        try:
            db.execute(f"EXPLAIN {text}")
        except (sqlite3.Error, ValueError) as error:
            if any(sign in str(error) for sign in _SYNTAX_ERRORS) or "null character" in str(error):
                raise Refused(Status.SYNTAX_ERROR, str(error)[:300]) from None


def _names_given_by(alias: Any) -> list[Any]:
    return [alias.args["alias"]] if isinstance(alias, exp.Alias) else [*alias.columns, *filter(None, [alias.this])]


def _in_sqlite_terms(node: Any) -> Any:
    """sqlglot leaves these as they are, and SQLite has none of them."""
    part = node.name.lower() if isinstance(node, exp.Extract) else node.key
    if isinstance(node, exp.Extract | exp.Year | exp.Month | exp.Day) and part in _DATE_PARTS:
        date = node.expression if isinstance(node, exp.Extract) else node.this
        return exp.cast(
            exp.Anonymous(this="strftime", expressions=[exp.Literal.string(_DATE_PARTS[part]), date]), "int"
        )
    return node


def _quoted_texts(tree: Any, columns: set[str]) -> list[Any]:
    """SQLite reads "France" as a text when no column has that name."""
    aliases = {alias.alias.lower() for alias in tree.find_all(exp.Alias)}
    quoted = (column for column in tree.find_all(exp.Column) if not column.table and column.this.args.get("quoted"))
    return [
        c
        for c in quoted
        if c.name.lower() not in columns | aliases
        and c.arg_key != "this"
        and c.find_ancestor(exp.Predicate, exp.Case, exp.Coalesce)
    ]


def _with_tie_breaks(tree: Any) -> dict[str, str]:
    """The query with a place, after each order that matters, for keys that settle its ties; also unlimited."""
    tree = tree.copy()
    for query in tree.find_all(exp.Select, exp.SetOperation):
        if query is tree or query.args.get("limit"):
            width = "all" if query is tree else "1" if query.is_star else str(len(query.selects))
            earlier = query.args["order"].expressions if query.args.get("order") else []
            query.set("order", exp.Order(expressions=[*earlier, exp.var(f"{TIE_BREAK}{width}")]))
    tied = tree.sql("sqlite")
    tree.set("limit", None)
    tree.set("offset", None)
    return {"tied": tied, "unlimited": tree.sql("sqlite", copy=False)}


def _table_of(column: Any) -> str:
    """By its real name; empty where the query does not say."""
    select = column.parent_select
    while select and column.table:
        for table in select.find_all(exp.Table):
            if table.parent_select is select and table.alias_or_name.lower() == column.table.lower():
                return str(table.name.lower())
        select = select.parent_select
    return ""


def _constants(tree: Any) -> list[list[Any]]:
    """Each constant that a column is tested against: table, column, value, and whether it is a pattern."""
    found = []
    for test in tree.find_all(exp.Predicate):
        leaves = list(test.dfs(prune=lambda node: isinstance(node, exp.Query)))
        columns = [node for node in leaves if isinstance(node, exp.Column)]
        texts = [c for c in columns[1:] if not c.table and c.this.args.get("quoted")]
        values: list[Any] = [column.name for column in texts]
        for node in leaves:
            if isinstance(node, exp.Null):
                values.append(None)
            elif isinstance(node, exp.Literal) and not node.find_ancestor(exp.AggFunc):
                with suppress(ValueError):
                    sign = -1 if isinstance(node.parent, exp.Neg) else 1
                    values.append(node.name if node.is_string else sign * (int if node.is_int else float)(node.name))
        if columns:
            is_pattern = isinstance(test, exp.Like | exp.ILike)
            found += [[_table_of(columns[0]), columns[0].name.lower(), value, is_pattern] for value in values]
    return found


def _joins(tree: Any) -> list[list[str]]:
    """Pairs of columns that the query matches with each other, each as a table and a name."""
    pairs = [(test.this, test.expression) for test in tree.find_all(exp.EQ)]
    pairs += [
        (test.this, query.selects[0].unalias()) for test in tree.find_all(exp.In) if (query := test.args.get("query"))
    ]
    matched = (pair for pair in pairs if all(isinstance(side, exp.Column) for side in pair))
    return [[part for side in pair for part in (_table_of(side), side.name.lower())] for pair in matched]
