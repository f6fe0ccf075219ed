"""Runners die, owners die, and neither costs a verdict or leaves anything behind."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import replace

import psutil
import pytest

import docker
from prm_factory.cli import main
from prm_sandbox import Job, Limits, SandboxError, SandboxOptions, SandboxUnavailable, open_sandbox, pool
from prm_sandbox.walls.containers import LABEL
from prm_sandbox.worker import Worker
from prm_tasks import parse_task
from prm_verifiers import Status, Verifier
from soak import soak
from support import WALLS, is_gone, wait_until, working

SLEEPER = Job("import time; time.sleep(999)", limits=Limits(999))


def containers_of(pid):
    with closing(docker.from_env()) as client:
        return client.containers.list(all=True, filters={"label": f"{LABEL}={pid}"}, ignore_removed=True)


@pytest.mark.parametrize("name", ["local", "docker", "gvisor"])
def test_mixed_runs_with_workers_killed_midway(name, monkeypatch, tmp_path):
    working(WALLS[name])
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # it counts the folders there
    # Its own process, since it kills and counts all the children of the one that it runs in.
    with multiprocessing.get_context("spawn").Pool(1) as processes:
        assert processes.apply(soak, (name, 150, 32)) == ({}, {})


def test_nothing_outlives_an_owner_that_is_killed(wall, tmp_path):
    script = f"""
import os, threading, time
from prm_sandbox import *
sandbox = open_sandbox({wall!r})
threading.Thread(target=sandbox.run, args=[{SLEEPER!r}]).start()
time.sleep(0.3)
sandbox.run(Job("open('litter', 'w')"))
if child := os.fork():
    print(child, flush=True)
time.sleep(999)
"""
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, env=environment) as owner:
        forked = psutil.Process(int(owner.stdout.readline()))
        try:
            runners = set(psutil.Process(owner.pid).children(recursive=True)) - {forked}
            assert runners if wall.wall == "local" else len(containers_of(owner.pid)) == 2
            owner.kill()
            wait_until(lambda: all(map(is_gone, runners)) and not any(tmp_path.iterdir()))
            wait_until(lambda: wall.wall == "local" or not containers_of(owner.pid))
        finally:
            forked.kill()
            owner.kill()


def test_a_container_that_was_never_started_does_not_outlive_its_owner():
    script = f"""
import os, docker
from prm_sandbox import *
docker.APIClient.start = lambda *_: print(flush=True) or input()
open_sandbox({working(WALLS["docker"])!r})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        owner.stdout.readline()
        assert [container.status for container in containers_of(owner.pid)] == ["created"]
        owner.kill()
    wait_until(lambda: not containers_of(owner.pid))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGINT])
def test_a_signal_from_outside_does_not_fail_a_run(number):
    before = set(psutil.Process().children(recursive=True))
    with open_sandbox(replace(working(WALLS["local"]), workers=1)) as sandbox, ThreadPoolExecutor() as threads:
        future = threads.submit(sandbox.run, Job("import time; x = bytearray(99 << 20); time.sleep(1); print(42)"))

        def kill_the_run():
            with suppress(psutil.NoSuchProcess):
                for child in set(psutil.Process().children(recursive=True)) - before:
                    if child.memory_info().rss > 90 << 20:
                        return child.send_signal(number) is None
            return False

        wait_until(kill_the_run)
        assert future.result().stdout == "42\n"


def test_a_sandbox_that_keeps_failing_gives_no_verdict(monkeypatch):
    attempts = []

    def fail(*_):
        attempts.append(1)
        raise SandboxError("out of order")

    with Verifier(working(WALLS["local"])) as verifier:
        assert verifier.sandbox
        monkeypatch.setattr(Worker, "run", fail)
        verdict = verifier.verify(parse_task({"test_list": ["assert f()"]}), "def f(): return 1")
    assert (verdict.status, verdict.passed, verdict.reward, len(attempts)) == (Status.SANDBOX_ERROR, None, None, 3)


def test_closing_ends_a_run_in_progress(wall):
    with ThreadPoolExecutor() as threads:
        with open_sandbox(wall) as sandbox:
            future = threads.submit(sandbox.run, SLEEPER)
            threading.Event().wait(0.2)
        assert isinstance(future.exception(30), SandboxError)


def test_a_forked_child_gets_runners_of_its_own(sandbox):
    def child():
        with sandbox:
            sys.exit(sandbox.run(Job("print(7)")).stdout != "7\n")

    process = multiprocessing.get_context("fork").Process(target=child)
    process.start()
    assert sandbox.run(Job("print(8)")).stdout == "8\n"
    process.join()
    assert (process.exitcode, sandbox.run(Job("print(9)")).stdout) == (0, "9\n")


@pytest.mark.parametrize("name", ["docker", "gvisor"])
def test_containers_are_locked_down_and_recycled(name, monkeypatch):
    monkeypatch.setattr(pool, "_JOBS_PER_WORKER", 3)
    before = set(containers_of(os.getpid())) if working(WALLS[name]) else None
    with open_sandbox(WALLS[name]) as sandbox:
        [first] = set(containers_of(os.getpid())) - before
        for _ in range(3):
            sandbox.run(Job(""))
        [second] = set(containers_of(os.getpid())) - before
    host = first.attrs["HostConfig"]
    assert first != second
    assert (host["NetworkMode"], host["ReadonlyRootfs"], host["CapDrop"], host["Binds"]) == (
        "none",
        True,
        ["ALL"],
        None,
    )
    assert host["Memory"] and host["PidsLimit"] and first.attrs["Config"]["User"] == "65534:65534"
    assert host["Runtime"] == "runsc" if name == "gvisor" else "seccomp=" in host["SecurityOpt"][1]
    assert set(containers_of(os.getpid())) == before


def test_auto_takes_the_strongest_wall_that_works(monkeypatch, tmp_path, capsys):
    working(WALLS["gvisor"])
    assert main(["doctor"]) == 0
    assert capsys.readouterr().out.endswith("--sandbox auto uses gvisor\n")
    with open_sandbox(SandboxOptions(image="absent")) as sandbox:
        assert sandbox.description.startswith("local")


def test_with_no_wall_code_is_refused_with_the_fix(monkeypatch, tmp_path):
    def no_landlock():
        raise OSError("not built in")

    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    monkeypatch.setattr("py_landlock.get_abi_version", no_landlock)
    with pytest.raises(SandboxUnavailable, match=r"(?s)gvisor: no Docker daemon.*local: needs Landlock.*Linux 5\.13"):
        open_sandbox()
