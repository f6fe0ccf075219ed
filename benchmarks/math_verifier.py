"""The math verifier beside Math-Verify: accuracy, and checks a second as a whole process on one core."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

FILES = {
    "cases/math.jsonl": "expected",
    "data/math/processbench.jsonl": "final_answer_correct",
    "data/math/model_responses.jsonl": None,
}


def read(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line) for line in file]


def run_peer(path):
    """Math-Verify as its README has it, with each reference parsed once."""
    from functools import cache

    from math_verify import parse, verify

    reference = cache(lambda answer: parse(answer if "$" in answer else f"${answer}$"))
    for row in read(path):
        response = row["response"] if "response" in row else "\n\n".join(row["steps"])
        print(json.dumps({"passed": bool(verify(reference(str(row["answer"])), parse(response)))}))


def timed(command, repeats):
    """The verdicts, and the best time. Each process starts with nothing cached."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        output = subprocess.run([sys.executable, *command], capture_output=True, text=True, check=True).stdout
        times.append(time.perf_counter() - start)
    return [json.loads(line)["passed"] for line in output.splitlines()], min(times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path, help="the folder that holds " + ", ".join(FILES))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--peer", action="store_true", help="print Math-Verify's verdicts on one file")
    args = parser.parse_args()
    if args.peer:
        run_peer(args.shared)
        return
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| file | verifier | checks/s | accepted, labelled wrong | rejected, labelled right | undecided |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, label in FILES.items():
        path = args.shared / name
        commands = {
            "prm_factory": ["-m", "prm_factory", "verify", "--tasks", path],
            "Math-Verify": [__file__, path, "--peer"],
        }
        for verifier, command in commands.items():
            verdicts, seconds = timed(command, args.repeats)
            pairs = [(verdict, row.get(label)) for verdict, row in zip(verdicts, read(path), strict=True)]
            errors = [pairs.count((True, False)), pairs.count((False, True))] if label else ["-", "-"]
            cells = [path.name, verifier, f"{len(pairs) / seconds:,.0f}", *errors, verdicts.count(None)]
            print(f"| {' | '.join(map(str, cells))} |", flush=True)


if __name__ == "__main__":
    main()
