"""Every command on a small input and on one ten times the usual size: seconds and peak memory.

Sampling is done by an instant engine, which hands back the ends of real solutions, each made distinct. So `rollout`
here is the pipeline alone: orchestration, decoding, math verification, storage and the output files.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import batched
from pathlib import Path
from unittest.mock import patch

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
K = 64
BURST = 8  # completions that end in one step of a busy engine


def instantly(solutions, *words):
    import asyncio

    from prm_factory.cli import main
    from prm_factory.engines.base import Completion, Engine
    from prm_factory.engines.chat import Reply

    class Instant(Engine):
        context_length, capacity = 8192, 256

        def __init__(self, codec):
            texts = [row["175b_verification"]["solution"] for row in rows_of(solutions)]
            self.bodies = [codec.encode(text.rpartition("\n")[0]) for text in texts]
            self.endings = [codec.encode(f"\nThe answer is: {number}") for number in range(8)]

        async def generate(self, request, deliver):
            made = [
                Completion(sample, self.bodies[seed % len(self.bodies)] + self.endings[seed >> 60], True)
                for sample, seed in request.seeds.items()
            ]
            for start in range(0, len(made), BURST):
                deliver(made[start : start + BURST])
                await asyncio.sleep(0)

        async def close(self):
            pass

    async def start(model, codec, options):
        return Instant(codec)

    class Judge(Instant):
        def __init__(self):
            pass

        async def reply(self, messages, seed):
            return Reply(f"Both were read with care.\n[[{'AB'[seed % 2]}]]", True, 9)

    async def seat(*_):
        return Judge()

    with patch("prm_factory.replicas.local.start_engine", start), patch("prm_factory.judging.asking._start", seat):
        return main(words)


def as_reward(file):
    from prm_factory.rewards.trl import Reward

    reward = Reward()
    for batch in batches_of(file):
        texts, answers = zip(*((text, row["answer"]) for row in batch for text in row["responses"]), strict=True)
        reward([""] * len(texts), list(texts), answer=list(answers))


def as_requests(file):
    import requests

    from code_verifier import service

    with service("prm_factory") as url:
        for batch in batches_of(file):
            requests.post(f"{url}/verify", json={"tasks": batch}).raise_for_status()


def as_scripts(count):
    from code_verifier import run_code, service

    with service() as url:
        run_code(url, [(None, None, (f"print({n} + int(input()))", "1")) for n in range(int(count))])()


def batches_of(path):
    with Path(path).open() as file:
        yield from batched(map(json.loads, file), 128)


def rows_of(path):
    with Path(path).open() as file:
        return [json.loads(line) for line in file]


def write(path, rows, count, make):
    with path.open("w") as file:  # line by line, since a child's peak memory starts from this process's
        file.writelines(json.dumps(make(rows[n % len(rows)], n)) + "\n" for n in range(count))
    return path


def timed(name, size, *command):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    assert not status, command
    size = size() if callable(size) else size
    print(f"| {name} | {size:,} | {seconds:.2f} | {size / seconds:,.0f} | {usage.ru_maxrss >> 10} |", flush=True)


def code_task(row, number):
    return row | {"response": f"```python\n{row['code']}\n```", "test_list": [*row["test_list"], f"# {number}"]}


def sql_task(row, number):
    return row | {"responses": [row["responses"][number % len(row["responses"])]]}


def schema_task(row, number):
    """A thousand schemas, each with many documents."""
    fields = {"question": {"type": "string", "minLength": number // 100 % 1000}, "answer": {"type": "string"}}
    return {"json_schema": {"properties": fields, "required": list(fields)}, "response": json.dumps(row)}


# Kind: its source, one task for so many of math's, and the row.
OTHER_KINDS = {
    "code": ("code/mbpp.jsonl", 10, code_task),
    "sql": ("sql/spider_dev.jsonl", 10, sql_task),
    "schema": ("math/gsm8k_test.jsonl", 1, schema_task),
}


def measure(data, folder, tasks, only):
    solutions = data / "math/gsm8k_model_solutions.jsonl"
    rows, factory = rows_of(solutions), ("-m", "prm_factory")

    def given(row, number):
        responses = [found["solution"] for found in row.values() if isinstance(found, dict)]
        return {
            "problem": f"{number}. {row['question']}",
            "answer": row["ground_truth"].rpartition("A: ")[2],
            "responses": responses,
        }

    def run(name, size, *command):
        if not only or name.split()[0] in only:
            timed(name, size, *command)

    file = write(folder / "given.jsonl", rows, tasks, given)
    run("verify math", 4 * tasks, *factory, "verify", "--tasks", file)
    run("reward function, math", 4 * tasks, __file__, "as_reward", file)
    run("serve /verify, math", 4 * tasks, __file__, "as_requests", file)
    run("serve /run_code", tasks // 10, __file__, "as_scripts", tasks // 10)
    checking = ("--sandbox", "local", "--databases", data / "sql/database")
    for kind, (source, share, make) in OTHER_KINDS.items():
        other = write(folder / f"{kind}.jsonl", rows_of(data / source), tasks // share, make)
        run(f"verify {kind}", tasks // share, *factory, "verify", "--tasks", other, *checking)
    pairing = (*factory, "rollout", "--tasks", file, "--k", 0, "--out", folder / "given")
    run("given responses to pairs", tasks, *pairing)
    run("given again, resuming", tasks, *pairing)
    run("given exported as dpo", tasks, *factory, "export", folder / "given", "--format", "dpo")
    run("given curated", tasks, *factory, "curate", folder / "given", "--out", folder / "curated")
    judging = ("judge", folder / "given", "--judge", "instant", "--out", folder / "judged")
    run("given judged", tasks, __file__, "instantly", solutions, *judging)

    problems = write(
        folder / "problems.jsonl",
        rows,
        tasks // 40 + 1,
        lambda row, n: {"problem": f"{n}. {row['question']}", "answer": 3},
    )
    for budget in ("full", "adaptive"):
        out = folder / budget

        def rollouts(out=out):
            return json.loads((out / "summary.json").read_text())["rollouts"]

        flags = ("--tasks", problems, "--model", MODEL, "--engine", "torch", "--k", K, "--budget", budget, "--out", out)
        run(f"{budget} rollouts", rollouts, __file__, "instantly", solutions, "rollout", *flags)
        if out.exists():
            seconds = json.loads((out / "summary.json").read_text())["sampling_seconds"]
            print(f"| first request to last | {rollouts():,} | {seconds:.2f} | {rollouts() / seconds:,.0f} | |")
    run("full regraded", lambda: rollouts(folder / "full"), *factory, "regrade", folder / "full")
    run(
        "full exported as stepwise",
        lambda: rollouts(folder / "full"),
        *factory,
        "export",
        folder / "full",
        "--format",
        "stepwise",
    )
    if (store := folder / "full/store.sqlite").exists():
        summary = json.loads((folder / "full/summary.json").read_text())
        per_rollout = store.stat().st_size / summary["rollouts"], summary["tokens_sampled"] / summary["rollouts"]
        print("| store: {:.0f} bytes for a rollout of {:.0f} tokens | | | | |".format(*per_rollout))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tasks", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--only", nargs="+", choices=["verify", "reward", "serve", "given", "full", "adaptive"])
    parser.add_argument("--keep", type=Path, help="leave the files in this folder")
    args = parser.parse_args()
    print("| job | items | seconds | a second | peak MiB |\n| --- | --- | --- | --- | --- |")
    timed("--help", 1, "-m", "prm_factory", "--help")
    for tasks in args.tasks:
        with tempfile.TemporaryDirectory() as folder:
            measure(args.data, args.keep or Path(folder), tasks, args.only)


if __name__ == "__main__":
    children = {job.__name__: job for job in (instantly, as_reward, as_requests, as_scripts)}
    sys.exit(children[sys.argv[1]](*sys.argv[2:]) if sys.argv[1:] and sys.argv[1] in children else main())
