"""Many mixed runs at once, with hogs among them and workers killed midway. Fails on a wrong verdict or a leak."""

import os
import random
import sys
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil

import docker
from prm_sandbox.walls.containers import LABEL
from prm_tasks import parse_task
from prm_verifiers import Verifier

HOG_SHARE = 0.005
HOGS = {
    "while True: pass": "timeout",
    "import time; time.sleep(999)": "timeout",
    "kept = []\n    while True: kept.append(bytearray(10**7))": "memory_limit",
    "while True: print('x' * 9999)": "output_limit",
    "import os\n    while True: os.fork()": "runtime_error",
}
SMALL = {
    "return x + {n}": "passed",
    "open('left', 'x').close(); return x + {n}": "passed",  # fails if an earlier run's file is still there
    "return x + {n} + 1": "wrong_answer",
    "return x // 0": "runtime_error",
    "import os; os._exit(0)": "runtime_error",
}


def check(number):
    """Each run has an answer of its own, so a reply that reached the wrong caller would show."""
    chance = random.Random(number)
    body, status = chance.choice(list((HOGS if chance.random() < HOG_SHARE else SMALL).items()))
    code = f"def f(x):\n    {body.format(n=number)}\n"
    shape = chance.randrange(3)
    if shape == 0:
        return {"test_list": [f"assert f(1) == {number + 1}"]}, code, status
    if shape == 1:
        return {"input_output": {"fn_name": "f", "inputs": [[1]], "outputs": [number + 1]}}, code, status
    row = {"input_output": {"inputs": ["1"], "outputs": [str(number + 1)]}}
    return row, f"{code}print(f(int(input())))", "wrong_answer" if "_exit" in body else status


def containers():
    with closing(docker.from_env()) as client:
        return client.api.containers(all=True, filters={"label": f"{LABEL}={os.getpid()}"})


def kill_a_worker(wall):
    """It tries until it has found one that is alive."""
    while True:
        with suppress(IndexError, OSError, psutil.NoSuchProcess):
            if wall == "local":
                return psutil.Process().children()[0].kill()
            with closing(docker.from_env()) as client:
                return client.api.kill(containers()[0]["Id"])
        time.sleep(0.05)


def leftovers(wall):
    me = psutil.Process()
    return {
        "processes": len(me.children(recursive=True)),
        "descriptors": me.num_fds(),
        "containers": 0 if wall == "local" else len(containers()),
        "folders": len(list(Path(tempfile.gettempdir()).glob("prm-sandbox-*"))),
    }


def soak(wall, runs, at_once):
    """The wrong verdicts, and what has leaked."""
    before = leftovers(wall)

    def judge(number):
        if number in (runs // 3, runs // 2):
            kill_a_worker(wall)
        row, code, expected = check(number)
        return expected, verifier.verify(parse_task(row), code).status

    with Verifier(wall) as verifier, ThreadPoolExecutor(at_once) as threads:
        outcomes = Counter(threads.map(judge, range(runs)))
    wrong = {pair: count for pair, count in outcomes.items() if pair[0] != pair[1]}
    return wrong, {name: count - before[name] for name, count in leftovers(wall).items() if count > before[name]}


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("wall", choices=["local", "docker", "gvisor"])
    parser.add_argument("--runs", type=int, default=20_000)
    parser.add_argument("--at-once", type=int, default=128)
    args = parser.parse_args()
    start = time.monotonic()
    wrong, leaked = soak(args.wall, args.runs, args.at_once)
    print(f"{args.wall}: {args.runs:,} runs in {time.monotonic() - start:.0f} s; wrong {wrong}; leaked {leaked}")
    return bool(wrong or leaked)


if __name__ == "__main__":
    sys.exit(main())
