"""The `verify` command."""

import gc
import json
import sys
from argparse import Namespace
from collections import Counter
from itertools import islice

from prm_tasks import read_tasks
from prm_verifiers import verify


def run(args: Namespace) -> None:
    gc.set_threshold(100_000)  # the checks make many small objects and few cycles
    statuses: Counter[str] = Counter()
    for task in islice(read_tasks(args.tasks, needs="response", subset=args.subset, split=args.split), args.limit):
        for number, response in enumerate(task.given_texts):
            verdict = verify(task, response, finished=task.finished)
            statuses[verdict.status] += 1
            record = {
                "id": task.id,
                "response_idx": number,
                "status": verdict.status,
                "passed": verdict.passed,
                "reward": verdict.reward,
                "answer": verdict.answer,
                "detail": verdict.detail,
            }
            sys.stdout.write(json.dumps(record) + "\n")
    sys.stdout.flush()
    print(", ".join(f"{count:,} {status}" for status, count in statuses.most_common()), file=sys.stderr)
