"""The searching budgets, the dry run and the second opinion, against a scripted policy."""

import json
import re

import pytest

from prm_factory.cli import main
from prm_factory.runs.store import Recovery, open_store
from support import read_jsonl, tagged, write_jsonl


def solution(number, error, steps=8):
    texts = [f"I slip in {n}." if n == error else f"Step {n} is sound." for n in range(1, steps + 1)]
    texts[-1] += f" The answer is {7 if error else 42}."
    return {"id": number, "problem": f"Problem {number}?", "answer": 42, "steps": texts}


def policy(sound=0.8, broken=0.0):
    return lambda prompt, random: (
        f"So the answer is {42 if random.random() < (broken if 'slip' in prompt else sound) else 7}.",
        "stop",
    )


ROWS = [solution(number, number % 9) for number in range(27)]
TRUTH = [number % 9 or None for number in range(27)]


def drawn(server):
    return sum(body["n"] for body in server.answered)


@pytest.mark.parametrize(("budget", "most"), [("adaptive", 20), ("bisect", 3 * 64)])
def test_a_search_finds_the_first_error_and_labels_every_step(run, server, budget, most):
    server.policy = policy(0.95)
    run.write(ROWS)
    assert run("--budget", budget) == 0
    right = [record for record, error in zip(run.records, TRUTH, strict=True) if record["first_error"] == error]
    assert len(right) >= 26 and run.summary["rollouts"] == drawn(server) <= most * 24
    for record in right:
        sound = (record["first_error"] or 9) - 1
        assert [step["label"] for step in record["steps"]] == ["correct"] * sound + ["incorrect"] * (8 - sound)
        assert all((step["p_score"] is None) == (step["rollouts"] == 0) for step in record["steps"][:-1])
        assert not record["passed"] or not any(step["rollouts"] for step in record["steps"])
    records, before = run.records, drawn(server)
    assert run("--budget", budget) == main(["regrade", str(run.out)]) == 0
    assert (run.records, drawn(server)) == (records, before)


def test_bisection_is_omegaprms(run, server):
    server.policy = policy()
    run.write([solution(0, 6)])
    assert run("--budget", "bisect", "--k", 8) == 0
    assert [step["rollouts"] for step in run.records[0]["steps"]] == [0, 0, 0, 8, 8, 8, 0, 0]
    assert run.summary["settings"]["rule"] == "any"


def test_no_rollout_is_drawn_twice_as_k_and_the_budget_change(run, server):
    server.policy = policy(0.5, 0.1)
    run.write(ROWS[:6])
    assert run("--budget", "adaptive", "--k", 3) == 0
    assert max(step["rollouts"] for record in run.records for step in record["steps"]) == 3
    assert run("--budget", "adaptive", "--k", 16) == run("--k", 16) == 0
    assert drawn(server) == run.summary["rollouts"] == 6 * 8 * 16
    assert run("--budget", "adaptive", "--k", 16) == 0 and drawn(server) == 6 * 8 * 16


def test_a_problem_that_is_never_solved_is_given_up_and_not_labelled(run, server):
    server.policy = policy(0)
    run.write([solution(0, 4)])
    assert run("--budget", "adaptive") == 0
    assert drawn(server) < 64 and {step["label"] for step in run.records[0]["steps"]} == {"uncertain"}


def test_cut_off_rollouts_settle_nothing(run, server):
    server.policy = lambda prompt, _: ("Hmm", "length") if "Step 1" in prompt else ("The answer is 42.", "stop")
    run.write([solution(0, 4)])
    assert run("--budget", "adaptive", "--k", 8) == 0
    assert run.records[0]["first_error"] is None


def test_solutions_of_one_problem_share_their_evidence(run, server):
    server.policy = policy(0.6)
    texts = ["\n\n".join(solution(0, 5)["steps"]).replace("answer is 7", f"answer is {wrong}") for wrong in range(8)]
    run.write([{"problem": "Problem 0?", "answer": 42, "responses": texts}])
    assert run("--budget", "adaptive") == 0
    assert {record["first_error"] for record in run.records} == {5} and drawn(server) < 40


def test_the_recovery_rate_is_estimated(run, server, tmp_path):
    rates = []
    run.write([solution(number, 2 + number % 3, 5) for number in range(80)])
    for broken in 0, 0.3:
        server.policy, run.out = policy(0.9, broken), tmp_path / str(broken)
        assert run("--budget", "adaptive") == 0
        rates.append(run.summary["recovery"]["rate"])
    assert rates[0] <= 0.03 and rates[1] >= 0.12


def test_an_interrupted_search_resumes_and_sampled_tasks_keep_an_unbiased_pass_rate(run, server):
    flags = ("--budget", "adaptive", "--n", 4, "--retries", 0)
    server.intercept = lambda body: (500, {}) if len(server.answered) >= 6 else None
    assert run(*flags) == 1
    server.intercept = lambda body: None
    assert run(*flags) == 0
    assert run.summary["tasks_pending"] == 0 and run.summary["rollouts"] > 12
    assert run.summary["pass_at_k"]["1"] == pytest.approx(sum(r["passed"] for r in run.records) / 12, abs=1e-6)


@pytest.mark.parametrize("rows", [ROWS, [{"problem": f"{n}?", "answer": 42} for n in range(27)]])
@pytest.mark.parametrize("k", [0, 16])
def test_a_dry_run_projects_the_real_cost_and_leaves_nothing(run, server, capsys, rows, k):
    run.write(rows)
    assert run("--dry-run", 12, "--k", k) == 0
    projected = json.loads(capsys.readouterr().out)
    assert not run.out.exists() and (projected["tasks"], projected["pilot"]["tasks"]) == (27, 12)
    for budget, error in ("adaptive", 0.4), ("full", 0.15):
        assert run("--budget", budget, "--k", k) == 0
        assert projected[budget]["tokens"] == pytest.approx(run.summary["tokens_sampled"], rel=error)


def sharp_critic(question):
    return f"[[{next(iter(re.findall(r'slip in (.)', question)), 0)}]]"


def test_consensus_catches_a_slip_that_reached_the_right_answer(run, server, tmp_path, capsys):
    lucky = solution("lucky", 2, 4)
    lucky["steps"][-1] = "The answer is 42."
    rows = [solution("clean", 0, 4), solution("wrong", 3, 4), lucky, solution("odd", 0, 4)]
    server.policy = policy(1)
    server.judges["critic"] = lambda q: "Unsure." if "odd" in tagged(q, "request") else sharp_critic(q)
    run.write(rows)
    export = ["export", str(run.out), "--format", "stepwise", "--consensus"]
    assert run("--budget", "adaptive") == 0 and main(export) == 2
    assert run("--budget", "adaptive", "--judge", "critic") == main(export) == 0
    assert [(record["first_error"], *record["judge"].values()) for record in run.records] == [
        (None, "verdict", None, True),
        (3, "verdict", 3, True),
        (None, "verdict", 2, False),
        (None, "unparseable", None, None),
    ]
    assert run.summary["consensus"] == {"agree": 2, "disagree": 1, "undecided": 1}
    assert {row["task_id"] for row in read_jsonl(run.out / "exports/stepwise/train.jsonl")} == {"clean", "wrong"}

    truth = write_jsonl(tmp_path / "truth.jsonl", [r | {"label": n} for r, n in zip(rows, [-1, 2, 1, -1], strict=True)])

    def evaluated(*flags):
        capsys.readouterr()
        assert main(["evaluate", str(truth), *map(str, flags)]) == 0
        return json.loads(capsys.readouterr().out)

    found = evaluated("--run", run.out)
    assert (found["erroneous"]["share"], found["clean"]["share"], found["f1"]) == (0.5, 1, 0.6667)
    assert found["f1_interval"][0] < found["f1"] < found["f1_interval"][1] and found["consensus"]["f1"] == 1
    found = evaluated("--judge", "critic", "--engine", server.url, "--out", tmp_path / "judged")
    assert (found["erroneous"]["share"], found["clean"]["share"], found["no_opinion"]) == (1, 0.5, 1)


@pytest.mark.parametrize("before", [("--budget", "adaptive"), ("--budget", "bisect", "--k", 2)])
def test_a_few_failures_left_by_an_earlier_search_prove_nothing(run, server, before):
    server.policy = policy(0.4)
    run.write([solution(number, 6) for number in range(12)])
    assert run("--k", 32, *before) == run("--budget", "bisect", "--k", 32) == 0
    assert {record["first_error"] for record in run.records} == {6}


def test_tasks_beyond_the_limit_keep_the_labels_of_their_search(run, server):
    server.policy = policy()
    run.write(ROWS[:10])
    assert run("--budget", "adaptive") == 0
    passing = run.records[9]
    assert run("--limit", 1) == 0 and run.records[9] == passing


def test_resuming_with_only_a_skipped_task_left_changes_nothing(run, server):
    server.policy = policy(0.9, 0.3)
    run.write([*ROWS[:9], {"problem": "No reference?", "answer": ""}])
    assert run("--budget", "adaptive") == 0
    records = run.records
    with open_store(run.out) as store:
        store.set_recovery(Recovery(0.5, 8, 64))  # so that another estimate would differ
    assert run("--budget", "adaptive") == 0
    assert [record["steps"][0]["rollouts"] for record in run.records] == [r["steps"][0]["rollouts"] for r in records]


def test_a_run_killed_after_its_last_task_still_gets_its_recovery_rate(run, server):
    server.policy = policy(0.9, 0.3)
    run.write(ROWS[:9])
    assert run("--k", 8) == 0
    recovery = run.summary["recovery"]
    with open_store(run.out) as store:
        store.set_recovery(Recovery())
    assert run("--k", 8) == 0 and run.summary["recovery"] == recovery
