"""The `evaluate` command."""

import json
from argparse import Namespace
from collections import defaultdict
from itertools import islice
from typing import Any

from rich.table import Table

from prm_factory.cli.console import console, percent, plain, warn
from prm_factory.cli.display import RunDisplay, resumable
from prm_factory.cli.flags import config_from, default_folder, reading
from prm_factory.engines.choice import needing_extra
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UsageError
from prm_factory.evaluation.first_errors import evaluation, first_below, step_auc
from prm_factory.files import PRM, file_in
from prm_factory.judging.asking import ask_panel
from prm_factory.judging.critic import criticism
from prm_factory.judging.options import JudgeOptions, parse_seats
from prm_factory.judging.questions import critique
from prm_factory.runs.store import open_store
from prm_tasks.labelled import Labelled, read_labelled


def run(args: Namespace) -> None:
    if sum(map(bool, (args.run, args.prm, args.judges))) != 1:
        raise UsageError("name one thing to evaluate: --run, --prm or --judge")
    given = list(islice(read_labelled(file_in(args.source, PRM), **reading(args)), args.limit))
    if not (truth := [solution for solution in given if solution.first_error is not None]):
        raise UsageError(f"{args.source} has no solution whose first error, or lack of one, is known")
    found = (_of_run if args.run else _of_prm if args.prm else _of_judges)(truth, args)
    print(json.dumps(found | {"without_true_label": len(given) - len(truth)}, indent=2))

    table = Table("", "erroneous", "clean", "F1", "95% interval", "by guessing", box=None, pad_edge=False)
    for name, row in (found["subsets"] | {"all": found}).items():
        f1 = (
            ("-",)
            if row["f1"] is None
            else (f"{row['f1']:.1%}", "{:.1%} to {:.1%}".format(*row["f1_interval"]), f"{row['guessing_f1']:.1%}")
        )
        table.add_row(plain(name), percent(row["erroneous"]), percent(row["clean"]), *f1)
    console.print(table)
    if found["no_opinion"]:
        console.print(f"{found['no_opinion']:,} solutions got no opinion, and count as misses")
    if found.get("not_in_run"):
        warn(f"{found['not_in_run']:,} solutions are not in the run, and are left out")


def _of_run(truth: list[Labelled], args: Namespace) -> dict[str, Any]:
    def squeezed(*texts: str) -> tuple[str, ...]:
        return tuple(" ".join(text.split()) for text in texts)

    by_steps = defaultdict(list)
    for own in read_labelled(file_in(args.run, PRM)):
        by_steps[squeezed(*own.steps)].append(own)
    both = []
    for solution in truth:
        # Outside math, a run's problem also has the instruction.
        alike = [
            o for o in by_steps[squeezed(*solution.steps)] if squeezed(solution.problem)[0] in squeezed(o.problem)[0]
        ]
        both += [(solution, min(alike, key=lambda own: len(own.problem)))] if alike else []
    if not both:
        raise UsageError(f"{args.run} has none of these solutions; make it with `rollout --tasks {args.source}`")
    found = evaluation([(solution, own.first_error) for solution, own in both]) | {"not_in_run": len(truth) - len(both)}
    agreed = [(solution, own.first_error) for solution, own in both if own.judges_agree]
    return found | ({"consensus": evaluation(agreed)} if agreed else {})


def _of_prm(truth: list[Labelled], args: Namespace) -> dict[str, Any]:
    with needing_extra("torch"):
        from prm_factory.training.scorer import Scorer
    if not (scorer := Scorer(args.prm)).scores_steps:
        raise UsageError(f"{args.prm} is an outcome model, which scores no steps; measure it with `score`")
    scores = scorer.score([(solution.problem, solution.steps) for solution in truth])
    outcomes = [(solution, first_below(found, args.threshold)) for solution, found in zip(truth, scores, strict=True)]
    return evaluation(outcomes) | {"step_auc": step_auc(truth, scores)}


def _of_judges(truth: list[Labelled], args: Namespace) -> dict[str, Any]:
    """They are not shown the answer, as in published figures."""
    seats, folder = parse_seats(args.judges, JudgeOptions()), args.out or default_folder("judged", args.source)
    questions = [critique(solution.problem, "", solution.steps) for solution in truth]
    with open_store(folder, create=True) as store, resumable(folder):
        with RunDisplay("replies") as display:
            ask_panel(seats, lambda: questions, store.replies, config_from(args, EngineOptions()), display)
        opinions = [criticism(question, [seat.judge for seat in seats], store.replies.answer) for question in questions]
    return evaluation([(solution, opinion.first_error) for solution, opinion in zip(truth, opinions, strict=True)])
