"""Several servers, and a real Ray cluster of two nodes on loopback."""

import os
import signal
import subprocess
import sys
import threading
from collections import Counter

import psutil
import pytest

from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UsageError
from prm_factory.replicas.cluster import placement
from support import WALLS, ScriptedServer, fenced, wait_until, working

PROBLEMS = [{"problem": f"Problem {number}?", "answer": "42"} for number in range(24)]
CODE = {
    "text": "Add.",
    "test_list": ["assert add(1, 2) == 3"],
    "responses": [fenced(f"def add(a, b): return a {s} b") for s in "+-"],
}
CLUSTER = """
import sys
from ray.cluster_utils import Cluster
cluster = Cluster(True, head_node_args={"num_cpus": 1, "include_dashboard": False, "object_store_memory": 100 << 20})
node = cluster.add_node(num_cpus=1, object_store_memory=100 << 20)
print(cluster.address, flush=True)
for _ in sys.stdin:
    cluster.remove_node(node, allow_graceful=False)
    print("removed", flush=True)
cluster.shutdown()
"""


@pytest.fixture
def other(codec):
    with ScriptedServer(codec) as second:
        yield second


def outputs(run):
    return run.records, run.rows("pairs"), run.rows("kto"), run.summary["tokens_sampled"]


def expected_of(run, server, *flags):
    """What one engine gives."""
    out, run.out = run.out, run.out.with_name("alone")
    assert run(*flags) == 0
    expected, run.out = outputs(run), out
    server.answered.clear()
    return expected


def problems_at(server):
    return {server.codec.decode(body["prompt"]).partition("Problem")[2][:3] for body in server.answered}


def test_servers_share_whole_problems(run, server, other):
    run.write(PROBLEMS)
    expected = expected_of(run, server, "--k", 4)
    assert run("--k", 4, "--engine", other.url) == 0
    assert outputs(run) == expected
    assert len(problems_at(server)) == len(problems_at(other)) == 12 and problems_at(server).isdisjoint(
        problems_at(other)
    )


def test_a_dead_servers_problems_go_to_the_others(run, server, other, capsys):
    run.write(PROBLEMS)
    expected = expected_of(run, server, "--k", 4)
    other.intercept = lambda body: (500, {}) if len(other.answered) >= 15 else None
    assert run("--k", 4, "--engine", other.url, "--retries", 0) == 0
    assert outputs(run) == expected and "going on without it" in capsys.readouterr().err
    server.intercept = other.intercept
    assert run("--k", 8, "--engine", other.url, "--retries", 0) == 1


@pytest.fixture
def cluster(monkeypatch):
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps it on loopback
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as process:
        process.address = process.stdout.readline().strip()
        assert process.address.startswith("127.0.0.1:")
        yield process
        process.stdin.close()


def workers_under(pid):
    """`process_iter` passes over processes that end while it looks."""
    family = psutil.Process(pid).children(recursive=True)
    return [
        p for p in psutil.process_iter(["name"]) if p in family and (p.info["name"] or "").startswith("ray::_Worker")
    ]


def test_ray_loses_and_doubles_nothing_when_a_worker_and_then_a_node_die(run, server, cluster):
    working(WALLS["local"])
    run.write([*PROBLEMS, CODE])
    expected = expected_of(run, server, "--k", 4)
    allowed = threading.Semaphore(30)
    server.intercept = lambda body: None if allowed.acquire(timeout=120) else (500, {})
    with run.spawn("--k", 4, "--ray", cluster.address, "--replicas", 2) as process:
        try:
            wait_until(lambda: len(server.answered) == 30, 90)
            first = workers_under(cluster.pid)
            assert len({worker.ppid() for worker in first}) == 2
            os.kill(first[0].pid, signal.SIGKILL)
            wait_until(lambda: set(workers_under(cluster.pid)) - set(first), 60)
            allowed.release(40)
            wait_until(lambda: len(server.answered) == 70, 60)
            print(file=cluster.stdin, flush=True)
            assert cluster.stdout.readline() == "removed\n"
            wait_until(lambda: len(workers_under(cluster.pid)) == 1)
        finally:
            allowed.release(10_000)
        messages = process.communicate(timeout=120)[1]
    assert process.returncode == 0 and "was lost" in messages and "Traceback" not in messages
    assert outputs(run) == expected
    assert Counter(record["task_id"] for record in run.records) == dict.fromkeys(map(str, range(25)), 2)


def test_a_cluster_of_its_own_stays_on_loopback_and_runs_a_real_model(run):
    run.write(PROBLEMS[:2])
    with run.spawn("--engine", "torch", "--k", 2, "--max-tokens", 8, "--cache-gib", 0.1, "--ray") as process:
        wait_until(lambda: workers_under(process.pid), 90)
        family = {child.pid for child in psutil.Process(process.pid).children(recursive=True)}
        listening = {c.laddr.ip for c in psutil.net_connections("tcp") if c.pid in family and c.status == "LISTEN"}
        process.communicate(timeout=120)
    assert listening and listening <= {"127.0.0.1", "::ffff:127.0.0.1", "::1"}
    assert process.returncode == 0 and len(run.records) == 4


def test_replicas_fit_the_cluster():
    gpus, cpus = [{"CPU": 8}, {"CPU": 64, "GPU": 8}, {"CPU": 64, "GPU": 3}], [{"CPU": 8}, {"CPU": 16}, {}]
    count, resources = placement(gpus, None, [EngineOptions(tensor_parallel=2)])
    assert (count, resources["num_gpus"]) == (5, 2)
    assert [(n, found["num_cpus"]) for n, found in (placement(cpus, c, [EngineOptions()]) for c in (None, 4))] == [
        (2, 8),
        (4, 4),
    ]
    with pytest.raises(UsageError, match="GPUs for 11 replicas, not 12"):
        placement(gpus, 12, [EngineOptions()])
    with pytest.raises(UsageError, match="2 --engine URLs"):
        placement(cpus, 1, [EngineOptions("http://127.0.0.1:1"), EngineOptions("http://127.0.0.1:2")])
