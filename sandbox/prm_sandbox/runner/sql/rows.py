"""Whether two queries gave the same rows."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

Rows = list[tuple[Any, ...]]

TIE_BREAK = "prm_tie_break_"  # followed by the number of columns, or "all"
_TOLERANCE = 1e-6
_MOST_COLUMN_ORDERS = 5040


def matches(gold: Rows, rows: Rows, ordered: bool, ties: Callable[[], list[Rows]] = list, exact: bool = False) -> bool:
    """As multisets, in any order of columns. `ties` gives the gold's rows, grouped where its order is a tie."""
    if len(gold) != len(rows) or (gold and len(gold[0]) != len(rows[0])):
        return False
    if gold == rows:
        return True
    snap = (lambda table: table) if exact else _snapper(gold)
    wanted, got = snap(gold), snap(rows)
    for arranged in _arrangements(got, wanted, same_columns=True):
        if arranged == wanted if ordered else Counter(arranged) == Counter(wanted):
            return True
    if not (groups := ties()):
        return False
    snap = _snapper([row for group in groups for row in group])
    groups, wanted, got = [snap(group) for group in groups], snap(gold), snap(rows)
    everything = [row for group in groups for row in group]
    return any(_fits_ties(arranged, wanted, groups) for arranged in _arrangements(got, everything, same_columns=False))


def tie_groups(upwards: Rows, downwards: Rows) -> list[Rows]:
    """The same rows, with ties settled in opposite ways: a group ends wherever both have held the same rows."""
    groups: list[Rows] = [[]]
    balance: Counter[Any] = Counter()
    for up, down in zip(upwards, downwards, strict=False):
        groups[-1].append(up)
        for row, change in (up, 1), (down, -1):
            balance[row] += change
            if not balance[row]:
                del balance[row]
        if not balance:
            groups.append([])
    return groups


def _fits_ties(rows: Rows, gold: Rows, groups: list[Rows]) -> bool:
    """Each place may hold any row of the group that the gold's row there came from."""
    left = [Counter(group) for group in groups]
    unseen = [Counter(group) for group in groups]
    number = 0
    for row, gold_row in zip(rows, gold, strict=True):
        while number < len(groups) and not unseen[number][gold_row]:
            number += 1
        if number == len(groups) or not left[number][row]:
            return False
        unseen[number][gold_row] -= 1
        left[number][row] -= 1
    return True


def _arrangements(rows: Rows, gold: Rows, same_columns: bool) -> Iterator[Rows]:
    """The rows with their columns in each order that could match."""
    columns, wanted = list(zip(*rows, strict=True)), [Counter(column) for column in zip(*gold, strict=True)]
    counted = [Counter(column) for column in columns]
    fitting = [
        [n for n, has in enumerate(counted) if (has == want if same_columns else has <= want)] for want in wanted
    ]

    def orders(chosen: list[int]) -> Iterator[list[int]]:
        if len(chosen) == len(fitting):
            yield chosen
            return
        # Of equal columns one is enough.
        for number in {columns[n]: n for n in reversed(fitting[len(chosen)]) if n not in chosen}.values():
            yield from orders([*chosen, number])

    for order in islice(orders([]), _MOST_COLUMN_ORDERS) if all(fitting) else ():
        yield list(zip(*(columns[number] for number in order), strict=True))


def _snapper(gold: Rows) -> Callable[[Rows], Rows]:
    """Replaces a number by the least of the gold's numbers that it is close to. Two integers are never just close."""
    numbers = sorted({value for row in gold for value in row if type(value) in (int, float)})

    def snapped(value: Any) -> Any:
        if type(value) in (int, float) and math.isfinite(value):
            # Large whole numbers, such as ids and totals, must agree to the unit.
            reach = max(min(abs(value) * _TOLERANCE, max(1e-3, abs(value) * 1e-12)), 1e-9)
            place = bisect_left(numbers, value - reach)
            for near in numbers[place : place + 4]:
                if near == value or (abs(near - value) <= reach and float in (type(near), type(value))):
                    return near
        return value

    return lambda rows: [tuple(map(snapped, row)) for row in rows]
