"""A simulation: each budget's F1 and tokens under the simulated policy, averaged over recovery rates and seeds."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import fmean

RATES = (0.02, 0.1, 0.25)
ROLLOUT = (
    "-m prm_factory rollout --tasks {tasks} --engine {url} --out {out} --model HuggingFaceTB/SmolLM2-135M-Instruct"
)


def simulate(shared, budget, rate, seed):
    tool = [sys.executable, shared / "tools/simulated_policy.py", shared / "data/math/processbench.jsonl"]
    command = [*tool, "--recovery", rate, "--seed", seed, "--", sys.executable, *ROLLOUT.split(), "--budget", budget]
    found = json.loads(subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout)
    return {budget if name == "command" else name: score for name, score in found.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[11, 12, 13])
    parser.add_argument("--budgets", nargs="+", default=["full", "adaptive"])
    args = parser.parse_args()
    runs = {(rate, seed): {} for rate in RATES for seed in args.seeds}
    for (rate, seed), found in runs.items():
        for budget in args.budgets:
            found |= simulate(args.shared, budget, rate, seed)
    print("| method | F1 at each rate | mean F1, by seed | times fewer tokens than every_step_k8, by seed |")
    for name in next(iter(runs.values())):
        by_rate = [f"{fmean(runs[rate, seed][name]['f1'] for seed in args.seeds):.1f}" for rate in RATES]
        by_seed = [f"{fmean(runs[rate, seed][name]['f1'] for rate in RATES):.1f}" for seed in args.seeds]
        tokens = [
            [sum(runs[rate, seed][n]["tokens"] for rate in RATES) for n in ("every_step_k8", name)]
            for seed in args.seeds
        ]
        savings = [f"{baseline / own:.2f}" for baseline, own in tokens]
        print(f"| {name} | {' / '.join(by_rate)} | {', '.join(by_seed)} | {', '.join(savings)} |")


if __name__ == "__main__":
    main()
