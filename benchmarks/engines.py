"""Tokens a second through the `rollout` command, verification included: the torch engine beside vLLM.

Each task brings a solution in steps, so both engines roll out from the same prefixes. The figure is the run's own
`tokens_sampled` over `sampling_seconds`, which leaves loading and compiling out.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from ctypes.util import find_library
from functools import partial
from itertools import islice
from pathlib import Path
from unittest.mock import patch

SMALL, LARGE = "HuggingFaceTB/SmolLM2-360M-Instruct", "HuggingFaceTB/SmolLM2-1.7B-Instruct"
STEPS = 4
# Name: model, problems, how many of them, k.
WORKLOADS = {
    "gsm8k": (SMALL, "gsm8k", 3, 64),
    "math": (SMALL, "math", 3, 64),
    "gsm8k-k8": (SMALL, "gsm8k", 12, 8),
    "gsm8k-1.7b": (LARGE, "gsm8k", 1, 64),
}
VLLM_TUNING = {"block_size": 32}


def gsm8k(folder):
    for row in map(json.loads, (folder / "gsm8k_test.jsonl").open()):
        *steps, answer = re.sub("<<.*?>>", "", row["answer"]).splitlines(keepends=True)
        if len(steps) == STEPS:
            yield {"problem": row["question"], "answer": answer, "steps": steps}


def math(folder):
    """Solutions of 1,800 to 2,400 characters, about ProcessBench's mean, in four even parts."""
    for row in map(json.loads, (folder / "processbench.jsonl").open()):
        steps = row["steps"]
        if row["id"].startswith("math") and len(steps) >= 2 * STEPS and 1800 <= sum(map(len, steps)) <= 2400:
            parts = [steps[n * len(steps) // STEPS : (n + 1) * len(steps) // STEPS] for n in range(STEPS)]
            yield {"problem": row["problem"], "answer": row["answer"], "steps": ["\n\n".join(part) for part in parts]}


def tuned_vllm(words):
    from prm_factory.cli import main
    from prm_factory.engines.vllm import VllmEngine

    with patch("prm_factory.engines.vllm.VllmEngine", partial(VllmEngine, **VLLM_TUNING)):
        return main(words)


def best_dtype_here():
    from prm_factory.engines.loading import best_dtype, device_for

    return str(best_dtype(device_for("auto"))).removeprefix("torch.")


def vllm_preloads(python):
    """The allocator and the OpenMP runtime that vLLM asks for on a CPU, where they are installed."""
    libraries = [find_library("tcmalloc_minimal"), *Path(python).absolute().parents[1].glob("lib/libiomp5.so")]
    return ":".join(str(library) for library in libraries if library)


def speed(engine, tasks, flags, args):
    out = tasks.with_name(engine)
    start, environment = [sys.executable, "-m", "prm_factory"], os.environ
    if engine == "vllm":
        start, environment = [args.vllm_python, __file__], os.environ | {"LD_PRELOAD": vllm_preloads(args.vllm_python)}
    command = [*start, "rollout", "--tasks", tasks, "--out", out, "--engine", engine, *flags.split()]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert not run.returncode, run.stderr
    summary = json.loads((out / "summary.json").read_text())
    return summary["tokens_sampled"] / summary["sampling_seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("math", type=Path, help="the folder with gsm8k_test.jsonl and processbench.jsonl")
    parser.add_argument("--vllm-python", default=sys.executable, help="an interpreter that has vLLM")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    args = parser.parse_args()
    dtype = best_dtype_here()
    print(f"{dtype}; vLLM preloads {vllm_preloads(args.vllm_python)}\n| workload | torch | vLLM | ratio |", flush=True)
    for name in args.only:
        model, source, count, k = WORKLOADS[name]
        flags = f"--model {model} --k {k} --max-tokens 128 --dtype {dtype} --context-length 2048"
        with tempfile.TemporaryDirectory() as folder:
            rows = islice({"gsm8k": gsm8k, "math": math}[source](args.math), count)
            (tasks := Path(folder, "tasks.jsonl")).write_text("".join(json.dumps(row) + "\n" for row in rows))
            ours, theirs = (speed(engine, tasks, flags, args) for engine in ("torch", "vllm"))
        print(f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f}x |", flush=True)


if __name__ == "__main__":
    sys.exit(tuned_vllm(sys.argv[1:]) if sys.argv[1:2] == ["rollout"] else main())
