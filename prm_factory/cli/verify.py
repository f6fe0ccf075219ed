"""The `verify` command."""

import json
import sys
from argparse import Namespace
from collections import Counter, deque
from collections.abc import Iterator
from itertools import islice

from prm_factory.cli.checking import verifier_for
from prm_factory.cli.flags import config_from, reading
from prm_factory.runs.settings import Settings
from prm_tasks import Task, read_tasks


def run(args: Namespace) -> None:
    statuses: Counter[str] = Counter()
    places: deque[tuple[str, int]] = deque()

    def checks() -> Iterator[tuple[Task, str, bool | None]]:
        for task in islice(read_tasks(args.tasks, needs="response", **reading(args)), args.limit):
            for number, response in enumerate(task.given_texts):
                places.append((task.id, number))
                yield task, response, task.finished

    with verifier_for(config_from(args, Settings()), args) as verifier:
        for verdict in verifier.verify_all(checks()):
            statuses[verdict.status] += 1
            task_id, number = places.popleft()
            sys.stdout.write(json.dumps({"id": task_id, "response_idx": number, **verdict.as_record()}) + "\n")
    sys.stdout.flush()
    print(", ".join(f"{count:,} {status}" for status, count in statuses.most_common()), file=sys.stderr)
