"""Checks a second behind each wall, beside running each solution with no isolation or in a container of its own.

The peers run the data sets' own reference solutions, never a model's code.
"""

import gzip
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from prm_sandbox import SandboxError
from prm_tasks import parse_task
from prm_verifiers import Verifier

WORKERS = len(os.sched_getaffinity(0))
PYTHON = os.path.realpath(sys.executable)
CONTAINER = ["docker", "run", "--rm", "-i", "--runtime=runsc", "--network=none", "prm-sandbox", "python3"]
CONTAINER_SAMPLE = 8  # every eighth solution, since each takes so long


def human_eval(folder):
    with gzip.open(folder / "HumanEval.jsonl.gz") as file:
        for row in map(json.loads, file):
            code = row["prompt"] + row["canonical_solution"]
            yield row, code, (f"{code}\n{row['test']}\ncheck({row['entry_point']})", "")


def apps(folder):
    for split, problems in json.loads((folder / "apps_passing.json").read_text()).items():
        for row in map(json.loads, (folder / f"apps_{split}.jsonl").read_text().splitlines()):
            solutions = json.loads(row.pop("solutions"))
            for code in [solutions[index] for index in problems.get(str(row["problem_id"]), [])][:6]:
                # `python -S` has neither numpy nor `exit`.
                if not re.search(r"numpy|\b(exit|quit)\(", code):
                    yield row, code, (code, json.loads(row["input_output"])["inputs"][0])


def per_solution(interpreter, items):
    def run(script, stdin):
        return subprocess.run([*interpreter, "-S", "-c", script], input=stdin.encode(), capture_output=True).returncode

    def work():
        with ThreadPoolExecutor(WORKERS) as threads:
            assert not any(threads.map(lambda item: run(*item[2]), items))
        return len(items)

    return work


def through(verifier, items, repeat=False):
    """Unless `repeat` is set, every round's tests differ by a comment, so that nothing prepared is used again."""

    def work():
        mark = "" if repeat else f"\n# {time.time_ns()}"
        rows = ((row | {"test": row["test"] + mark} if "test" in row else row, code) for row, code, _ in items)
        checks = ((parse_task(row), f"```python\n{code}\n```", None) for row, code in rows)
        assert all(verdict.passed for verdict in verifier.verify_all(checks))
        return len(items)

    return work


def command(wall, items, folder):
    path = folder / "tasks.jsonl"
    path.write_text("".join(json.dumps(row | {"response": f"```python\n{code}\n```"}) + "\n" for row, code, _ in items))

    def work():
        arguments = [sys.executable, "-m", "prm_factory", "verify", "--tasks", path, "--sandbox", wall]
        assert subprocess.run(arguments, capture_output=True).stdout.count(b'"passed": true') == len(items)
        return len(items)

    return work


def run_code(url, items):
    import requests

    def run(script, stdin):
        # As verl calls it: a new connection each time.
        return requests.post(f"{url}/run_code", json={"code": script, "stdin": stdin, "language": "python"}).json()

    def work():
        with ThreadPoolExecutor(4 * WORKERS) as threads:
            assert all(reply["status"] == "Success" for reply in threads.map(lambda item: run(*item[2]), items))
        return len(items)

    return work


@contextmanager
def service(package="prm_sandbox"):
    arguments = [sys.executable, "-m", package, "serve", "--port", "0", "--sandbox", "local"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield re.search(r"http://\S+", process.stderr.readline())[0]
        finally:
            process.terminate()


def compare(contenders, rounds):
    """Contenders take turns, so that a slow spell of the machine hits all of them. The median round counts."""
    rates = {name: [] for name in contenders}
    for _ in range(rounds + 1):
        for name, work in contenders.items():
            start = time.perf_counter()
            rates[name].append(work() / (time.perf_counter() - start))
    medians = {name: sorted(found[1:])[rounds // 2] for name, found in rates.items()}
    for name, rate in medians.items():
        print(f"  {name:38}{rate:8.1f} a second {rate / next(iter(medians.values())):6.2f}x", flush=True)


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder with HumanEval and APPS")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    for title, items in ("HumanEval", list(human_eval(args.data))), ("APPS, stdin", list(apps(args.data))):
        print(f"{title}: {len(items)} solutions, {WORKERS} workers")
        with (
            service() as url,
            tempfile.TemporaryDirectory() as folder,
            Verifier("local") as local,
            Verifier("docker") as docker,
            Verifier("gvisor") as gvisor,
            Verifier(url) as remote,
        ):
            contenders = {"python -S for each solution": per_solution([PYTHON], items)}
            for name, verifier in ("local", local), ("docker", docker), ("--sandbox URL", remote):
                if works(verifier):
                    contenders[name] = through(verifier, items)
                    if "test" in items[0][0]:
                        contenders[f"{name}, tasks seen before"] = through(verifier, items, repeat=True)
            contenders["/run_code, client included"] = run_code(url, items)
            contenders["verify command, 10 times the rows"] = command("local", items * 10, Path(folder))
            compare(contenders, args.rounds)
            if works(gvisor):
                peer = per_solution(CONTAINER, items[::CONTAINER_SAMPLE])
                compare({"a gVisor container for each solution": peer, "gvisor": through(gvisor, items)}, 1)


def works(verifier):
    try:
        return verifier.sandbox
    except SandboxError as error:
        print(f"  left out: {error}")


if __name__ == "__main__":
    main()
