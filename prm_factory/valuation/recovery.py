"""Estimates how often a run's model recovers from an error, from the counts of its wrong solutions."""

from collections.abc import Iterable, Sequence

import numpy as np

from prm_factory.valuation.change_point import USUAL_RECOVERY, log_likelihood
from prm_factory.valuation.labels import Counts

_RATES = (0.01, 0.03, 0.06, USUAL_RECOVERY, 0.18, 0.25, 0.35)
_HEAD_START = 3.0  # log likelihood, so that a handful of solutions leave the usual rate alone


def estimate_recovery(solutions: Iterable[Sequence[Counts]]) -> float:
    """The likeliest rate. Which prefixes got rollouts depended only on earlier counts, so that does not bias it."""
    fit = np.array([_HEAD_START * (rate == USUAL_RECOVERY) for rate in _RATES])
    for counts in solutions:
        successes, failures = np.array([count[:2] for count in counts], dtype=float).T
        fit += [log_likelihood(successes, failures, rate) for rate in _RATES]
    return _RATES[int(fit.argmax())]
