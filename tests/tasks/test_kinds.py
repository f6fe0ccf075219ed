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
