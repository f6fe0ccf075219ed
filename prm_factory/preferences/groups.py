"""Statistics of a task's samples as a group, as GRPO sees them. Samples without a verdict take no part."""

from collections import Counter
from collections.abc import Sequence
from math import comb
from statistics import fmean, stdev
from typing import Any


def pass_at_k(samples: int, passes: int, k: int) -> float:
    """The chance that k of the samples, drawn without replacement, hold a pass: Chen et al.'s unbiased estimate."""
    return 1 - comb(samples - passes, k) / comb(samples, k)


def advantages(rewards: Sequence[float]) -> list[float]:
    """By the sample standard deviation, as in TRL and verl."""
    if len(set(rewards)) < 2:
        return [0.0] * len(rewards)
    mean, spread = fmean(rewards), stdev(rewards)
    return [(reward - mean) / spread for reward in rewards]


class GroupTally:
    def __init__(self) -> None:
        self._groups: Counter[tuple[int, int]] = Counter()

    def add(self, passed: Sequence[bool]) -> None:
        if passed:
            self._groups[len(passed), sum(passed)] += 1

    def as_record(self) -> dict[str, Any]:
        """Each pass@k is the mean over the tasks that have k verdicts."""
        groups, most = self._groups, max((samples for samples, _ in self._groups), default=0)
        rates, tasks = {}, {}
        for k in sorted({1 << power for power in range(most.bit_length())} | {most} - {0}):
            large = {group: count for group, count in groups.items() if group[0] >= k}
            tasks[str(k)] = sum(large.values())
            rates[str(k)] = round(fmean([pass_at_k(*group, k) for group in large], list(large.values())), 6)
        degenerate = sum(count for (samples, passes), count in groups.items() if passes in (0, samples))
        share = round(degenerate / groups.total(), 6) if groups else None
        return {"pass_at_k": rates, "pass_at_k_tasks": tasks, "degenerate_groups": share}
