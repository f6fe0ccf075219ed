"""The SQL verifier: a fenced block, then one read-only query over known names, then the same rows as the gold's."""

import json
from dataclasses import replace
from functools import partial

from prm_sandbox import Ending, Job
from prm_sandbox.jobs import MOST
from prm_tasks import SqlSpec
from prm_verifiers.fences import after_thinking, document_blocks
from prm_verifiers.kinds import Context, Prepared, verdict_of
from prm_verifiers.sql.database import BadDatabase, Database, database_for
from prm_verifiers.sql.query import Query, Refused, normal_form, read_query
from prm_verifiers.verdict import Check, Execution, Status, Verdict

__all__ = ["fault", "normal_form", "prepare", "request"]

_LANGUAGES = ("sql", "sqlite", "sqlite3", "mysql", "postgres", "postgresql", "pgsql", "psql", "tsql", "duckdb")
_GOLD_SECONDS = 30  # as BIRD allows any query
_STEPS_PER_SECOND = 50_000_000  # SQLite's own count of its work, which load cannot change
_PROGRAM = "from prm_sandbox.runner.sql.comparison import main\nmain()"


def prepare(spec: SqlSpec, response: str, context: Context) -> Prepared:
    try:
        database = database_for(spec, context.databases)
        gold = read_query(spec.gold, spec.dialect) if spec.gold else None
    except (BadDatabase, Refused) as error:
        return Verdict(
            Status.BAD_REFERENCE, detail=f"the gold query: {error}" if isinstance(error, Refused) else str(error)
        )
    if (text := _find_query(response)) is None:
        return Verdict(Status.NO_ANSWER, detail="the response holds no fenced SQL block")
    try:
        query = read_query(text, spec.dialect)
        # Where a query is run in its own dialect, the database is the better judge of its names.
        if database and not (gold and spec.dialect == "sqlite"):
            query.check_names(database.tables)
    except Refused as error:
        return Verdict(error.status, text, str(error))
    if gold is None:
        return Verdict(Status.PASSED, text, "there is no gold query, so only syntax and names were checked")
    if database is None:
        return Verdict(Status.BAD_REFERENCE, text, "a gold query needs `db_id` or `schema` to run on")
    return partial(_run, gold, query, database, context)


def fault(spec: SqlSpec, context: Context) -> str | None:
    verdict = verdict_of(prepare(spec, f"```sql\n{spec.gold or 'SELECT 1'}\n```", context))
    return None if verdict.passed else verdict.detail


def request(spec: SqlSpec, problem: str, context: Context) -> str:
    database = database_for(spec, context.databases)
    tables = f"The database has these tables:\n\n```sql\n{database.definition}\n```\n\n" if database else ""
    hint = f"\nHint: {spec.evidence}" if spec.evidence else ""
    return f"{tables}Write one {spec.dialect} query for this:\n{problem.strip()}{hint}"


def _find_query(response: str) -> str | None:
    """The last block that asks something: a later one may only show tables or results."""
    blocks = document_blocks(after_thinking(response) or "", _LANGUAGES)
    tagged = [block.text for block in blocks if block.language in _LANGUAGES]
    plain = [block.text for block in blocks if not block.language]
    asking = (text for group in (tagged, plain) for text in reversed(group) if "select" in text.lower())
    return next(asking, (tagged or plain or [""])[-1]).strip() or None


def _run(gold: Query, query: Query, database: Database, context: Context) -> Verdict:
    limits, rules = context.limits, context.sql_rules
    seconds = max(limits.cpu_seconds, _GOLD_SECONDS if rules == "bird" else 0)
    sandbox = context.sandbox(database.folder)
    order = {
        "gold": gold.description(keep_distinct=rules != "spider"),
        "query": (gold if query.form == gold.form else query).description(keep_distinct=rules != "spider"),
        "rules": rules,
        "steps": seconds * _STEPS_PER_SECOND,
        "path": f"{sandbox.folder}/{database.path}" if sandbox.folder else database.path,
        "script": database.script,
    }
    backstop = replace(limits, cpu_seconds=min(_GOLD_SECONDS + 5 * seconds, MOST["cpu_seconds"]))
    job = Job(_PROGRAM, json.dumps(order), backstop, database.files)
    result = sandbox.run(job)
    # Each line is what holds if the run gets no further.
    said = json.loads(result.stdout.rstrip().rpartition("\n")[2] or '{"status": "sandbox_error", "detail": ""}')
    status, detail = Status(said["status"] or _stopped(result.ending)), said["detail"]
    if status is Status.SANDBOX_ERROR:
        detail = result.stderr.strip().rpartition("\n")[2]
    if query.is_translated and status in (Status.RUNTIME_ERROR, Status.SYNTAX_ERROR, Status.UNKNOWN_NAME):
        status, detail = Status.UNDECIDED, f"SQLite cannot run the query's translation: {detail}"
    error = detail if status in (Status.RUNTIME_ERROR, Status.UNKNOWN_NAME) else ""
    return Verdict(
        status, query.text, detail, Execution((Check(status),), result.cpu_seconds, result.peak_memory_mb, "", error)
    )


def _stopped(ending: Ending) -> str:
    return Status.RUNTIME_ERROR if ending is Ending.EXITED else ending
