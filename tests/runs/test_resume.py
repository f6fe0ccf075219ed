"""Nothing finished is lost or repeated, however a run ends."""

import resource
import signal
import sqlite3
import threading
import time
from contextlib import closing

import pytest

from prm_factory.cli import main
from prm_factory.runs.store import open_store


def query(run, sql):
    with closing(sqlite3.connect(run.out / "store.sqlite")) as db:
        return db.execute(sql).fetchall()


def stored(run):
    return query(run, "SELECT count(*) FROM generations")[0][0]


def check_resume(run, server):
    kept = stored(run)
    assert kept and not (run.out / "prm.jsonl").exists()
    server.intercept = lambda body: None
    server.answered.clear()
    assert run() == 0
    assert kept + sum(body["n"] for body in server.answered) == run.summary["rollouts"]
    resumed = run.records
    run.out = run.out.with_name("unbroken")
    assert run() == 0
    assert resumed == run.records


@pytest.mark.parametrize(("signal_number", "status"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_killed_run_resumes(run, server, signal_number, status):
    allowed, stalled, killed = threading.Semaphore(6), threading.Event(), threading.Event()

    def stall(body):
        if not allowed.acquire(blocking=False):
            stalled.set()
            killed.wait()
            return 500, {}
        return None

    server.intercept = stall
    with run.spawn(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as child:
        try:
            assert stalled.wait(120)
            for _ in range(600):
                if stored(run) == 6 * 64:
                    break
                time.sleep(0.05)
            assert run() == 2  # the folder is taken
        finally:
            child.send_signal(signal_number)
            errors = child.communicate()[1]
            killed.set()
    assert (child.returncode, stored(run)) == (status, 6 * 64)
    assert "Traceback" not in errors
    check_resume(run, server)


def test_a_run_resumes_after_the_server_died(run, server, capsys):
    server.intercept = lambda body: (503, {}) if len(server.answered) >= 4 else None
    assert run("--retries", 0, "--concurrency", 1) == 1
    assert "again to resume" in capsys.readouterr().err
    check_resume(run, server)


def test_a_run_resumes_after_the_disk_was_full(run, server):
    with run.spawn(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))) as child:
        errors = child.communicate()[1]
    assert child.returncode == 1 and "store.sqlite" in errors and "Traceback" not in errors
    check_resume(run, server)


def test_a_failed_write_leaves_the_old_output_whole(run, monkeypatch):
    assert run("--k", 4) == 0
    before = run.records

    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    assert run("--k", 8) == 1
    assert run.records == before and not list(run.out.glob(".*partial"))


@pytest.mark.parametrize(
    ("flag", "value"), [("--temperature", 1), ("--seed", 1), ("--max-tokens", 9), ("--model", "other"), ("--k", 2)]
)
def test_other_sampling_settings_are_refused_by_name(run, capsys, flag, value):
    assert run("--k", 4) == 0
    capsys.readouterr()
    assert run("--k", 4, flag, value) == 2
    assert flag in capsys.readouterr().err
    assert run("--k", 4) == 0


def test_raising_k_n_and_the_limit_reuses_what_is_stored(run, server):
    assert run("--k", 4, "--n", 1, "--limit", 1) == 0
    assert run("--k", 8, "--n", 3) == 0
    assert sum(body["n"] for body in server.answered) == run.summary["rollouts"]
    assert [record["steps"][0]["rollouts"] for record in run.records] == [8] * 9


def test_a_corrected_reference_costs_no_tokens_but_other_tasks_are_refused(run, server):
    run.write([{"problem": "x", "answer": 41}])
    assert run() == 0
    assert run.records[0]["pass_rate"]["successes"] == 0
    server.answered.clear()
    run.write([{"problem": "x", "answer": 42}])
    assert run() == 0
    assert run.records[0]["pass_rate"]["successes"] > 0 and not server.answered
    run.write([{"problem": "y", "answer": 42}])
    assert run() == 2


def test_an_attempt_that_made_nothing_does_not_claim_the_folder(run, tmp_path):
    assert run("--model", tmp_path) == 2
    run.write([{"problem": "Another?", "answer": 42}])
    assert run("--k", 2) == 0
    assert (run.summary["tasks"], run.summary["tasks_pending"]) == (1, 0)


def test_regrading_rebuilds_verdicts_without_a_model(run, server):
    assert run() == 0
    before = run.records
    with closing(sqlite3.connect(run.out / "store.sqlite")) as db:
        db.executescript("DELETE FROM solution_verdicts; UPDATE rollout_verdicts SET status = 'wrong_answer'")
    server.answered.clear()
    assert main(["regrade", str(run.out)]) == 0
    assert run.records == before and not server.answered
    assert main(["regrade", str(run.out), "--rule", "any"]) == 0
    assert run.summary["settings"]["rule"] == "any"


def test_a_newer_store_is_refused(run, capsys):
    with open_store(run.out, create=True):
        query(run, "PRAGMA user_version = 99")
    assert run() == 2
    assert "upgrade" in capsys.readouterr().err
