"""Whether two parsed answers say the same: lists, tuples, matrices, equations, and the scalars in them."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, product

from prm_verifiers.math.limits import Undecidable, check_time
from prm_verifiers.math.real_sets import describes_reals, same_reals
from prm_verifiers.math.scalars import same_scalar, value_of
from prm_verifiers.math.tree import (
    Node,
    children,
    difference,
    is_scalar,
    negated,
    number,
    primed,
    quotient,
    renamed,
    symbols,
    walk,
    with_children,
)

_MOST_SIGNS = 4
_AXES = ("const", "i"), ("sym", "j"), ("sym", "k")
_ROOT_NAME = re.compile(r"^([kmtxyzλ])_\d$")
_ONE_PARAMETER = re.compile(r"(\w)\((\w)\)")


def same_structure(reference: Node, answer: Node) -> bool:
    if reference == answer:
        return True
    (formula, conditions), (other, others) = _with_conditions(reference), _with_conditions(answer)
    if bool(conditions) != bool(others) and same_structure(formula, other):
        is_a_curve = formula[0] == "relation" and not _name(formula)
        if is_a_curve or any(condition[1] != "≠" for condition in conditions or others):
            raise Undecidable("only one side puts a condition on its formula")
        return True
    if (describes_reals(reference) or describes_reals(answer)) and (same := same_reals(reference, answer)) is not None:
        return same or _same_relation(reference, answer)
    expected, given = members(reference), members(answer)
    if len(expected) == len(given) == 1:
        return _same_item(expected[0], given[0])
    if 1 in (len(expected), len(given)):  # a tuple without its brackets, or one answer said twice
        first, second = _point(reference, expected), _point(answer, given)
        return bool(first and second and _same_item(first, second)) or _matched(expected, given, repeats_count=False)
    if (same := _same_roots(expected, given)) is not None:
        return same
    if _assignments(expected) and not any(_name(item) for item in given):
        return _in_order([item[-1] for item in expected], given)
    return _matched(expected, given, repeats_count="set" not in (reference[0], answer[0]))


def members(node: Node) -> list[Node]:
    """The separate answers in a list or set, with each ± written out."""
    match node:
        case ("list" | "or", *items):
            groups = [_as_tuple(item[1:]) if node[0] == "or" and item[0] == "list" else None for item in items]
            return [m for item, group in zip(items, groups, strict=True) for m in ([group] if group else members(item))]
        case ("set", *items):
            return [variant for item in items for variant in _signed(item)]
        case ("relation", "∈" | "=", name, ("set", *_) as values):
            return [("relation", "=", name, value) for value in members(values)]
    return list(_signed(node))


def _signed(node: Node) -> Iterator[Node]:
    """Several ± vary freely, unless a ∓ shows that they move together."""
    kinds = [part[0] for part in walk(node) if part[0] in ("±", "∓")]
    if len(kinds) > _MOST_SIGNS:
        raise Undecidable("the answer has too many ± signs")

    def choose(part: Node, signs: Iterator[bool]) -> Node:
        if part[0] not in ("±", "∓"):
            return with_children(part, [choose(child, signs) for child in children(part)])
        value = choose(part[1], signs)
        return value if next(signs) == (part[0] == "±") else negated(value)

    linked = [(sign,) * len(kinds) for sign in (True, False)]
    for signs in linked if "∓" in kinds else product((True, False), repeat=len(kinds)):
        yield choose(node, iter(signs))


def _same_item(reference: Node, answer: Node) -> bool:
    check_time()
    if reference[0] == "relation" and set(reference[1]) <= {"=", "≈"}:
        if answer[0] == "relation":
            return _same_equation(reference, answer)
        return _names_a_value(reference) and any(same_structure(value, answer) for value in _stated(reference))
    if answer[0] == "relation" and set(answer[1]) <= {"=", "≈"}:
        same = any(same_structure(reference, value) for value in _stated(answer))
        if same and answer[3:] == (number(0),) and len(symbols(answer)) == 1 and not _names_a_value(answer):
            raise Undecidable("the answer may be an equation that is still to be solved")
        return same
    reference, answer = _scaled(reference), _scaled(answer)
    kinds = {reference[0], answer[0]}
    if is_scalar(reference) and is_scalar(answer):
        return same_scalar(reference, answer)
    if "ratio" in kinds:
        return _same_ratio(reference, answer)
    if kinds == {"relation"}:
        return _same_relation(reference, answer)
    if kinds == {"set"}:
        return _matched(members(reference), members(answer), repeats_count=False)
    if kinds == {"matrix"}:
        return len(reference) == len(answer) and _in_order(_cells(reference), _cells(answer))
    if kinds == {"brackets"} and len(reference) == 4 and reference[1] != answer[1]:
        return False
    first, second = _vector(reference), _vector(answer)
    if first and is_scalar(answer) and not symbols(reference):
        return _is_sum_along_axes(first, answer)
    if second and is_scalar(reference) and not symbols(answer):
        return _is_sum_along_axes(second, reference)
    return bool(first and second) and _in_order(first, second)


def _stated(equation: Node) -> list[Node]:
    """What a chain such as x = 1/3 ≈ 0.33 comes to: its last exact side, and a rounding of that."""
    exact, _, _ = equation[1].partition("≈")
    value, last = equation[2 + len(exact)], equation[-1]
    if value is last or symbols(value) or not (is_scalar(value) and is_scalar(last)):
        return [last]
    a, b = value_of(value), value_of(last)
    return [value, last] if a is not None and b is not None and abs(a - b) <= abs(a) / 10 else [value]


def _name(node: Node) -> Node | None:
    return node[2] if node[0] == "relation" and node[1][0] in "=≈" and _names_a_value(node) else None


def _names_a_value(equation: Node) -> bool:
    """x = 5, AB = 5 or (x, y) = (1, 2), as opposed to a curve such as x + y = 5."""
    name = equation[2]
    parts = children(name) if name[0] == "brackets" or (name[0] == "mul" and str(name[1][-1]).isupper()) else [name]
    return not symbols(name) or all(part[0] in ("sym", "const") for part in parts)


def _same_equation(reference: Node, answer: Node) -> bool:
    if not set(answer[1]) <= {"=", "≈"}:
        return False
    expected, given = _name(reference), _name(answer)
    if expected and given and (expected == given or not all(map(_is_letter, (expected, given)))):
        first, second = (_ONE_PARAMETER.fullmatch(str(name[-1])) for name in (expected, given))
        if first and second:
            if first[1] != second[1]:
                return False
            answer = renamed(answer, {first[2]: second[2], second[2]: first[2]})
        return any(same_structure(a, b) for a in _stated(reference) for b in _stated(answer))
    same = _proportional(difference(reference[2], reference[-1]), difference(answer[2], answer[-1])) is not None
    if expected and not symbols(reference[-1]):  # 3x + 4 = 25 is not yet x = 7
        if same and answer[-1] == number(0):
            raise Undecidable("the answer may be a line, or an equation that is still to be solved")
        return answer[-1] == expected and same_structure(reference[-1], answer[2])
    return same


def _is_letter(name: Node) -> bool:
    """Two letters name different things, while y, f(x) and "Area" may all name one."""
    return name[0] == "sym" and "(" not in name[1] and "‹" not in name[1]


def _same_relation(reference: Node, answer: Node) -> bool:
    """Inequalities that are not plain ranges of one variable, such as 2a > b + 1."""

    def ascending(node: Node) -> tuple[str, Node]:
        if set(node[1]) <= set(">≥"):
            return node[1][::-1].replace(">", "<").replace("≥", "≤"), node[:1:-1]
        return node[1], node[2:]

    if not reference[0] == answer[0] == "relation":
        return False
    (expected, first), (given, second) = ascending(reference), ascending(answer)
    if expected != given or "∈" in expected:
        return expected == given and _in_order(first, second)
    links = zip(expected, pairwise(first), pairwise(second), strict=True)
    factors = ((sign, _proportional(difference(*a), difference(*b))) for sign, a, b in links)
    return all(factor is not None and (factor > 0 or sign in "=≠") for sign, factor in factors)


def _proportional(first: Node, second: Node) -> int | None:
    """The sign of the constant by which one is a multiple of the other."""

    if not (is_scalar(first) and is_scalar(second) and symbols(first)):
        return None
    if same_scalar(first, number(0)) or same_scalar(second, number(0)):
        return None
    if not same_scalar(("mul", first, primed(second)), ("mul", second, primed(first))):
        return None
    return -1 if (value_of(quotient(first, second)) or 0) < 0 else 1


def _same_ratio(reference: Node, answer: Node) -> bool:
    first, second = (node[1:] if node[0] == "ratio" else (node, number(1)) for node in (reference, answer))
    if len(first) != len(second) or not all(map(is_scalar, (*first, *second))):
        return False
    return all(same_scalar(quotient(a, first[-1]), quotient(b, second[-1])) for a, b in zip(first, second, strict=True))


def _scaled(node: Node) -> Node:
    """Multiply the factors beside a matrix or tuple into it."""
    arrays = [factor for factor in node[1:] if not is_scalar(factor)] if node[0] == "mul" else []
    if len(arrays) != 1:
        return node

    def times(part: Node) -> Node:
        if part[0] in ("matrix", "row", "brackets"):
            return with_children(part, [*map(times, children(part))])
        return "mul", *filter(is_scalar, node[1:]), part

    return times(_scaled(arrays[0]))


def _cells(matrix: Node) -> list[Node]:
    return [cell for row in matrix[1:] for cell in row[1:]]


def _vector(node: Node) -> Sequence[Node]:
    if node[0] == "matrix" and (len(node) == 2 or all(len(row) == 2 for row in node[1:])):
        return _cells(node)
    return node[2:] if node[0] == "brackets" else ()


def _is_sum_along_axes(components: Sequence[Node], node: Node) -> bool:
    """As (8, -4) is 8i - 4j. Without a j or a k, the i is imaginary."""
    if not symbols(node) or len(components) > len(_AXES) or not all(map(is_scalar, components)):
        return False
    return same_scalar(("add", *(("mul", *pair) for pair in zip(components, _AXES, strict=False))), node)


def _with_conditions(node: Node) -> tuple[Node, Node]:
    """A formula and what follows it about its domain, as in 1/x, x ≠ 0."""
    if node[0] == "list" and not describes_reals(formula := node[1]):
        names = symbols(formula[-1] if formula[0] == "relation" else formula)
        if all(item[0] == "relation" and "=" not in item[1] and symbols(item) & names for item in node[2:]):
            return formula, node[2:]
    return node, ()


def _assignments(items: Sequence[Node]) -> bool:
    """Several different names, each with its value."""
    names = [_name(item) for item in items]
    return len(names) > 1 and all(names) and len(set(names)) == len(names)


def _same_roots(expected: list[Node], given: list[Node]) -> bool | None:
    """x₁ = 2, x₂ = 7 are roots, in any order. More than two may well be the unknowns of a system."""
    first, second = _unnumbered(expected), _unnumbered(given)
    if not (first or second):
        return None
    same = _matched(first or expected, second or given, repeats_count=True)
    if not same or len(expected) == 2:
        return same
    if _matched(expected, given, repeats_count=True) if first and second else _in_order(expected, given):
        return True
    raise Undecidable("the values are the reference's, in another order")


def _unnumbered(items: list[Node]) -> list[Node] | None:
    if not _assignments(items):
        return None
    letters = {_ROOT_NAME.sub(r"\1", str(item[2][-1])) for item in items}
    return [("relation", item[1], ("sym", *letters), *item[3:]) for item in items] if len(letters) == 1 else None


def _as_tuple(items: Sequence[Node]) -> Node | None:
    """x = 1, y = 2 as (1, 2). Only the usual coordinates have an order other than the written one."""
    if not _assignments(items):
        return None
    names = symbols(*(item[2] for item in items))
    ordered = sorted(items, key=lambda item: repr(item[2])) if names <= set("xyz") or names <= set("abcd") else items
    return "brackets", "()", *(item[-1] for item in ordered)


def _point(node: Node, items: list[Node]) -> Node | None:
    if len(items) == 1:
        return items[0]
    bare = node[0] == "list" and len(items) == len(node) - 1
    return _as_tuple(items) or (("brackets", "()", *items) if bare else None)


def _in_order(expected: Sequence[Node], given: Sequence[Node]) -> bool:
    return len(expected) == len(given) and all(map(same_structure, expected, given))


def _matched(expected: list[Node], given: list[Node], repeats_count: bool) -> bool:
    if not repeats_count:
        covered = all(a in given or any(_same_item(a, b) for b in given) for a in expected)
        return covered and all(b in expected or any(_same_item(a, b) for a in expected) for b in given)
    if len(expected) != len(given):
        return False
    left = list(given)
    for item in expected:
        match = item if item in left else next((other for other in left if _same_item(item, other)), None)
        if match is None:
            return False
        left.remove(match)
    return True
