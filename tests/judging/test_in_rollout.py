"""`rollout --judge`."""

from prm_factory.cli import main
from support import WALLS, fenced, judge_by, read_jsonl, tagged, working

PASSING = [fenced(f"def add(a, b):\n    return {body}") for body in ("a + b", "b + a", "sum([a, b])")]
CODE = {"text": "Add.", "test_list": ["assert add(1, 2) == 3"], "responses": [*PASSING, PASSING[0].replace("+", "-")]}


def test_open_tasks_are_paired_by_the_judge_alone(run, server):
    server.policy = lambda _, random: (f"A poem of merit {random.randrange(10, 99)}.", "stop")
    server.judges["critic"] = judge_by(str)
    run.write([{"kind": "open", "prompt": "Write a poem.", "reference": "Roses."}])
    assert run("--n", 3, "--judge", "critic") == 0
    assert sum(body["n"] for body in server.answered) == 3
    assert tagged(server.asked[0]["messages"][0]["content"], "reference") == "Roses."
    pairs = run.rows("pairs")
    assert len(pairs) == 3 and all(pair["chosen"][0]["content"] > pair["rejected"][0]["content"] for pair in pairs)
    assert (pairs[0]["annotator"], pairs[0]["prompt"][0]["content"]) == ("critic (judge)", "Write a poem.")
    assert run.records == run.rows("kto") == []
    assert run.summary["judges"][0]["position_consistency"]["share"] == 1

    assert main(["regrade", str(run.out)]) == run("--n", 3) == 0
    assert run.rows("pairs") == pairs and len(server.asked) == 6
    for name in ("dpo", "ranked", "sft", "grpo", "stepwise", "debug"):
        assert main(["export", str(run.out), "--format", name]) == 0
    assert len(read_jsonl(run.out / "exports/dpo/train.jsonl")) == 3
    [ranking] = read_jsonl(run.out / "exports/ranked/train.jsonl")
    assert [response["rank"] for response in ranking["responses"]] == [1, 2, 3]


def test_a_cut_off_response_is_not_judged(run, server):
    server.policy = lambda _, random: (f"Unfinished {random.random()}", "length")
    run.write([{"kind": "open", "prompt": "Write a poem."}])
    assert run("--judge", "critic") == 0
    assert run.rows("pairs") == server.asked == []


def test_an_open_task_waits_for_a_judge(run, server):
    run.write([{"kind": "open", "prompt": "Hello?", "responses": ["Hi.", "Go away."]}])
    assert run() == 0
    assert "--judge" in run.summary["skipped"][0]["reason"]
    server.judges["brief"] = judge_by(lambda text: -len(text))
    assert run("--judge", "brief") == 0
    assert [pair["chosen"][0]["content"] for pair in run.rows("pairs")] == ["Hi."]


def test_the_judge_breaks_ties_among_passing_code_and_never_sees_a_failure(run, server):
    working(WALLS["local"])
    server.judges["critic"] = judge_by(lambda text: "sum" in text)
    run.write([CODE])
    assert run("--k", 0) == 0
    assert [pair["chosen"][0]["content"] for pair in run.rows("pairs")] == PASSING[:1]
    assert run("--k", 0, "--judge", "critic") == 0
    found = [(pair["chosen"][0]["content"], pair["annotator"]) for pair in run.rows("pairs")]
    assert found == [(PASSING[2], "code verifier"), *[(PASSING[2], "critic (judge)")] * 2]
    assert len(server.asked) == 6 and "a - b" not in str(server.asked)
    assert sum(row["label"] for row in run.rows("kto")) == 3
