"""How often the first error is found where the given labels put it, as ProcessBench measures it."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import numpy as np

from prm_factory.stats import Share
from prm_tasks.labelled import NO_ERROR, Labelled

Prediction = int | None  # a step from 1, or NO_ERROR; None is no opinion, which counts as a miss
Outcomes = Sequence[tuple[Labelled, Prediction]]

_RESAMPLES = 10_000
_SUBSET = re.compile(r"([A-Za-z]\w*)-\d+")  # of ProcessBench's ids


def first_below(scores: Sequence[float | None], threshold: float) -> Prediction:
    for number, score in enumerate(scores, 1):
        if score is None or score < threshold:
            return None if score is None else number
    return NO_ERROR


def evaluation(outcomes: Outcomes) -> dict[str, Any]:
    subsets = defaultdict(list)
    for outcome in outcomes:
        if named := _SUBSET.fullmatch(outcome[0].id):
            subsets[named[1]].append(outcome)
    by_subset = {name: _scored(found) for name, found in subsets.items()} if len(subsets) > 1 else {}
    return _scored(outcomes) | {"subsets": by_subset}


def step_auc(solutions: Sequence[Labelled], scores: Sequence[Sequence[float | None]]) -> float | None:
    """The chance that a sound step outscores a first error. It needs no threshold, and guessing gets 0.5."""
    from scipy.stats import mannwhitneyu

    sound: list[float] = []
    wrong: list[float] = []
    for solution, found in zip(solutions, scores, strict=True):
        for number, score in enumerate(found[: solution.first_error or None], 1):
            if score is not None:
                (wrong if number == solution.first_error else sound).append(score)
    return round(float(mannwhitneyu(sound, wrong).statistic) / len(sound) / len(wrong), 4) if sound and wrong else None


def _scored(outcomes: Outcomes) -> dict[str, Any]:
    erroneous, clean = Share(), Share()
    for solution, predicted in outcomes:
        (erroneous if solution.first_error else clean).add(predicted == solution.first_error)
    record = {
        "solutions": len(outcomes),
        "no_opinion": sum(predicted is None for _, predicted in outcomes),
        "erroneous": erroneous.as_record(),
        "clean": clean.as_record(),
    }
    if not (erroneous.of and clean.of):
        return record | dict.fromkeys(("f1", "f1_interval", "guessing_f1"))
    # From each accuracy's Jeffreys posterior, which unlike a bootstrap has some width when all are right.
    chance = np.random.default_rng(0)
    draws = _f1(*(chance.beta(s.count + 0.5, s.of - s.count + 0.5, _RESAMPLES) for s in (erroneous, clean)))
    f1, (low, high) = (
        float(_f1(erroneous.count / erroneous.of, clean.count / clean.of)),
        np.quantile(draws, [0.025, 0.975]),
    )
    # A guesser picks a step at random, and calls as many solutions clean as gives it the best F1.
    lucky = fmean(1 / len(solution.steps) for solution, _ in outcomes if solution.first_error)
    return record | {
        "f1": round(f1, 4),
        "f1_interval": [round(min(float(low), f1), 4), round(max(float(high), f1), 4)],
        "guessing_f1": round(2 * lucky / (1 + lucky**0.5) ** 2, 4),
    }


def _f1(one: Any, other: Any) -> Any:
    return 2 * one * other / np.maximum(one + other, 1e-12)
