"""Every kind of task through `rollout`, to pairs and KTO labels."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from prm_factory.cli import main
from prm_sandbox import SandboxError
from prm_sandbox.pool import Pool
from prm_verifiers.sql.database import _from_file
from support import MODEL, WALLS, fenced, read_jsonl, shared_file, working

CODE = {"id": "code", "text": "Double it.", "test_list": ["assert double(2) == 4", "assert double(3) == 6"]}
SQL = {
    "id": "sql",
    "question": "Which?",
    "schema": "CREATE TABLE t (a); INSERT INTO t VALUES (7)",
    "query": "SELECT a FROM t",
}
SCHEMA = {"id": "schema", "prompt": "A number.", "json_schema": {"type": "integer"}}
MATH = {"id": "math", "problem": "Count.", "answer": "42"}
RIGHT, WRONG = fenced("def double(x): return 2 * x"), fenced("def double(x): return x * x")
RESPONSES = {
    "Double": [RIGHT, WRONG],
    "Which": [fenced("SELECT a FROM t", "sql"), fenced("SELECT b FROM t", "sql")],
    "A number": [fenced("5", "json"), fenced("[]", "json")],
    "Count": ["The answer is 42.", "The answer is 7."],
}


@pytest.fixture(autouse=True)
def _needs_a_wall():
    working(WALLS["local"])


def text(messages):
    return messages[-1]["content"]


def test_mixed_kinds_give_pairs_and_labels_from_all_the_samples(run, server):
    server.policy = lambda prompt, chance: (chance.choice(next(v for k, v in RESPONSES.items() if k in prompt)), "stop")
    run.write([CODE, SQL, SCHEMA, MATH])
    assert run("--k", 16, "--n", 1) == 0
    pairs = run.rows("pairs")
    assert [[text(pair["chosen"]), text(pair["rejected"])] for pair in pairs] == list(RESPONSES.values())
    assert {"chosen_score", "rejected_score", "annotator", "aspect", "source", "metadata"} < pairs[0].keys()
    assert "double(2)" in text(pairs[0]["prompt"]) and "double(3)" not in text(pairs[0]["prompt"])
    assert "CREATE TABLE t" in text(pairs[1]["prompt"]) and "7" not in text(pairs[1]["prompt"])
    labels = {text(row["completion"]): row["label"] for row in run.rows("kto")}
    assert labels == {response: not wrong for both in RESPONSES.values() for wrong, response in enumerate(both)}
    assert (run.summary["pairs"], run.summary["kto"]["desirable"], len(run.records)) == (4, 4, 4)
    assert main(["regrade", str(run.out), "--sandbox", "local"]) == 0
    assert run.rows("pairs") == pairs


def test_reasoning_before_code_is_valued_and_the_text_after_it_is_not(run, server):
    server.policy = lambda *_: (RIGHT, "stop")
    run.write([CODE | {"response": f"I add it to itself.\n\n{RIGHT}\n\nThat is all.\n\nReally."}])
    assert run("--k", 4) == 0
    assert [(step["successes"], step["label"]) for step in run.records[0]["steps"]] == [(4, "correct"), (0, "correct")]


def test_what_is_cut_off_or_a_duplicate_is_not_paired(run):
    twin = fenced("def double(n):\n    return n * n  # again")
    run.write(
        [
            CODE | {"responses": [RIGHT, WRONG, twin]},
            CODE | {"text": "Again.", "responses": [RIGHT, WRONG], "finish_reason": "length"},
        ]
    )
    assert run("--k", 0) == 0
    assert (len(run.rows("pairs")), len(run.rows("kto"))) == (1, 2)


def test_rows_of_one_task_are_paired_with_each_other(run):
    run.write([CODE | {"response": RIGHT}, MATH | {"response": "42"}, CODE | {"response": WRONG}])
    assert run("--k", 0) == 0
    assert [text(pair["rejected"]) for pair in run.rows("pairs")] == [WRONG]


def test_soft_pairs(run):
    untidy = fenced("import os  # noqa\ndef double(x): return x + x")
    slow = fenced("def double(x): return sum(x for _ in range(2 * 10**7)) // 10**7")
    run.write([CODE | {"responses": [untidy, slow, RIGHT]}])
    assert run("--k", 0, "--soft-pairs", "--cpu-seconds", 20) == 0
    found = {(text(pair["chosen"]), text(pair["rejected"]), pair["aspect"]) for pair in run.rows("pairs")}
    assert found == {(RIGHT, untidy, "lint"), (RIGHT, slow, "cpu")}


def test_step_pairs_part_at_the_first_error(run):
    run.write([MATH | {"response": "This is sound.\n\nI slip here.\n\nThis is sound.\n\nThe answer is 7."}])
    assert run("--step-pairs") == 0
    [pair] = run.rows("pairs")
    assert (pair["metadata"]["chosen_step"], pair["metadata"]["rejected_step"]) == ("This is sound.", "I slip here.")
    assert text(pair["chosen"]) == "This is sound.\n\n" * 3 + "The answer is 42."
    assert text(pair["rejected"]).startswith(pair["metadata"]["shared_prefix"])


def test_a_task_whose_reference_fails_is_skipped(run, capsys):
    several = {"question": "Any.", "input_output": {"inputs": [""], "outputs": ["1"]}, "response": "print(1)"}
    run.write([CODE | {"code": WRONG, "response": RIGHT}, several | {"solutions": [f"print({n})" for n in (1, 2, 3)]}])
    assert run("--k", 0) == 0
    reasons = [skipped["reason"] for skipped in run.summary["skipped"]]
    assert "reference fails its own tests" in reasons[0] and "`checker`" in reasons[1]
    assert "reference fails" in capsys.readouterr().err and run.records == []


@pytest.mark.parametrize("reference", [{"solution": RIGHT}, {}])
def test_the_model_writes_the_tests_that_a_task_lacks(run, server, reference):
    good = ["assert double(3) == 6", "assert double(-1) == -2"]
    bad = ["assert double(3) == 9", "assert not double(0)", "assert double(1) == double(1)", "assert double((", "x = 1"]

    twins = [fenced(f"def double(x): return {body}") for body in ("x + x", "x << 1")]

    def policy(prompt, chance):
        return fenced("\n".join(bad + good)) if "tests for" in prompt else chance.choice(
            [RIGHT, *twins, *[WRONG] * 3]
        ), "stop"

    server.policy = policy
    run.write([{"kind": "code", "problem": "Double it.", "entry_point": "double", **reference}])
    assert run("--k", 32) == 0
    [pair] = run.rows("pairs")
    assert (text(pair["rejected"]), pair["annotator"]) == (WRONG, "model-written tests")
    assert (run.records[0]["model_written_tests"], run.summary["rollouts"]) == (good, 32)
    assert main(["regrade", str(run.out), "--sandbox", "local"]) == 0
    assert run.rows("pairs") == [pair]


def test_a_sandbox_failure_makes_no_label_and_is_checked_again_on_resume(run, monkeypatch):
    def fail(*_):
        raise SandboxError("out of order")

    run.write([CODE | {"responses": [RIGHT, WRONG]}])
    with monkeypatch.context() as patch:
        patch.setattr(Pool, "run", fail)
        assert run("--k", 0) == 0
    assert (run.rows("kto"), run.summary["tasks_pending"]) == ([], 1)
    assert run("--k", 0) == 0
    assert (len(run.rows("pairs")), run.summary["tasks_pending"]) == (1, 0)


def test_regrading_without_the_database_keeps_the_verdicts(run, tmp_path, capsys):
    (tmp_path / "d").mkdir()
    with closing(sqlite3.connect(database := tmp_path / "d/d.sqlite")) as db:
        db.executescript(SQL["schema"])
    run.write([{"db_id": "d", "question": "?", "query": SQL["query"], "responses": RESPONSES["Which"]}])
    assert run("--k", 0, "--databases", tmp_path) == 0
    assert run("--k", 0) == 0 and len(run.rows("pairs")) == 1
    database.unlink()
    _from_file.cache_clear()
    assert main(["regrade", str(run.out), "--sandbox", "local"]) == 0
    assert "keeps its verdicts" in capsys.readouterr().err and len(run.rows("pairs")) == 1


@pytest.mark.parametrize("name", ["math/gsm8k_model_solutions.jsonl", "sql/spider_dev.jsonl"])
def test_given_responses_give_pairs_with_no_model(tmp_path, name):
    source = ["--tasks", shared_file(f"data/{name}"), "--databases", shared_file("data/sql/database"), "--limit", 40]
    assert main(["rollout", *map(str, source), "--k", "0", "--sandbox", "local", "--out", str(tmp_path)]) == 0
    assert len(read_jsonl(tmp_path / "pairs.jsonl")) > 2


def test_with_no_sandbox_only_the_starter_tasks_go_on(run, capsys):
    unusable = ["--sandbox", "docker", "--sandbox-image", "absent", "--k", "0"]
    run.write([MATH, CODE])
    assert run(*unusable) == 1
    assert main(["rollout", "--model", MODEL, "--engine", run.url, "--out", str(run.out), *unusable]) == 0
    assert {record["kind"] for record in run.records} == {"math", "schema"}
    assert "leaving out the code and SQL tasks" in capsys.readouterr().err


def test_a_store_of_format_1_opens_whole_and_resumes(run, server):
    old = Path(__file__).with_name("format_1")
    run.out.mkdir()
    with closing(sqlite3.connect(run.out / "store.sqlite")) as db:
        db.executescript((old / "store.sql").read_text())
        run.tasks.write_text("\n".join(row for [row] in db.execute("SELECT row FROM tasks")))
    assert run("--k", 4) == 0
    assert run.records == [record | {"kind": "math"} for record in read_jsonl(old / "prm.jsonl")]
    assert server.answered == [] and run.rows("pairs")
