"""The service as a real process, called by SandboxFusion's SDK, verl's client and our own."""

import base64
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path

import psutil
import pytest
import requests
import sandbox_fusion

from prm_factory.cli import main
from prm_sandbox import Job, SandboxUnavailable, open_sandbox
from support import fenced, serving, shared_file, wait_until

TOKEN = "open-sesame"


@pytest.fixture(scope="module")
def url():
    with serving("--max-request-mb", "1", token=TOKEN) as service:
        yield service.url.replace("://", f"://prm:{TOKEN}@")


def post(url, code="", **fields):
    return requests.post(f"{url}/run_code", json={"code": code, "language": "python", **fields})


def metric(url, name):
    return float(re.search(rf"(?m)^{re.escape(name)} (\S+)", requests.get(f"{url}/metrics").text)[1])


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("code", "status", "step_status", "return_code", "stdout"),
    [
        ("print(input())", "Success", "Finished", 0, "hi\n"),
        ("print(1); 1 / 0", "Failed", "Finished", 1, "1\n"),
        ("def f(:", "Failed", "Finished", 1, ""),
        ("bytearray(1 << 40)", "Failed", "Finished", 1, ""),
        ("import time; print(1, flush=True); time.sleep(9)", "Failed", "TimeLimitExceeded", None, "1\n"),
    ],
)
def test_the_sandbox_fusion_sdk(url, code, status, step_status, return_code, stdout):
    request = sandbox_fusion.RunCodeRequest(code=code, language="python", stdin="hi", run_timeout=0.5)
    reply = sandbox_fusion.run_code(request, endpoint=url, max_attempts=1)
    step = reply.run_result
    assert (reply.status, step.status, step.return_code, step.stdout) == (status, step_status, return_code, stdout)


def test_verls_client(url, monkeypatch):
    # Importing verl itself would need its whole stack; this package of it needs only `requests`.
    folder = Path(find_spec("verl").origin).parent / "utils/reward_score/sandbox_fusion"
    spec = spec_from_file_location("verl_client", folder / "__init__.py")
    monkeypatch.setitem(sys.modules, spec.name, client := module_from_spec(spec))
    spec.loader.exec_module(client)

    def results(code, tests):
        score, cases = client.compute_score(f"{url}/run_code", None, None, fenced(code), tests, True, timeout=1)
        return score, [case["status"] for case in cases]

    stdin = {"inputs": ["1", "2", "0", "-1"], "outputs": ["6", "4", "", ""]}
    code = "n = int(input())\nwhile n < 0: pass\nprint(6 // n)"
    assert results(code, stdin) == (0.25, ["success", "wrong_answer", "runtime_error", "timeout"])
    calls = {"fn_name": "add", "inputs": ["1\n2"], "outputs": ["3"]}
    assert results("def add(a, b): return a + b", calls) == (1.0, ["success"])


def test_files(url):
    files = {"a/in": base64.b64encode(b"\xff\xfe").decode(), "none": None, "/IGNORE_THIS_FILE": "!"}
    reply = post(url, "open('out', 'wb').write(open('a/in', 'rb').read())", files=files, fetch_files=["out", "absent"])
    assert reply.json()["files"] == {"out": files["a/in"]}


@pytest.mark.parametrize(
    ("fields", "status", "says"),
    [
        ({"language": "cpp"}, 422, "runs only 'python', not 'cpp'"),
        ({"code": 5}, 422, "valid string"),
        ({"files": {"../out": ""}}, 422, "inside the scratch folder"),
        ({"files": {"a": "x"}}, 422, "base64"),
        ({"fetch_files": ["/etc/hostname"]}, 422, "inside the scratch folder"),
        ({"run_timeout": 61}, 422, "at most 60 seconds"),
        ({"memory_limit_MB": 10_000}, 422, "at most 4096 MB"),
        ({"stdin": "x" * 2_000_000}, 413, "at most 1 MB"),
    ],
)
def test_refusals(url, fields, status, says):
    reply = post(url, **fields)
    assert reply.status_code == status
    assert says in reply.text


def test_a_body_of_unstated_length_is_limited_too(url):
    body, headers = (b" " * 100_000 for _ in range(11)), {"Content-Type": "application/json"}
    assert requests.post(f"{url}/run_code", body, headers=headers).status_code == 413


def test_the_token(url, monkeypatch):
    bare = url.replace(f"prm:{TOKEN}@", "")
    assert [post(bare).status_code, post(url.replace(TOKEN, "guess")).status_code] == [401, 401]
    assert [requests.get(f"{bare}/{path}").status_code for path in ("metrics", "health")] == [401, 200]
    assert requests.get(f"{bare}/v1/ping").json() == "pong"
    with pytest.raises(SandboxUnavailable, match="401"):
        open_sandbox(bare)
    monkeypatch.setenv("PRM_SANDBOX_TOKEN", TOKEN)
    with open_sandbox(bare) as sandbox:
        job = Job("open('b', 'wb').write(open('a', 'rb').read())", files={"a": b"\xff\xfe"}, fetch=("b",))
        assert sandbox.run(job).files == {"b": b"\xff\xfe"}


def test_no_other_address_is_served_without_a_token():
    environment = os.environ | {"PRM_SANDBOX_TOKEN": ""}
    done = subprocess.run(
        [sys.executable, "-m", "prm_sandbox", "serve", "--host", "0.0.0.0"],
        capture_output=True,
        text=True,
        env=environment,
        timeout=30,
    )
    assert done.returncode == 2
    assert "set PRM_SANDBOX_TOKEN" in done.stderr


def test_metrics_and_specification(url):
    post(url)
    before = metric(url, 'prm_runs_total{ending="exited"}')
    post(url)
    assert metric(url, 'prm_runs_total{ending="exited"}') == before + 1
    assert {"/run_code", "/v1/run", "/health"} < requests.get(f"{url}/openapi.json").json()["paths"].keys()


def test_the_factory_verifies_through_a_url(url, capsys):
    cases = shared_file("cases/code.jsonl")
    assert main(["verify", "--tasks", str(cases), "--sandbox", f"{url}/run_code"]) == 0
    printed = capsys.readouterr()
    expected = [json.loads(line)["expected"] for line in cases.read_text().splitlines()]
    assert [json.loads(line)["passed"] for line in printed.out.splitlines()] == expected
    assert TOKEN not in printed.err


def test_overload_gets_a_504_and_shutdown_finishes_what_has_begun():
    flags = "--sandbox-workers", "1", "--queue", "1", "--queue-seconds", "1"
    with serving(*flags) as service, ThreadPoolExecutor() as threads:
        url = service.url
        for headers in {"Origin": "http://page.invalid"}, {"Host": "page.invalid"}:
            assert requests.post(f"{url}/run_code", json={}, headers=headers).status_code == 403
        running = threads.submit(post, url, "import time; time.sleep(4); print(42)")
        wait_until(lambda: metric(url, "prm_running") == 1)
        waiting = threads.submit(post, url)
        wait_until(lambda: metric(url, "prm_waiting") == 1)
        for reply, reason in (post(url), "the queue is full"), (waiting.result(), "no worker came free in time"):
            assert (reply.status_code, reply.json()["detail"]) == (504, reason)
        children = psutil.Process(service.pid).children(recursive=True)
        service.terminate()
        assert running.result().json()["run_result"]["stdout"] == "42\n"
        service.wait()
    assert not any(child.is_running() for child in children)
