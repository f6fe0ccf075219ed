"""The `rollout` command against a scripted policy, whose true labels are known."""

import pytest

from prm_factory.cli import main
from support import MODEL, write_jsonl

SLIPS = ["This is sound.", "I slip here.", "This is sound.", "The answer is 7."]


def test_the_slip_is_the_first_error(run):
    assert run("--n", 8) == 0
    assert len(run.records) == run.summary["solutions"] == 24
    for record in run.records:
        slips = [step["step_idx"] for step in record["steps"] if "slip" in step["text"]]
        assert record["first_error"] == min(slips, default=None)
        assert record["passed"] == (not slips)
        *valued, last = record["steps"]
        assert all(step["rollouts"] == 64 and step["p_score"] == step["successes"] / 64 for step in valued)
        assert (last["rollouts"], last["p_score"]) == (0, float(record["passed"]))
    assert {record["passed"] for record in run.records} == {True, False}


def test_no_prefix_is_valued_twice_even_across_tasks(run, server, codec):
    row = {"problem": "Same?", "answer": "42"}
    run.write([{**row, "steps": SLIPS}, {**row, "steps": [*SLIPS[:2], "The answer is 8."]}, {**row, "steps": SLIPS}])
    assert run("--k", 8) == 0
    starts = sorted(codec.decode(body["prompt"]).rpartition("assistant\n")[2] for body in server.answered)
    assert starts == ["".join(f"{step}\n\n" for step in SLIPS[:count]) for count in range(4)]
    assert len({body["seed"] for body in server.answered}) == 4
    assert run.summary["rollouts"] == 32


def test_rollouts_continue_the_very_tokens_that_were_sampled(run, server, codec):
    spelt = [token for letter in "the first\n\nThe answer is 42." for token in codec.encode(letter)]
    reply = {"choices": [{"text": codec.decode(spelt), "token_ids": spelt, "finish_reason": "stop"}]}
    server.intercept = lambda body: (200, reply) if codec.decode(body["prompt"]).endswith("assistant\n") else None
    assert run("--k", 1, "--n", 1, "--limit", 1) == 0
    [body] = server.answered
    assert body["prompt"][-11:] == spelt[:11]


def test_cut_off_rollouts_are_counted_apart(run, server):
    server.policy = lambda prompt, _: ("The answer is 4", "length") if "slip" in prompt else ("\\boxed{42}", "stop")
    run.write([{"problem": "x", "answer": "42", "steps": SLIPS}])
    assert run() == 0
    [record] = run.records
    assert [(step["label"], step["cut_off"]) for step in record["steps"]] == [
        ("correct", 0),
        ("uncertain", 64),
        ("uncertain", 64),
        ("incorrect", 0),
    ]
    assert record["first_error"] is None
    assert run.summary["rollouts_cut_off"] == 128


def test_given_responses_with_k_0_need_no_model(run):
    run.write([{"id": "a", "problem": "x", "answer": 42, "responses": ["One.\nThe answer is 42.", ""], "level": 3}])
    assert main(["rollout", "--tasks", str(run.tasks), "--out", str(run.out), "--k", "0"]) == 0
    assert [(r["task_id"], r["passed"], len(r["steps"]), r["metadata"]) for r in run.records] == [
        ("a", True, 2, {"level": 3}),
        ("a", False, 1, {"level": 3}),
    ]


def test_sampling_needs_a_named_model(run, capsys):
    assert main(["rollout", "--tasks", str(run.tasks), "--out", str(run.out)]) == 2
    assert "--model" in capsys.readouterr().err


def test_unusable_tasks_are_skipped_with_a_reason(run):
    run.write([{"problem": "x " * 3000, "answer": 1}, {"problem": "x", "answer": ""}, {"problem": "y", "answer": 42}])
    assert run("--k", 4) == 0
    too_long, no_reference = run.summary["skipped"]
    assert "too long" in too_long["reason"] and "reference" in no_reference["reason"]
    assert {record["task_id"] for record in run.records} == {"2"}


def test_steps_past_the_context_get_no_rollouts(run):
    run.write([{"problem": "x", "answer": 42, "steps": ["Short.", "long " * 3000, "The answer is 42."]}])
    assert run("--k", 4) == 0
    assert [(step["rollouts"], step["p_score"]) for step in run.records[0]["steps"][1:]] == [(0, None), (0, 1.0)]


def test_a_malformed_file_is_reported_before_the_model_loads(run, capsys):
    run.write([{"problem": "x", "answer": 1}, {"problem": "y"}])
    assert run("--model", "no/such-model") == 2
    assert "line 2: field 'answer'" in capsys.readouterr().err


@pytest.mark.parametrize("flags", [("--k", -1), ("--top-p", 0), ("--temperature", "nan"), ("--engine", "localhost")])
def test_bad_flags_are_refused(run, flags):
    with pytest.raises(SystemExit, match="2"):
        run(*flags)


def test_a_models_text_cannot_steer_the_terminal(run, capsys):
    run.write([{"problem": "[/bold] \x1b[2J \ud83d", "answer": 1, "response": "[red]1", "note": "\ud83d"}])
    assert run("--k", 0) == 0
    shown = capsys.readouterr().err
    assert "[/bold]" in shown and "[red]" in shown and "\x1b" not in shown
    assert run.records[0]["metadata"] == {"note": "\ud83d"}


def test_the_key_is_not_stored(run, monkeypatch):
    monkeypatch.setenv("PRM_FACTORY_API_KEY", "made-up-key")
    assert run("--k", 2) == 0
    assert not any(b"made-up-key" in path.read_bytes() for path in run.out.iterdir())


def test_a_real_model_end_to_end(run):
    run.write([{"problem": "Tom has 2 apples and buys 3 more. How many apples does he have?", "answer": 5}])
    assert run("--engine", "torch", "--k", 8, "--n", 3, "--max-tokens", 128, "--max-steps", 3) == 0
    valued = [step for record in run.records for step in record["steps"][:-1]]
    assert len(run.records) == 3 and valued and all(step["rollouts"] == 8 for step in valued)
    assert sum(counts["successes"] for counts in [*valued, run.records[0]["pass_rate"]]) > 0
    assert run.summary["tokens_sampled"] > run.summary["rollouts"] > 8


@pytest.mark.parametrize("name", ["settings.toml", "pairs.jsonl", "summary.json"])
def test_a_users_own_file_is_not_replaced(run, capsys, name):
    run.out.mkdir()
    (run.out / name).write_text("mine")
    assert run("--k", 0) == 2 and name in capsys.readouterr().err
    assert [file.read_text() for file in run.out.iterdir()] == ["mine"]


def test_a_judges_folder_is_not_taken_for_a_run(run, server, tmp_path):
    write_jsonl(pairs := tmp_path / "pairs.jsonl", [{"prompt": "Q?", "chosen": "Yes.", "rejected": "No."}])
    judge = f"{MODEL},api=completions,engine={server.url}"
    assert main(["judge", str(pairs), "--judge", judge, "--out", str(run.out)]) == 0
    summary = run.summary
    assert run("--k", 0) == main(["regrade", str(run.out)]) == 2
    assert run.summary == summary


def test_an_interrupted_runs_folder_is_not_given_to_another_command(run, server, tmp_path):
    server.intercept = lambda body: (500, {})
    assert run("--k", 0, "--retries", 0) == 1
    write_jsonl(pairs := tmp_path / "pairs.jsonl", [{"prompt": "Q?", "chosen": "Yes.", "rejected": "No."}])
    assert main(["curate", str(pairs), "--out", str(run.out)]) == 2
