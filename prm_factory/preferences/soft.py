"""Soft scores, which only rank code that passes."""

from collections.abc import Sequence
from statistics import fmean

from prm_factory.preferences.candidate import Candidate

# A measurement is worse only if it is this many times as large, and larger by this much.
_NOISE = {"cpu": (2.0, 0.05), "memory": (1.5, 32.0)}
_CPU_NOISE_PER_TEST = 0.02  # two ticks of gVisor's clock
_FINDINGS_THAT_HALVE = 4


def gaps(one: Candidate, other: Candidate) -> dict[str, float]:
    """For each aspect in which they differ by more than noise, by how much `one` is better: from -1 to 1."""
    found: dict[str, float] = {}
    if (own := one.verdict.findings) and (theirs := other.verdict.findings):
        found |= {name: _tidiness(a) - _tidiness(b) for name, a, b in zip(own._fields, own, theirs, strict=True)}
        if (run := one.verdict.execution) and (their_run := other.verdict.execution):
            per_test = _CPU_NOISE_PER_TEST * len(run.tests)
            found["cpu"] = _saving(run.cpu_seconds, their_run.cpu_seconds, *_NOISE["cpu"], per_test)
            found["memory"] = _saving(run.peak_memory_mb, their_run.peak_memory_mb, *_NOISE["memory"], 0)
    return {aspect: gap for aspect, gap in found.items() if gap}


def beats(one: Candidate, other: Candidate) -> bool:
    """Better in some aspect, and worse in none."""
    found = gaps(one, other).values()
    return bool(found) and min(found) > 0


def soft_scores(passing: Sequence[Candidate]) -> dict[Candidate, float]:
    """In [0, 1]: 1, less the mean over the four aspects of how far a candidate is behind the task's best in each."""
    scores = {}
    for candidate in passing:
        behind = [gaps(other, candidate) for other in passing] if candidate.verdict.findings else []
        worst = (max([0.0, *(gap.get(aspect, 0.0) for gap in behind)]) for aspect in ("lint", "naming", *_NOISE))
        scores[candidate] = round(1 - fmean(worst), 4)
    return scores


def _tidiness(findings: int) -> float:
    return _FINDINGS_THAT_HALVE / (_FINDINGS_THAT_HALVE + findings)


def _saving(own: float, theirs: float, ratio: float, floor: float, more_floor: float) -> float:
    less, more = sorted((own, theirs))
    if more < ratio * less or more - less < floor + more_floor:
        return 0.0
    return (1 - less / more) * (1 if own < theirs else -1)
