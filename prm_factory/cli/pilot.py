"""`rollout --dry-run`."""

import json
import tempfile
from argparse import Namespace
from collections.abc import Iterable, Iterator
from datetime import timedelta
from heapq import nsmallest
from pathlib import Path
from random import Random

from prm_factory.cli.console import console
from prm_factory.cli.flags import config_from
from prm_factory.cli.running import run_job
from prm_factory.judging.options import Panel
from prm_factory.runs.projection import project
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import open_store
from prm_tasks import Task


def dry_run(tasks: Iterable[Task], panel: Panel, args: Namespace) -> None:
    settings, seen = config_from(args, Settings()), set[int]()

    def distinct() -> Iterator[Task]:
        """A repeated row costs nothing."""
        for task in tasks:
            if (key := hash((task.problem, repr(task.messages), *task.given_texts))) not in seen:
                seen.add(key)
                yield task

    chance = Random(settings.seed)
    pilot = nsmallest(args.dry_run, distinct(), key=lambda _: chance.random())
    task_count = len(seen)
    with tempfile.TemporaryDirectory() as folder, open_store(Path(folder), create=True) as store:
        store.set_panel(panel)
        found = run_job(store, store.begin(settings, pilot), args, lambda job: project(job, store, task_count))
    print(json.dumps(found, indent=2))
    console.print(
        f"From {len(pilot)} of {task_count:,} tasks, at the pilot's {found['tokens_per_second']:,.0f} tokens/s:"
    )
    for budget in ("full", "adaptive"):
        tokens, (low, high), seconds = found[budget].values()
        console.print(f"  {budget:9}{tokens:,} tokens ({low:,} to {high:,}), {timedelta(seconds=seconds)}")
