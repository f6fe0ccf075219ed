"""Time and peak memory of `curate`, with every filter on, for pairs made of ProcessBench's sentences."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from random import Random

FLAGS = "--gap 1 3 --length-ratio 0.33 3 --normalise-length --cap 100000 --top 0.5"


def write_pairs(path, count, steps):
    """Four pairs to a prompt. One in twenty nearly repeats the one before it."""
    random, row = Random(0), {}
    with path.open("w") as file:
        for number in range(count):
            if number % 20 == 19:
                row |= {"chosen": f"{row['chosen']} Hope that helps."}
            else:
                prompt = row["prompt"] if number % 4 else f"Check {number}: {' '.join(random.choices(steps, k=2))}"
                sides = {
                    side: "\n\n".join(random.choices(steps, k=random.randint(2, 6))) for side in ("chosen", "rejected")
                }
                scores = {"chosen_score": random.uniform(3, 5), "rejected_score": random.uniform(1, 3.2)}
                row = {"prompt": prompt, **sides, **scores, "reward_margin": random.gauss(1, 1), "domain": number % 7}
            file.write(json.dumps(row) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("math", type=Path, help="the folder with processbench.jsonl and gsm8k_test.jsonl")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    args = parser.parse_args()
    steps = [step for line in (args.math / "processbench.jsonl").open() for step in json.loads(line)["steps"]]
    with tempfile.TemporaryDirectory() as folder:
        write_pairs(source := Path(folder, "in.jsonl"), args.pairs, steps)
        command = [
            "curate",
            source,
            "--out",
            Path(folder, "out"),
            "--against",
            args.math / "gsm8k_test.jsonl",
            *FLAGS.split(),
        ]
        start = time.perf_counter()
        subprocess.run([sys.executable, "-m", "prm_factory", *command], check=True)
        seconds, peak = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 2**20
        print(
            f"{args.pairs:,} pairs, {source.stat().st_size / 1e9:.2f} GB: {seconds:.0f} s, {peak:.2f} GiB at the peak"
        )


if __name__ == "__main__":
    main()
