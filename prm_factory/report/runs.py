"""The report of a run, from its output files."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from prm_factory.files import PAIRS, PRM, Record
from prm_factory.preferences.length import length_of
from prm_factory.report.page import Chart, Listing, Page
from prm_factory.report.sample import Sample
from prm_factory.stats import Share
from prm_tasks.conversations import said

_SOLUTIONS_SHOWN, _PAIRS_SHOWN = 200, 100
_LAST_BAR = 12


def run_page(summary: Record, folder: Path) -> Page:
    solutions, pairs = Sample(_SOLUTIONS_SHOWN), Sample(_PAIRS_SHOWN)
    errors, unplaced = Counter[int](), 0
    for record in map(json.loads, solutions.lines_of(folder / PRM)):
        if record["first_error"]:
            errors[min(record["first_error"], _LAST_BAR)] += 1
        unplaced += record["passed"] is False and not record["first_error"]
    lengths, longer = Counter[str](), Share()
    for pair in map(json.loads, pairs.lines_of(folder / PAIRS)):
        chosen, rejected = (length_of(said(pair[side])) for side in ("chosen", "rejected"))
        lengths.update(chosen=chosen, rejected=rejected)
        if chosen != rejected:
            longer.add(chosen > rejected)
    places = {f"step {n}{'+' * (n == _LAST_BAR)}": errors[n] for n in range(1, max(errors, default=0) + 1)}
    return Page(
        f"Run {folder.absolute().name}",
        {
            "tasks": f"{summary['tasks']:,}",
            "solutions": f"{summary['solutions']:,}",
            "pairs": f"{summary['pairs']:,}",
            "rollouts": f"{summary['rollouts']:,}",
            "of them cut off": f"{_cut_off(summary):.1%}",
            "tokens spent": f"{summary['tokens_sampled']:,}",
            "tokens saved, roughly": f"{summary.get('tokens_saved', 0):,}",
        },
        list(_warnings(summary, longer)),
        [
            Chart("Pass rates", {f"pass@{k}": rate for k, rate in summary["pass_at_k"].items()}, "{:.0%}", 1),
            Chart("Verdicts", dict(Counter(summary["solution_statuses"]).most_common())),
            Chart("Step labels", summary["labels"]),
            Chart("First error", places | ({"not placed": unplaced} if unplaced else {})),
            Chart("Mean length, in bytes", {side: total / pairs.seen for side, total in lengths.items()}),
            Chart("Rollouts and judges", summary.get("consensus", {})),
        ],
        [
            Listing("Solutions", "solution", solutions.rows, solutions.seen),
            Listing("Pairs", "pair", pairs.rows, pairs.seen),
        ],
    )


def _cut_off(summary: Record) -> float:
    return float(summary["rollouts_cut_off"] / max(summary["rollouts"], 1))


def _warnings(summary: Record, longer: Share) -> Iterator[str]:
    labels, rate = summary["labels"], summary["pass_at_k"].get("1")
    sure = labels["correct"] + labels["incorrect"]
    if left := summary["tasks_skipped"] + summary["tasks_pending"]:
        yield f"{left:,} tasks were skipped or are unfinished. summary.json has the reasons."
    solutions_cut_off = summary["solution_statuses"].get("cut_off", 0) / max(summary["solutions"], 1)
    if (cut_off := max(_cut_off(summary), solutions_cut_off)) > 0.1:
        yield f"{cut_off:.0%} of samples were cut off, and have no verdict. A higher --max-tokens labels more."
    if rate is not None and not 0.05 <= rate <= 0.95:
        yield f"{rate:.0%} of samples pass, so there is little to compare. Check the references and the problems."
    if summary["settings"]["k"] and (doubt := labels["uncertain"] / max(sure + labels["uncertain"], 1)) > 0.3:
        yield f"{doubt:.0%} of steps are uncertain. Pick problems that the model solves more often, or raise --k."
    if sure >= 20 and not 0.1 <= labels["correct"] / sure <= 0.9:
        yield f"{labels['correct'] / sure:.0%} of labels are correct, so a model can learn to always say the same."
    if longer.is_lopsided:
        yield f"Chosen is the longer in {longer.count / longer.of:.0%} of pairs, so a model can learn length instead."
