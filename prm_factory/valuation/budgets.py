"""Where a wrong solution's next rollouts go, under the budgets that do not give every step k."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from prm_factory.valuation.change_point import VALUES, by_first_error, posterior
from prm_factory.valuation.labels import Counts, readings, successes_needed

WAVE = 2  # rollouts

_SETTLED = 0.8  # the chance that the first error is where it seems to be
_LEAST_GAIN = 0.015  # nats about the first error, for as many tokens as one rollout from the bare problem takes
_BARGAIN = 0.065  # worth having even when it is settled
_HOPELESS = 24  # rollouts from the bare problem, with no success there or anywhere

# [value, successes in a wave]
_OUTCOMES = np.array([math.comb(WAVE, s) * VALUES**s * (1 - VALUES) ** (WAVE - s) for s in range(WAVE + 1)]).T


class Search(NamedTuple):
    """What is known of one wrong solution's prefixes, the bare problem first."""

    counts: Sequence[Counts]
    costs: Sequence[float]  # the tokens that a rollout is expected to take; infinite where none fits
    k: int
    recovery: float


class Probe(NamedTuple):
    prefix: int
    rollouts: int  # that it is to have in all


def adaptive(search: Search) -> Probe | None:
    """A wave from the prefix that tells most about the first error for its tokens, until that is settled."""
    counts, k = search.counts, search.k
    if counts[0].rollouts >= min(k, _HOPELESS) and not any(count.successes for count in counts):
        return None
    suspect, chance, information = _forecast(tuple(counts), search.recovery)
    costs = [cost if count.rollouts < k else math.inf for count, cost in zip(counts, search.costs, strict=True)]
    gains = [nats * search.costs[0] / (WAVE * cost) for nats, cost in zip(information, costs, strict=True)]
    place = gains.index(max(gains)) if max(gains) >= (_LEAST_GAIN if chance < _SETTLED else _BARGAIN) else None
    if place is None and sum(count.successes for count in counts[: suspect + 1]) < successes_needed(counts):
        # The label still lacks its proof that the problem could be solved until then.
        place = next((p for p in (suspect, 0) if costs[p] < math.inf and counts[p].rollouts < _HOPELESS), None)
    return None if place is None else Probe(place, min(k, (counts[place].rollouts // WAVE + 1) * WAVE))


def bisect(search: Search) -> Probe | None:
    """OmegaPRM's binary search: k rollouts from the middle, and the error is later if any of them succeeds."""
    low, high = 1, sum(cost < math.inf for cost in search.costs)
    while low < high:
        count = search.counts[middle := (low + high) // 2]
        if count.rollouts < search.k:
            return Probe(middle, search.k)
        low, high = (middle + 1, high) if count.successes else (low, middle)
    return None


PLANNERS: dict[str, Callable[[Search], Probe | None]] = {"adaptive": adaptive, "bisect": bisect}


@lru_cache(1 << 15)  # most searches begin alike
def _forecast(counts: tuple[Counts, ...], recovery: float) -> tuple[int, float, list[float]]:
    """The likeliest first error, its chance, and the mutual information between it and a wave from each prefix."""
    successes, failures = readings(counts)
    if len(successes) == 1:
        prior, values = by_first_error(successes[0], failures[0], recovery)
        suspect = int(prior.argmax())
    else:
        chances = posterior(successes, failures, False, recovery).first_error
        suspect = int(chances.mean(0).argmax())
        doubter = int(chances[:, suspect].argmin())  # the reading of unknown rollouts that keeps the label uncertain
        prior, values = by_first_error(successes[doubter], failures[doubter], recovery)
    outcomes = values @ _OUTCOMES
    information = (outcomes * np.log(outcomes / (prior @ outcomes)[:, None])).sum(-1) @ prior
    return suspect, prior[suspect], information.tolist()
