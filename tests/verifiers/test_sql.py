import json
import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_sandbox.runner.sql.rows import matches
from prm_tasks import parse_task
from prm_verifiers import Verifier
from support import WALLS, fenced, read_jsonl, shared_file, working

SCHEMA = """
CREATE TABLE bed (id INTEGER PRIMARY KEY, side TEXT NOT NULL UNIQUE);
CREATE TABLE plant (id INTEGER PRIMARY KEY, name TEXT, bed INTEGER NOT NULL REFERENCES bed, height REAL);
INSERT INTO bed VALUES (1, 'north'), (2, 'south');
INSERT INTO plant VALUES (1, 'fern', 1, 1), (2, 'sage', 2, 2), (3, 'mint', 2, 3), (4, 'iris', 1, 3),
    (5, 'ivy', 1, NULL);
"""
NAMES = "SELECT name FROM plant"


def status(verifier, gold, query, **more):
    verdict = verifier.verify(parse_task({"schema": SCHEMA, "query": gold, **more}), fenced(query, "sql"))
    return verdict.status + ("_by_accident" if "accident" in verdict.detail else "")


@pytest.mark.parametrize(
    ("gold", "query", "expected"),
    [
        (f"{NAMES} ORDER BY height", f"{NAMES} ORDER BY height, name", "passed"),
        (f"{NAMES} ORDER BY height DESC LIMIT 1", f"{NAMES} ORDER BY height DESC, name LIMIT 1", "passed"),
        (f"{NAMES} ORDER BY height DESC LIMIT 1", f"{NAMES} ORDER BY height LIMIT 1", "wrong_answer"),
        (f"SELECT * FROM ({NAMES} ORDER BY name)", NAMES, "passed"),
        (NAMES, f"{NAMES} JOIN bed ON bed.id = plant.bed", "passed"),
        ("SELECT side FROM bed", "SELECT DISTINCT side FROM bed", "passed"),
        ("SELECT avg(height) FROM plant", "SELECT sum(height / 3) * 3 / count(height) FROM plant", "passed"),
        (f"{NAMES} WHERE name = 'fern'", f'{NAMES} WHERE upper(name) = "FERN"', "passed"),
        ("SELECT height FROM plant", "SELECT coalesce(height, 0) FROM plant", "wrong_answer"),
        ("SELECT 123456789", "SELECT 123456790.0", "wrong_answer"),
        ("SELECT id, bed FROM plant WHERE id < 0", f"{NAMES} WHERE id < 0", "wrong_answer"),
        (f"{NAMES} WHERE height > 2.5", f"{NAMES} WHERE height >= 2.5", "wrong_answer_by_accident"),
        ("SELECT count(*) FROM plant", "SELECT 5", "wrong_answer_by_accident"),
        (f"{NAMES} WHERE name LIKE 'z%'", f"{NAMES} WHERE name LIKE '%z'", "wrong_answer_by_accident"),
        (
            "SELECT side FROM bed",
            "SELECT side FROM bed WHERE id IN (SELECT bed FROM plant)",
            "wrong_answer_by_accident",
        ),
        (NAMES, "SELECT name, FROM plant", "syntax_error"),
        (NAMES, "SELECT name FROM shrub", "unknown_name"),
        (NAMES, "WITH x AS (SELECT 1) DELETE FROM plant", "not_a_query"),
        (NAMES, "ATTACH 'other' AS other", "not_a_query"),
        (NAMES, "PRAGMA table_info(plant)", "not_a_query"),
        (NAMES, "SELECT absent(name) FROM plant", "unknown_name"),
        ("SELECT 1", "SELECT length(hex(randomblob(400000000)))", "memory_limit"),
        ("SELECT absent FROM plant", NAMES, "bad_reference"),
        ("SELEC", NAMES, "bad_reference"),
        ("", f'{NAMES} AS P WHERE p.Name = "fern" ORDER BY rowid', "passed"),
        ("", "WITH t(n) AS (SELECT name FROM plant) SELECT n FROM t", "passed"),
        ("", 'SELECT "title" FROM plant', "unknown_name"),
        ("", 'SELECT CASE WHEN id THEN "a" ELSE "b" END FROM bed', "passed"),
        ("", "SELECT name FROM sqlite_master", "passed"),
        ("", "SELECT bed FROM plant GROUP BY bed HAVING max(age) > 1", "unknown_name"),
        (NAMES, "SELECT MATCH_AGAINST(name, 'x') FROM plant ORDER BY 1", "unknown_name"),
        ("", "SELECT side FROM plant", "unknown_name"),
        ("", "SELECT 1; SELECT 2", "not_a_query"),
    ],
)
def test_status(verifier, gold, query, expected):
    assert status(verifier, gold, query) == expected


@pytest.mark.parametrize("response", [f"```sql {NAMES}```", f"```sql {NAMES}\r\n```\r\n", f"```\n{NAMES};```. Done."])
def test_fences_as_models_write_them(verifier, response):
    assert verifier.verify(parse_task({"schema": SCHEMA, "query": NAMES}), response).passed


def test_generated_databases_keep_flags_and_dates(verifier):
    schema = (
        "CREATE TABLE t (on_ VARYING CHARACTER(1), day TEXT); INSERT INTO t VALUES (1, '2021-02-03'), (0, '2020-02-03')"
    )
    for gold, test in ("on_ = 1", "on_ <> 0"), ("strftime('%Y', day) = '2021'", "day LIKE '2021-%'"):
        assert (
            status(verifier, f"SELECT * FROM t WHERE {gold}", f"SELECT * FROM t WHERE {test}", schema=schema)
            == "passed"
        )


def test_another_dialect_is_translated(verifier):
    gold = f"{NAMES} WHERE name ILIKE 'F%'"
    assert status(verifier, gold, f"{NAMES} WHERE lower(name::text) LIKE 'f%'", dialect="postgres") == "passed"
    assert status(verifier, gold, "SELECT title FROM plant", dialect="postgres") == "unknown_name"
    assert status(verifier, gold, "SELECT only_there(name) FROM plant", dialect="postgres") == "undecided"
    assert status(verifier, gold, NAMES, dialect="klingon") == "bad_reference"


@pytest.mark.parametrize(
    ("gold", "query", "passes"),
    [
        ("SELECT bed FROM plant", "SELECT DISTINCT bed FROM plant", {"spider", "bird"}),
        ("SELECT id, name FROM plant", "SELECT name, id FROM plant", {"default", "spider"}),
        (f"{NAMES} ORDER BY name", NAMES, {"bird"}),
        (f"SELECT * FROM ({NAMES} ORDER BY name)", NAMES, {"default", "bird"}),
        ("SELECT 0.3", "SELECT 0.1 + 0.2", {"default"}),
        (f"{NAMES} WHERE id > 9", f"{NAMES} WHERE id < 0", {"spider", "bird"}),
    ],
)
def test_the_benchmarks_own_rules(gold, query, passes):
    for rules in "default", "spider", "bird":
        with Verifier(working(WALLS["local"]), sql_rules=rules) as verifier:
            assert (status(verifier, gold, query) == "passed") == (rules in passes), rules


def test_a_large_database_is_read_where_it_lies_and_code_cannot_see_it(wall, tmp_path):
    (tmp_path / "big").mkdir()
    tmp_path.chmod(0o755)
    with closing(sqlite3.connect(path := tmp_path / "big/big.sqlite")) as db:
        db.executescript(f"{SCHEMA} CREATE TABLE padding AS SELECT zeroblob(40000000) AS bytes")
    task = parse_task({"db_id": "big", "question": "Which?", "query": NAMES})
    with Verifier(wall, databases=tmp_path) as verifier:
        assert verifier.verify(task, fenced(f"{NAMES} ORDER BY 1", "sql")).passed
        assert "CREATE TABLE plant" in verifier.request(task) and "fern" not in verifier.request(task)
        peek = verifier.verify(parse_task({"test_list": ["assert f()"]}), f"f = lambda: open({str(path)!r}).name")
        assert peek.status == "runtime_error"
        assert "not the name" in verifier.fault(parse_task({"db_id": "../big", "query": NAMES}))
    assert [file.name for file in path.parent.iterdir()] == ["big.sqlite"]


_ROWS = st.integers(1, 3).flatmap(
    lambda width: st.lists(st.tuples(*[st.sampled_from([None, 0, 1, 2.5, "1", "a"])] * width), min_size=1, max_size=6)
)


@given(_ROWS, st.data())
def test_only_order_is_free(rows, data):
    order = data.draw(st.permutations(range(len(rows[0]))))
    moved = [tuple(row[n] for n in order) for row in rows]
    assert matches(rows, moved, ordered=True)
    assert matches(rows, data.draw(st.permutations(moved)), ordered=False)
    assert not matches(rows, [("other", *moved[0][1:]), *moved[1:]], ordered=False)


def test_shared_cases(verifier):
    rows = read_jsonl(shared_file("cases/sql.jsonl"))
    assert [verifier.verify(parse_task(row), row["response"]).passed for row in rows] == [r["expected"] for r in rows]


def test_spiders_gold_queries_match_themselves():
    rows = {json.dumps([r["db_id"], r["query"]]): r for r in read_jsonl(shared_file("data/sql/spider_dev.jsonl"))}
    # count(1) makes many of them another text, which is really run and compared.
    checks = ((parse_task(row), fenced(row["query"].replace("(*)", "(1)"), "sql"), None) for row in rows.values())
    with Verifier(working(WALLS["local"]), databases=shared_file("data/sql/database")) as verifier:
        assert {verdict.status for verdict in verifier.verify_all(checks)} == {"passed"}
