"""How often choosing among n solutions gives a right one: by a reward model, by majority, and at best."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import combinations, groupby
from random import Random
from statistics import fmean, stdev
from typing import Any, NamedTuple

from prm_factory.preferences.groups import pass_at_k

AGGREGATES: dict[str, Callable[[Sequence[float]], float]] = {
    "min": min,
    "product": math.prod,
    "mean": fmean,
    "last": lambda scores: scores[-1],
}
_MOST_SUBSETS = 128


class Entrant(NamedTuple):
    score: float  # -inf if it has none
    passed: bool
    answer: int | None  # equal for equal answers; None if it gave none, and so has no vote


def best_of(entrants: Sequence[Entrant], n: int) -> float:
    """Exactly, over every n of them. Equal scores share the choice."""
    chance, below = 0.0, 0
    for _, level in groupby(sorted(entrants, key=lambda entrant: entrant.score), lambda entrant: entrant.score):
        passes = [entrant.passed for entrant in level]
        chance += (
            fmean(passes) * (math.comb(below + len(passes), n) - math.comb(below, n)) / math.comb(len(entrants), n)
        )
        below += len(passes)
    return chance


def majority(entrants: Sequence[Entrant], n: int) -> float:
    """Over every n of them, or a sample of those. Tied answers share the choice."""
    chance = Random(0)
    is_few = math.comb(len(entrants), n) <= _MOST_SUBSETS
    subsets = combinations(entrants, n) if is_few else (chance.sample(entrants, n) for _ in range(_MOST_SUBSETS))
    return fmean(map(_vote, subsets))


def pass_at(entrants: Sequence[Entrant], n: int) -> float:
    return pass_at_k(len(entrants), sum(entrant.passed for entrant in entrants), n)


def comparison(problems: Sequence[Sequence[Entrant]]) -> dict[str, Any]:
    """Each n is over the same problems: one with fewer solutions uses all that it has."""
    most = max(map(len, problems), default=0)
    methods = {"best_of_n": best_of, "majority": majority, "pass_at_n": pass_at}
    rows = []
    for n in sorted({1 << power for power in range(most.bit_length())} | {most} - {0}):
        rates = {name: [method(found, min(n, len(found))) for found in problems] for name, method in methods.items()}
        errors = {name: round(stdev(r) / len(r) ** 0.5, 4) if len(r) > 1 else None for name, r in rates.items()}
        rows.append({"n": n, **{name: round(fmean(r), 4) for name, r in rates.items()}, "standard_errors": errors})
    return {"problems": len(problems), "by_n": rows}


def _vote(entrants: Sequence[Entrant]) -> float:
    votes = Counter(entrant.answer for entrant in entrants if entrant.answer is not None)
    most = max(votes.values(), default=0)
    winners = [entrant.passed for entrant in entrants if entrant.answer is not None and votes[entrant.answer] == most]
    return fmean(winners) if winners else 0.0
