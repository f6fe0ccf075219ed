"""Ranks and pairs from responses' standings. A higher standing is better, and None is unknown."""

from collections.abc import Sequence
from itertools import combinations


def ranks_of(standings: Sequence[float | None]) -> list[int | None]:
    """From 1. Equal standings share a rank."""
    levels = sorted({standing for standing in standings if standing is not None}, reverse=True)
    return [None if standing is None else levels.index(standing) + 1 for standing in standings]


def ordered_pairs(standings: Sequence[float | None], which: str) -> list[tuple[int, int]]:
    """The places of the better and the worse: `all` of them, the `best` with each other, or the two `extremes`."""
    known = {place: standing for place, standing in enumerate(standings) if standing is not None}
    order = sorted(known, key=lambda place: -known[place])
    pairs = combinations(order, 2) if which == "all" else ((order[0], place) for place in order[1:])
    differing = [(better, worse) for better, worse in pairs if known[better] > known[worse]]
    return differing[-1:] if which == "extremes" else differing
