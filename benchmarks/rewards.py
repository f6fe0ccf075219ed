"""One batch of 512 completions through our rewards, in process and over HTTP, beside TRL's and verl's own.

verl's checker runs code unconfined, so the code is people's solutions from APPS, never a model's.
"""

import json
import multiprocessing
import os
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from itertools import islice
from pathlib import Path

from code_verifier import service
from prm_factory.rewards.trl import Reward
from prm_factory.rewards.verl import compute_score

BATCH = 512
WORKERS = len(os.sched_getaffinity(0))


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
    return [list(islice(pairs, start, start + BATCH)) for start in (0, 395, 790)]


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


def prime_code(pair):
    from verl.utils.reward_score import prime_code

    return float(prime_code.compute_score(*pair, continuous=True)[0])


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
    # verl's checker forks twice for each sample. It gets a process for each core, as verl gives it actors.
    spawn = multiprocessing.get_context("spawn")
    with (
        service("prm_factory") as url,
        ProcessPoolExecutor(WORKERS, spawn, multiprocessing.set_start_method, ("fork", True)) as pool,
    ):
        print("math")
        ours = {"in process": for_trl("answer"), "over HTTP": for_trl("answer", url=url)}
        compare({"TRL's accuracy_reward": accuracy_reward} | ours, math_batches(data))
        print("code")
        ours = {f"in process, {wall}": for_trl("input_output", sandbox=wall) for wall in args.walls}
        ours |= {
            "over HTTP, local": for_trl("input_output", url=url),
            "as verl calls it, local": for_verl("apps", sandbox="local"),
        }
        compare({"verl's prime_code": lambda batch: list(pool.map(prime_code, batch))} | ours, code_batches(data))


if __name__ == "__main__":
    main()
