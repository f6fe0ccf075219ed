"""Intervals, inequalities and their unions, compared as sets of real numbers.

The end points of both answers cut the line into cells: each point, and each stretch between two points.
A set is then a set of cells, and union, intersection and equality are Python's own.
"""

from collections.abc import Callable
from itertools import pairwise

from prm_verifiers.math.scalars import same_scalar, value_of
from prm_verifiers.math.tree import INFINITY, Node, is_scalar, negated, symbols, walk

_FLIPPED = str.maketrans("<>≤≥", "><≥≤")


class _NotASet(Exception):
    pass


def describes_reals(node: Node) -> bool:
    """Whether this can only be a set of reals. (1, 2) may as well be a point."""
    return any(
        part[0] in ("∪", "∩", "∖", "where")
        or (part[0] == "relation" and not set(part[1]).isdisjoint("<>≤≥≠"))
        or (part[0] == "brackets" and (part[1] != "()" or INFINITY in walk(part)) and len(part) == 4)
        for part in walk(node)
    )


def same_reals(left: Node, right: Node) -> bool | None:
    """None when either is not a set of reals."""
    points = [negated(INFINITY), INFINITY]

    def note(point: Node) -> int:
        if not is_scalar(point) or value_of(point) is None:
            raise _NotASet
        for index, known in enumerate(points):
            if same_scalar(point, known):
                return 2 * index
        points.append(point)
        return 2 * len(points) - 2

    try:
        for node in (left, right):
            _Reader(note).cells(node)  # only to gather the end points
        points.sort(key=lambda point: value_of(point) or 0)
        readers = _Reader(note), _Reader(note)
        first, second = (r.cells(node) - {0, note(INFINITY)} for r, node in zip(readers, (left, right), strict=True))
    except _NotASet:
        return None
    if not first and not second and ("set",) not in (left, right):
        return None  # such as (5, 2) and (7, 1)
    return first == second and len(readers[0].variables | readers[1].variables) <= 1


class _Reader:
    def __init__(self, cell: Callable[[Node], int]) -> None:
        self._cell = cell
        self.variables: set[Node] = set()

    def cells(self, node: Node) -> set[int]:
        match node:
            case ("brackets", ends, low, high):
                return set(range(self._cell(low) + (ends[0] == "("), self._cell(high) + (ends[1] == "]")))
            case ("set", *members):
                return {self._cell(member) for member in members}
            case ("∪" | "or", *parts):
                return set().union(*map(self.cells, parts))
            case ("∩", first, second):
                return self.cells(first) & self.cells(second)
            case ("∖", first, second) | ("add", first, ("mul", ("num", -1), ("set", *_) as second)):
                return self.cells(first) - self.cells(second)
            case ("list", *parts):
                # Conditions that can hold together are meant together; ranges side by side are a union.
                sets = [self.cells(part) for part in parts]
                common = set.intersection(*sets) if all(part[0] == "relation" for part in parts) else None
                return common or set().union(*sets)
            case ("where", _, condition):
                return _Reader(self._cell).cells(condition)
            case ("relation", "∈" | "=", ("sym", _) as variable, members) if not is_scalar(members):
                self.variables.add(variable)
                return self.cells(members)
            case ("relation", "<" | "≤" | ">" | "≥" as sign, ("fn", "abs", ("sym", _) as variable), bound):
                above = self._chain(sign, [variable, bound])
                below = self._chain(sign, [negated(bound), variable])
                return above & below if sign in "<≤" else above | below
            case ("relation", operators, *sides):
                return self._chain(operators, sides)
        return {self._cell(node)}

    def _chain(self, operators: str, sides: list[Node]) -> set[int]:
        named = [side for side in (sides if len(sides) == 2 else sides[1:-1]) if side[0] == "sym"]
        if not named or len(sides) > 3:
            raise _NotASet
        self.variables.add(variable := named[0])
        line = cells = set(range(self._cell(INFINITY) + 1))
        for operator, (first, second) in zip(operators, pairwise(sides), strict=True):
            bound, operator = (second, operator) if first == variable else (first, operator.translate(_FLIPPED))
            if variable[1] in symbols(bound) or operator not in _SIDES:
                raise _NotASet
            at = self._cell(bound)
            cells = cells & {cell for cell in line if (cell > at) - (cell < at) in _SIDES[operator]}
        return cells


_SIDES = {"<": (-1,), "≤": (-1, 0), "=": (0,), "≥": (0, 1), ">": (1,), "≠": (-1, 1)}
