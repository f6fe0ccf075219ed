import json

import pyarrow
import pyarrow.parquet
import pytest

from prm_tasks import TaskLimits, parse_task, read_tasks

CASES = {"inputs": ["1"], "outputs": ["2"]}


@pytest.mark.parametrize(
    ("row", "kind"),
    [
        ({"answer": "5", "test_list": "[]", "test": "assertive"}, "math"),
        ({"query": "With 3 apples", "reward_model": {"ground_truth": "3"}}, "math"),
        ({"steps": ["a"], "judge": {"is_correct": True, "solution": None}}, "math"),
        ({"db_id": "d", "query": "SELECT 1", "sql": {"select": []}, "answer": "6"}, "sql"),
        ({"db_id": "d", "SQL": "SELECT 1", "evidence": "A hint."}, "sql"),
        ({"test_list": " ", "json_schema": " ", "query": "SELECT 1"}, "sql"),
        ({"db_id": "d", "answer": "SELECT 1"}, "sql"),
        ({"tests": ["assert f(1) == 2"], "answer": "def f(x): return 2"}, "code"),
        ({"schema": {"type": "object"}}, "schema"),
        ({"json_schema": "{}", "ground_truth": "{}"}, "schema"),
    ],
)
def test_the_kind_is_inferred(row, kind):
    assert parse_task(row).kind == kind


@pytest.mark.parametrize(
    "row",
    [
        {"input_output": json.dumps(CASES)},
        {"input_output": {"inputs": [["1"]], "outputs": [["2"]]}},
        {"public_tests": {"input": ["1"], "output": ["2"]}, "private_tests": {"input": [], "output": []}},
        {"test_cases": [{"input": "1", "output": "2"}]},
        {"reward_model": {"ground_truth": CASES}},
        {"ability": "code", "reward_model": {"ground_truth": '[{"input": "1", "output": "2"}]'}},
    ],
)
def test_shapes_of_stdin_tests(row):
    assert [(given.strip(), expected.strip()) for given, expected in parse_task(row).spec.cases] == [("1", "2")]


@pytest.mark.parametrize("write", [list, json.dumps, repr])
def test_asserts_in_a_cell(write):
    tests = ["assert f('a') == 1", "assert f(2) == 2"]
    assert parse_task({"test_list": write(tests)}).spec.tests == tuple(tests)


@pytest.mark.parametrize(
    "limits",
    [
        {"time_limit": "3.0 seconds", "memory_limit": "1 gigabyte"},
        {"time_limit": {"seconds": 3, "nanos": 0}, "memory_limit_bytes": 1 << 30},
        {"time_limit": "3000 ms", "memory_limit_mb": 1024},
    ],
)
def test_limits(limits):
    assert parse_task({"input_output": CASES, **limits}).spec.limits == TaskLimits(3, 1024)


def test_a_parquet_file_of_mixed_kinds_reads_like_its_rows(tmp_path):
    rows = [
        {"prompt": "?", "test_list": ["assert f()"]},
        {"prompt": "?", "db_id": "d"},
        {"prompt": "?", "json_schema": {"properties": {"a": {"type": "string"}}}},
        {"prompt": "?", "json_schema": {"properties": {"b": {"minimum": 1}}}},
        {"prompt": "?", "answer": "5"},
    ]
    pyarrow.parquet.write_table(pyarrow.Table.from_struct_array(pyarrow.array(rows)), tmp_path / "t.parquet")
    assert [repr(task.spec) for task in read_tasks(tmp_path / "t.parquet")] == [repr(parse_task(r).spec) for r in rows]


TABLE = "CREATE TABLE t (a, b); INSERT INTO t VALUES (1, 2)"
ZERO = "```python\ndef f(x): return 0\n```"


@pytest.mark.parametrize(
    ("row", "response", "status"),
    [
        ({"schema": TABLE, "gold": "SELECT a FROM t"}, "```sql\nSELECT b FROM t\n```", "wrong_answer"),
        ({"test_list": ["# one\nf(1) == 2"]}, ZERO, "wrong_answer"),
        ({"test_list": ["print(f(1))"]}, ZERO, "bad_reference"),
        ({"tests": ["assert f(0) == 0"], "private_tests": [{"input": [1], "output": 2}]}, ZERO, "bad_reference"),
        ({"json_schema": {"name": "n", "strict": True, "schema": {"required": ["a"]}}}, "{}", "wrong_answer"),
        ({"json_schema": {"type": "json_schema", "json_schema": {"schema": {"type": "array"}}}}, "[]", "passed"),
        ({"json_schema": {"type": "json_schema", "name": "n", "schema": {"type": "array"}}}, "{}", "wrong_answer"),
        ({"json_schema": str({"additionalProperties": False, "title": None})}, '{"a": 1}', "wrong_answer"),
        ({"json_schema": {"const": None, "default": None}}, "{}", "wrong_answer"),
        ({"json_schema": {"enum": [{}], "const": None, "default": None}}, "{}", "passed"),
        ({"schema": TABLE, "query": "Which a?", "answer": "SELECT a FROM t"}, "```sql\nSELECT a FROM t\n```", "passed"),
        ({"answer": "N/A"}, "The answer is 5.", "bad_reference"),
        ({"answer": "2-Jan"}, "The answer is 1/2.", "bad_reference"),
    ],
)
def test_a_check_in_an_unusual_form_is_used_or_refused(verifier, row, response, status):
    assert verifier.verify(parse_task(row), response).status == status


@pytest.mark.parametrize("reason", [" length", "MAX_TOKENS", ["stop", "length"]])
def test_ways_to_say_cut_off(reason):
    assert parse_task({"answer": 1, "finish_reason": reason}).finished is False
