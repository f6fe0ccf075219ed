"""Shares with their intervals, and agreement between raters."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

_Z = 1.959964  # for 95%


@dataclass(slots=True)
class Share:
    count: int = 0
    of: int = 0

    def add(self, counts: bool) -> None:
        self.count += counts
        self.of += 1

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's, at 95%."""
        middle = self.count + _Z**2 / 2
        reach = _Z * math.sqrt(self.count * (self.of - self.count) / max(self.of, 1) + _Z**2 / 4)
        return max(0.0, (middle - reach) / (self.of + _Z**2)), min(1.0, (middle + reach) / (self.of + _Z**2))

    @property
    def is_lopsided(self) -> bool:
        """Surely more than 60%, or less than 40%."""
        return self.interval[0] > 0.6 or self.interval[1] < 0.4

    def as_record(self) -> dict[str, Any]:
        share = round(self.count / self.of, 4) if self.of else None
        return {"share": share, "count": self.count, "of": self.of, "interval": [round(e, 4) for e in self.interval]}


class Agreement:
    """Cohen's kappa between each two raters, whose votes are 1 for one response, -1 for the other, or 0 for a tie."""

    def __init__(self) -> None:
        self._votes: defaultdict[tuple[str, str], Counter[tuple[int, int]]] = defaultdict(Counter)

    def add(self, votes: Mapping[str, int]) -> None:
        for one, other in combinations(sorted(votes), 2):
            self._votes[one, other][votes[one], votes[other]] += 1

    def as_records(self) -> list[dict[str, Any]]:
        return [
            {"raters": list(raters), "pairs": votes.total(), "kappa": kappa(votes)}
            for raters, votes in sorted(self._votes.items(), key=lambda item: -item[1].total())
        ]

    @property
    def overall(self) -> float | None:
        return kappa(sum(self._votes.values(), Counter()))


def kappa(votes: Mapping[tuple[int, int], int]) -> float | None:
    """Each pair counts in both orders.

    Files put the chosen response first, so raters who are both nearly always right would seem to agree by chance.
    """
    if not (total := sum(votes.values())):
        return None
    agreed = sum(count for (one, other), count in votes.items() if one == other) / total
    ties = [sum(count for pair, count in votes.items() if not pair[side]) / total for side in (0, 1)]
    chance = ties[0] * ties[1] + (1 - ties[0]) * (1 - ties[1]) / 2
    return round((agreed - chance) / (1 - chance), 4) if chance < 1 else None
