"""The statistical model behind the labels: a hidden Markov chain over a solution's steps.

After each step the solution has a value, the chance that a rollout from there succeeds, and is either sound
or broken. The chain starts sound, at the problem's own pass rate. A sound step keeps the value about where it
was or raises it; an error cuts it to a small share of what it was; a later step may repair the error. Rollout
counts are binomial draws from the values, and the solution's verdict says whether the chain ends broken.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_ERRORS_PER_SOLUTION = 0.5  # prior, spread evenly over the steps
_REPAIR = 0.03  # prior chance that a step repairs an earlier error
_RISE = 0.4  # share of sound steps that raise the value, to anywhere above it
_SOUND_DRIFT = 0.25  # standard deviation of the log of the value otherwise
_BROKEN_DRIFT = 0.6
_FATAL = 0.4  # share of errors that leave no chance; the others leave a Beta(1, 4) share of the value

# The grid is densest near 0 and 1, where counts resolve values best.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 49)) ** 2
_VALUES = (_EDGES[1:] + _EDGES[:-1]) / 2
_SIZE = len(_VALUES)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def _drift(spread: float) -> Floats:
    # The offset makes values under 1% alike, since no count can tell them apart.
    logs, widths = np.log(_VALUES + 0.01), np.diff(np.log(_EDGES + 0.01))
    return _normalised(np.exp(-0.5 * ((logs - logs[:, None]) / spread) ** 2) * widths)


# Transition matrices over the grid, from row to column.
_UP = _normalised(np.triu(np.tile(np.diff(_EDGES), (_SIZE, 1))))
_DROP = (1 - _FATAL) * np.diff(1 - (1 - np.minimum(_EDGES / _VALUES[:, None], 1)) ** 4) + _FATAL * np.eye(1, _SIZE)
_STAY_SOUND = _RISE * _UP + (1 - _RISE) * _drift(_SOUND_DRIFT)
_STAY_BROKEN = 0.5 * _DROP + 0.5 * _drift(_BROKEN_DRIFT)


class Posterior(NamedTuple):
    """Both are [scenario, step]."""

    broken: Floats  # the chance that the solution is broken after this step
    first_error: Floats  # the chance that this step is the first error


def posterior(successes: Floats, failures: Floats, passed: bool | None) -> Posterior:
    """Counts are [scenario, prefix]: the bare problem, then every step but the last. A prefix may have none."""
    scenarios, steps = successes.shape
    hazard = _ERRORS_PER_SOLUTION / (steps + 1)
    sound, broken = slice(0, _SIZE), slice(_SIZE, None)
    moves = np.block([[(1 - hazard) * _STAY_SOUND, hazard * _DROP], [_REPAIR * _UP, (1 - _REPAIR) * _STAY_BROKEN]])
    moves += 1e-12  # no counts are impossible

    fit = successes.T[..., None] * np.log(_VALUES) + failures.T[..., None] * np.log1p(-_VALUES)
    evidence = np.ones((steps + 1, scenarios, 2 * _SIZE))
    evidence[:-1] = np.tile(np.exp(fit - fit.max(-1, keepdims=True)), 2)
    evidence[0, :, broken] = 0
    if passed is not None:
        evidence[-1, :, broken if passed else sound] = 0

    ahead = evidence.copy()  # the likelihood of this step's evidence and all that follows
    for step in reversed(range(steps)):
        ahead[step] = _normalised(evidence[step] * (ahead[step + 1] @ moves.T))

    state = evidence[0]
    spotless = state[:, sound]  # the part of `state` that has never been broken
    result = Posterior(np.empty((scenarios, steps)), np.empty((scenarios, steps)))
    for step in range(1, steps + 1):
        prior = state @ moves
        joint = prior * ahead[step]
        total = joint.sum(-1)
        result.broken[:, step - 1] = joint[:, broken].sum(-1) / total
        result.first_error[:, step - 1] = (spotless @ moves[sound, broken] * ahead[step, :, broken]).sum(-1) / total
        state = prior * evidence[step]
        scale = state.sum(-1, keepdims=True)
        state, spotless = state / scale, spotless @ moves[sound, sound] * evidence[step, :, sound] / scale
    return result
