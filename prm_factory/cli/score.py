"""The `score` command."""

import sys
from argparse import Namespace
from contextlib import ExitStack
from itertools import chain, groupby, islice
from pathlib import Path

from rich.table import Table

from prm_factory.cli.checking import verifier_for
from prm_factory.cli.console import console, warn
from prm_factory.cli.flags import config_from, reading
from prm_factory.engines.choice import needing_extra
from prm_factory.evaluation.attempts import attempts_in_run, attempts_in_tasks, parse_scorable
from prm_factory.evaluation.scoring import Scoring
from prm_factory.files import STORE, claim, replacing, write_line, write_summary
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import open_store
from prm_tasks.rows import read_as

_SCORES = "scores.jsonl"


def run(args: Namespace) -> None:
    if args.out:
        claim(args.out, "score", (_SCORES,), args.source)
    with ExitStack() as stack:
        if Path(args.source, STORE).is_file():
            rows = groupby(attempts_in_run(stack.enter_context(open_store(Path(args.source)))), lambda a: id(a.task))
            attempts = (attempt for _, row in islice(rows, args.limit) for attempt in row)
        else:
            settings = config_from(args, Settings())
            tasks = (task for _, task in read_as(args.source, parse_scorable, "tasks", **reading(args)))
            first = next(tasks)  # before the model, which takes far longer to load
            verifier = stack.enter_context(verifier_for(settings, args))
            attempts = (
                found for found in attempts_in_tasks(islice(chain([first], tasks), args.limit), settings, verifier)
            )
        with needing_extra("torch"):
            from prm_factory.training.scorer import Scorer
        scoring = Scoring(Scorer(args.prm), args.aggregate)
        if args.out:
            args.out.mkdir(parents=True, exist_ok=True)
        file = stack.enter_context(replacing(args.out / _SCORES)) if args.out else sys.stdout
        for record in scoring.records(attempts):
            write_line(file, record)
        summary = {"command": "score", "aggregate": args.aggregate, **scoring.summary()}
        if args.out:
            write_summary(args.out, summary)
    console.print(f"Scored {summary['solutions']:,} solutions; {summary['problems']:,} problems have verdicts")
    if summary["by_n"]:
        table = Table("n", "best of n", "majority", "pass@n", box=None, pad_edge=False)
        for row in summary["by_n"]:
            table.add_row(str(row["n"]), *(f"{row[name]:.1%}" for name in ("best_of_n", "majority", "pass_at_n")))
        console.print(table)
    if summary["without_score"]:
        warn(f"{summary['without_score']:,} solutions do not fit the model's context, and are never chosen")
