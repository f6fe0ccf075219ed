"""The statistical model behind the labels: a hidden Markov chain over a solution's steps.

After each step the solution has a value, the chance that a rollout from there succeeds, and is either sound
or broken. The chain starts sound, at the problem's own pass rate. A sound step keeps the value about where it
was or raises it; an error cuts it to a small share of what it was; a later step may repair the error. Rollout
counts are binomial draws from the values, and the solution's verdict says whether the chain ends broken.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

_ERRORS_PER_SOLUTION = 0.5  # prior, spread evenly over the steps
_REPAIR = 0.03  # prior chance that a step repairs an earlier error
_RISE = 0.4  # share of sound steps that raise the value, to anywhere above it
_SOUND_DRIFT = 0.25  # standard deviation of the log of the value otherwise
_BROKEN_DRIFT = 0.6
# Recovery is the mean share of the value that an error leaves. A run estimates its own, starting from this.
USUAL_RECOVERY = 0.12
_FATAL = 0.4  # share of errors that leave no chance, at that recovery; the others leave a Beta(1, b) share

# The grid is densest near 0 and 1, where counts resolve values best.
_EDGES = np.sin(np.linspace(0, np.pi / 2, 49)) ** 2
VALUES = (_EDGES[1:] + _EDGES[:-1]) / 2
_SIZE = len(VALUES)
_SOUND, _BROKEN = slice(0, _SIZE), slice(_SIZE, None)
_IS_SOUND = np.arange(2 * _SIZE) < _SIZE
_LOG_SUCCESS, _LOG_FAILURE = np.log(VALUES), np.log1p(-VALUES)


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / weights.sum(-1, keepdims=True))


def _drift(spread: float) -> Floats:
    # The offset makes values under 1% alike, since no count can tell them apart.
    logs, widths = np.log(VALUES + 0.01), np.diff(np.log(_EDGES + 0.01))
    return _normalised(np.exp(-0.5 * ((logs - logs[:, None]) / spread) ** 2) * widths)


@lru_cache(256)
def _moves(steps: int, recovery: float) -> Floats:
    """From row to column, over the sound values and then the broken ones."""
    hazard, fatal = _ERRORS_PER_SOLUTION / (steps + 1), _FATAL ** (recovery / USUAL_RECOVERY)
    up = _normalised(np.triu(np.tile(np.diff(_EDGES), (_SIZE, 1))))
    left = np.diff(1 - (1 - np.minimum(_EDGES / VALUES[:, None], 1)) ** ((1 - fatal) / recovery - 1))
    drop = (1 - fatal) * left + fatal * np.eye(1, _SIZE)
    stay_sound, stay_broken = _RISE * up + (1 - _RISE) * _drift(_SOUND_DRIFT), (drop + _drift(_BROKEN_DRIFT)) / 2
    moves = np.block([[(1 - hazard) * stay_sound, hazard * drop], [_REPAIR * up, (1 - _REPAIR) * stay_broken]])
    return np.asarray(moves + 1e-12)  # no counts are impossible


class Posterior(NamedTuple):
    """Both are [scenario, step]."""

    broken: Floats  # the chance that the solution is broken after this step
    first_error: Floats  # the chance that this step is the first error


def posterior(successes: Floats, failures: Floats, passed: bool | None, recovery: float) -> Posterior:
    """Counts are [scenario, prefix]: the bare problem, then every step but the last. A prefix may have none."""
    scenarios, steps = successes.shape
    moves, evidence = _moves(steps, recovery), _evidence(successes, failures, passed)
    ahead, scales = _look_back(evidence, moves)
    # Each scenario goes forward twice: as it is, and without the paths that were broken before.
    both = np.concatenate([scaled := evidence / scales, scaled * _IS_SOUND], 1)
    priors = _look_forward(both, moves)[1:, :, _BROKEN].reshape(steps, 2, scenarios, _SIZE)
    return Posterior(*np.einsum("tksv,tsv->kst", priors, ahead[1:, :, _BROKEN]))


def by_first_error(successes: Floats, failures: Floats, recovery: float) -> tuple[Floats, Floats]:
    """For one wrong solution: each first error's chance, and [prefix, first error, value] chances, were it there."""
    steps = len(successes)
    moves = _moves(steps, recovery)
    evidence = _evidence(successes[None], failures[None], False) * _allowed_by_first_error(steps)
    ahead, scales = _look_back(evidence, moves)
    joint = _look_forward((evidence / scales)[:-1], moves) * ahead[:-1]
    fits = np.add.reduce(np.log(scales[..., 0]))
    return _normalised(np.exp(fits - fits.max())), joint[..., _SOUND] + joint[..., _BROKEN]


def log_likelihood(successes: Floats, failures: Floats, recovery: float) -> float:
    """Of one wrong solution's counts, up to a term that does not depend on `recovery`."""
    evidence = _evidence(successes[None], failures[None], False)
    return float(np.log(_look_back(evidence, _moves(len(successes), recovery))[1]).sum())


def _evidence(successes: Floats, failures: Floats, passed: bool | None) -> Floats:
    """[prefix, scenario, state], with the whole solution as the last prefix."""
    fit = successes.T[..., None] * _LOG_SUCCESS + failures.T[..., None] * _LOG_FAILURE
    evidence = np.ones((len(fit) + 1, len(successes), 2 * _SIZE))
    evidence[:-1, :, _SOUND] = evidence[:-1, :, _BROKEN] = np.exp(fit - fit.max(-1, keepdims=True))
    evidence[0, :, _BROKEN] = 0
    if passed is not None:
        evidence[-1, :, _BROKEN if passed else _SOUND] = 0
    return evidence


@lru_cache(32)
def _allowed_by_first_error(steps: int) -> NDArray[np.bool_]:
    """[prefix, first error, state]: sound before the error, broken at it, and either after it."""
    since = (np.arange(steps + 1)[:, None] - np.arange(1, steps + 1))[..., None]
    return np.where(_IS_SOUND, since != 0, since >= 0)


def _look_back(evidence: Floats, moves: Floats) -> tuple[Floats, Floats]:
    """The likelihood of each prefix's evidence and all that follows, scaled; and each prefix's scale."""
    ahead, scales = evidence.copy(), np.ones((*evidence.shape[:2], 1))
    later = ahead[-1]
    for own, scale in zip(ahead[-2::-1], scales[-2::-1], strict=True):
        own *= later @ moves.T
        own /= np.add.reduce(own, -1, out=scale, keepdims=True)
        later = own
    return ahead, scales


def _look_forward(evidence: Floats, moves: Floats) -> Floats:
    """Each prefix's weights before its own evidence.

    With the evidence divided by `_look_back`'s scales, these times that function's likelihoods are chances.
    """
    priors = np.ones_like(evidence)
    for prior, seen, following in zip(priors, evidence, priors[1:], strict=False):
        np.matmul(prior * seen, moves, out=following)
    return priors
