"""One batch of 512 completions through our rewards, in process and over HTTP, beside TRL's and verl's own.

verl's checker runs code unconfined, so the code is people's solutions from APPS, never a model's.
"""

import json
import os
import re
import subprocess
import sys
import time
from argparse import ArgumentParser
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from code_verifier import service
from prm_factory.rewards.trl import Reward
from prm_factory.rewards.verl import compute_score

BATCH = 512
WORKERS = len(os.sched_getaffinity(0))
PRIME_CODE = """
import json, multiprocessing, sys
from verl.utils.reward_score.prime_code import compute_score
multiprocessing.set_start_method("fork")  # the default under verl's own Python, and far faster for it
for line in sys.stdin:
    print(json.dumps([float(compute_score(*pair, continuous=True)[0]) for pair in json.loads(line)]), flush=True)
"""


def math_batches(data):
    """Each batch has responses of its own, so no cache has seen them."""
    rows = [json.loads(line) for line in (data / "math/processbench.jsonl").read_text().splitlines()]
    pairs = [("\n\n".join(row["steps"]), f"${row['answer']}$") for row in rows if row.get("answer")]
    return [pairs[start::3][:BATCH] for start in range(3)]


def code_batches(data):
    pairs = []
    for split, passing in json.loads((data / "code/apps_passing.json").read_text()).items():
        for row in map(json.loads, (data / f"code/apps_{split}.jsonl").read_text().splitlines()):
            solutions = json.loads(row["solutions"])
            pairs += [
                (f"```python\n{solutions[n]}\n```", row["input_output"])
                for n in passing.get(str(row["problem_id"]), [])
            ]
    # verl's checker waits out its time limits on solutions that read stdin in other ways, so it is spared those.
    pairs = [pair for pair in pairs if not re.search(r"stdin|open\(|os\.read|fileinput|threading", pair[0])]
    return [pairs[:BATCH], pairs[-BATCH:]]


def for_trl(column, **options):
    def run(batch):
        texts, truths = map(list, zip(*batch, strict=True))
        return Reward(**options)([""] * len(texts), texts, **{column: truths})

    return run


def for_verl(source, **options):
    """As verl calls it: for each sample, from a pool of threads."""

    def run(batch):
        with ThreadPoolExecutor(4 * WORKERS) as threads:
            scored = threads.map(lambda pair: compute_score(source, *pair, {}, unchecked_score=0, **options), batch)
            return [found["score"] for found in scored]

    return run


def accuracy_reward(batch):
    from trl.rewards import accuracy_reward

    return accuracy_reward([[{"content": text}] for text, _ in batch], [truth for _, truth in batch])


def prime_code(peers):
    """It gets a process for each core, as verl gives it actors."""

    def ask(peer, share):
        print(json.dumps(share), file=peer.stdin, flush=True)
        return json.loads(peer.stdout.readline())

    def run(batch):
        with ThreadPoolExecutor(WORKERS) as threads:
            return [*chain.from_iterable(threads.map(ask, peers, (batch[n::WORKERS] for n in range(WORKERS))))]

    return run


def compare(contenders, batches):
    for number, (name, run) in enumerate(contenders.items()):
        run([("```python\nprint(1)\n```", batches[0][0][1])] * 16)
        seconds, passes = [], 0
        for batch in batches:
            start = time.perf_counter()
            passes += run(batch).count(1.0)
            seconds.append(time.perf_counter() - start)
        if not number:
            peer = sum(seconds)
        mean = sum(seconds) / len(seconds)
        print(
            f"  {name:34}{mean:7.2f} s {BATCH / mean:8.0f} a second {peer / sum(seconds):6.1f}x {passes:5} passed",
            flush=True,
        )


def main():
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--walls", nargs="+", default=["local", "docker", "gvisor"])
    data = (args := parser.parse_args()).data
    with service("prm_factory") as url, ExitStack() as stack:
        print("math")
        ours = {"in process": for_trl("answer"), "over HTTP": for_trl("answer", url=url)}
        compare({"TRL's accuracy_reward": accuracy_reward} | ours, math_batches(data))
        print("code")
        ours = {f"in process, {wall}": for_trl("input_output", sandbox=wall) for wall in args.walls}
        ours |= {
            "over HTTP, local": for_trl("input_output", url=url),
            "as verl calls it, local": for_verl("apps", sandbox="local"),
        }
        command, pipes = [sys.executable, "-c", PRIME_CODE], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        peers = [stack.enter_context(subprocess.Popen(command, text=True, **pipes)) for _ in range(WORKERS)]
        compare({"verl's prime_code": prime_code(peers)} | ours, code_batches(data))


if __name__ == "__main__":
    main()
