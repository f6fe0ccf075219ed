"""Tokens a second through the `rollout` command, verification included: the torch engine beside vLLM.

Each task brings a solution in steps, so both engines roll out from the same prefixes. The figure is the run's own
`tokens_sampled` over `sampling_seconds`, which leaves loading and compiling out.

A shared machine's speed drifts by a fifth within minutes, so the two runs take turns: one is stopped while the other
works, and its clock stands still. Two copies of the large model do not fit in memory, so those run one after the other.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from ctypes.util import find_library
from functools import partial
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import psutil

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
TURNS = {"torch": 5, "vllm": 10}  # seconds, so that both end at about the same time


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


def contend(words):
    """`rollout`, with a clock that leaves out the seconds that the file beside its folder says it was stopped."""
    from prm_factory.cli import main

    stopped = Path(words[words.index("--out") + 1]).with_suffix(".stopped")

    def clock():
        stopped.with_suffix(".begun").touch()
        while True:
            before, now, after = stopped.read_text(), time.monotonic(), stopped.read_text()
            if before and before == after:
                return now - float(before)

    with ExitStack() as stack:
        stack.enter_context(patch("prm_factory.runs.generator.time", SimpleNamespace(monotonic=clock)))
        if "vllm" in words:
            from prm_factory.engines.vllm import VllmEngine

            stack.enter_context(patch("prm_factory.engines.vllm.VllmEngine", partial(VllmEngine, **VLLM_TUNING)))
        return main(words)


def best_dtype_here():
    from prm_factory.engines.loading import best_dtype, device_for

    return str(best_dtype(device_for("auto"))).removeprefix("torch.")


def vllm_preloads(python):
    """The allocator and the OpenMP runtime that vLLM asks for on a CPU, where they are installed."""
    libraries = [find_library("tcmalloc_minimal"), *Path(python).absolute().parents[1].glob("lib/libiomp5.so")]
    return ":".join(str(library) for library in libraries if library)


class Run:
    """Loads, and is stopped as soon as it samples."""

    def __init__(self, engine, tasks, flags, vllm_python):
        self._out, self._turn, self._stopped_for = tasks.with_name(engine), TURNS[engine], 0.0
        python, environment = sys.executable, os.environ
        if engine == "vllm":
            python, environment = vllm_python, os.environ | {"LD_PRELOAD": vllm_preloads(vllm_python)}
        command = [python, __file__, "rollout", "--tasks", tasks, "--out", self._out, "--engine", engine]
        self._out.with_suffix(".stopped").write_text("0")
        with self._out.with_suffix(".log").open("w") as log:
            self._process = subprocess.Popen(command + flags.split(), env=environment, stdout=log, stderr=log)
        while self.is_running and not self._out.with_suffix(".begun").exists():
            time.sleep(0.1)
        self._stop()

    @property
    def is_running(self):
        return self._process.poll() is None

    def take_turn(self):
        self._stopped_for += time.monotonic() - self._stopped_at
        self._out.with_suffix(".stopped").write_text(str(self._stopped_for))
        self._signal(signal.SIGCONT)
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(self._turn)
        self._stop()

    def speed(self):
        assert not self._process.returncode, self._out.with_suffix(".log").read_text()
        summary = json.loads((self._out / "summary.json").read_text())
        return summary["tokens_sampled"] / summary["sampling_seconds"]

    def _stop(self):
        self._signal(signal.SIGSTOP)
        self._stopped_at = time.monotonic()

    def _signal(self, number):
        if self.is_running:
            for process in (parent := psutil.Process(self._process.pid), *parent.children(recursive=True)):
                with suppress(psutil.NoSuchProcess):
                    process.send_signal(number)


def speeds(engines, *arguments):
    runs = {engine: Run(engine, *arguments) for engine in engines}
    while running := [run for run in runs.values() if run.is_running]:
        for run in running:
            run.take_turn()
    return {engine: run.speed() for engine, run in runs.items()}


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
            found = {}
            for engines in [["torch"], ["vllm"]] if model == LARGE else [["torch", "vllm"]]:
                found |= speeds(engines, tasks, flags, args.vllm_python)
        ours, theirs = found["torch"], found["vllm"]
        print(f"| {name} | {ours:.0f} | {theirs:.0f} | {ours / theirs:.2f}x |", flush=True)


if __name__ == "__main__":
    sys.exit(contend(sys.argv[1:]) if sys.argv[1:2] == ["rollout"] else main())
