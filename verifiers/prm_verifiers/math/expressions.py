"""Compare two answers as mathematics, under the conventions for units, percent and rounding."""

import re
from collections.abc import Iterator
from fractions import Fraction
from functools import lru_cache
from itertools import permutations
from typing import NamedTuple

from prm_verifiers.math.evaluate import inexact, mp
from prm_verifiers.math.limits import Undecidable, restart_clock
from prm_verifiers.math.parser import Unreadable, parse
from prm_verifiers.math.prose import numbers
from prm_verifiers.math.quantity import QUALIFIERS, read_quantity
from prm_verifiers.math.scalars import same_scalar, value_of
from prm_verifiers.math.structures import same_structure
from prm_verifiers.math.tree import (
    PI,
    Node,
    children,
    difference,
    is_scalar,
    number,
    primed,
    quotient,
    renamed,
    symbols,
    walk,
    with_children,
)
from prm_verifiers.math.units import DEGREE, PERCENT, RADIAN, UNIT_WORDS, Unit, conversion

_SEVERAL = ("list", "or", "set")
_DECIMAL = re.compile(r"(?:\w ?[=≈] ?)?-?(\d*)\.(\d+)")
_GLUED_UNIT = re.compile(r"(?:.*= ?)?([\d.]+)([gm])")
_SPOKEN_MIXED_NUMBER = re.compile(r"(-?\d+) ?‹and› ?(?:\\frac ?\{)?(\d+)(?:\}\{|/)(\d+)\}?")
_PLACE = re.compile(
    r"(.*?[^ ,(]),? ?\(?(?:‹(?:attained|achieved|reached|occurring)› )?(?:‹at›|\bat |‹when›) ?(\w ?=[^=‹]+?) ?\)?"
)
_FREE_CONSTANT, _MOST_CONSTANTS = re.compile(r"[akKmn]|[cC](?:_\d)?"), 3
_PLUS_C = ("sym", "C"), ("sym", "c")
_RADIANS_PER_DEGREE = quotient(PI, number(180))
_FLOAT_DIGITS = 15
_LEAST_DIGITS = 6
_UNKNOWN_NOTATION = re.compile(r"\\(?!frac|sqrt|root|[{}])|[…∑∏∫]|\d ?‹[^›]*› ?\d")


class Expression(NamedTuple):
    tree: Node
    unit: Unit | None
    text: str
    larger_unit: Unit | None


@lru_cache(maxsize=1 << 14)
def read_expression(normalised: str, thousands: bool = True) -> Expression | None:
    text, unit, larger_unit = read_quantity(normalised, thousands)
    label, equals, value = text.rpartition("=")
    # A label need not be readable for its value to be: "Area of ABC = 12".
    for attempt in (text, value) if equals and not re.search("[,∨<>≤≥]", label) else (text,):
        try:
            tree = parse(attempt)
        except (Unreadable, RecursionError):
            continue
        if not any(_is_prose(part) for part in walk(tree[-1] if tree[:2] == ("relation", "=") else tree)):
            return Expression(tree, unit, attempt, larger_unit)
    return None


def same_expression(reference: str, answer: str) -> bool:
    same = _same_value(reference, answer)
    if not same and _may_differ_in_wording(reference, answer):
        raise Undecidable("the reference has words that the answer may put another way")
    return same


def _same_value(reference: str, answer: str) -> bool:
    if (same := _same_with_place(reference, answer)) is not None:
        return same
    expected, given = read_expression(reference), read_expression(answer)
    if expected is None:
        return False  # the reference is of another form, which the answer did not match
    if given is None:
        if _UNKNOWN_NOTATION.search(answer) or (
            "‹" in answer and re.search(r"[\d=]", answer) and not QUALIFIERS.search(answer)
        ):
            raise Undecidable("the answer is in a notation that the verifier does not read")
        return False
    if _same_quantity(expected, given) or _same_antiderivative(expected.tree, given.tree):
        return True
    if (glued := _GLUED_UNIT.fullmatch(given.text)) and same_expression(reference, glued[1]):
        raise Undecidable(f"{glued[2]} may be a unit or a variable")
    if (product := _as_variables(answer, symbols(expected.tree))) != answer:
        return same_expression(reference, product)
    if _differ_in_a_constant(expected.tree, given.tree):
        raise Undecidable("the answer may only give an arbitrary constant another name")
    if (mixed := _SPOKEN_MIXED_NUMBER.fullmatch(answer)) and is_scalar(expected.tree):
        return same_expression(reference, f"{mixed[1]}\\frac{{{mixed[2]}}}{{{mixed[3]}}}")
    # 2,100 is two numbers when it stands against two numbers.
    if (expected.tree[0] in _SEVERAL) != (given.tree[0] in _SEVERAL):
        first, second = read_expression(reference, False), read_expression(answer, False)
        return bool(first and second and (first, second) != (expected, given) and _same_quantity(first, second))
    return False


def rounds_to(exact: str, decimal: str) -> bool:
    """However few its digits. Both are normalised text."""
    first, second = read_expression(exact), read_expression(decimal)
    if not (first and second):
        return False
    if factor := 100 if (first.unit, second.unit) == (None, PERCENT) else conversion(first.unit, second.unit):
        first = first._replace(tree=_times(first.tree, number(factor)))
    return _rounds(second, first, 1)


def _same_with_place(reference: str, answer: str) -> bool | None:
    """Where either is a value and its place, as in "5 at x = 2"."""
    expected, given = (_PLACE.fullmatch(text) if "‹" in text else None for text in (reference, answer))
    if not (expected or given):
        return None
    if expected and given:
        return same_expression(expected[1], given[1]) and same_expression(expected[2], given[2])
    if given and ((same := same_expression(reference, given[1])) or not same_expression(reference, given[2])):
        return same
    if expected and not same_expression(expected[1], answer):
        return False
    raise Undecidable("only one side has both a value and where it is taken")


def _as_variables(text: str, names: set[str]) -> str:
    """The mg of 3mg is no unit where m and g are variables."""
    return re.sub(
        r"‹(\w{1,3})›", lambda word: word[1] if set(word[1]) <= names and word[1] in UNIT_WORDS else word[0], text
    )


def _differ_in_a_constant(expected: Node, given: Node) -> bool:
    """As f(x) = cx and f(x) = kx do."""
    ours, theirs = ([*filter(_FREE_CONSTANT.fullmatch, symbols(tree))] for tree in (expected, given))
    ours, theirs = ([n for n in own if "_" in n or n not in other] for own, other in ((ours, theirs), (theirs, ours)))
    if not 0 < len(ours) == len(theirs) <= _MOST_CONSTANTS:
        return False
    namings = (dict(zip(theirs, names, strict=True)) for names in permutations(ours))
    return any(same_structure(expected, renamed(given, naming)) for naming in namings)


def _same_antiderivative(expected: Node, given: Node) -> bool:
    """Both end in + C, and differ by a number."""
    if not all(tree[0] == "add" and tree[-1] in _PLUS_C and is_scalar(tree) for tree in (expected, given)):
        return False
    gap = difference(expected[:-1], given[:-1])
    return not symbols(expected).isdisjoint("xtuθ") and same_scalar(gap, primed(gap))


def _may_differ_in_wording(reference: str, answer: str) -> bool:
    """The reference has several words among its numbers, and the answer brings no other number."""
    if reference.count("‹") < 2 or (text := read_quantity(reference).text).count("‹") < 2:
        return False
    expected, given = (numbers(side.replace(",", " ")) for side in (text, answer))
    return bool(given) and given <= expected and not QUALIFIERS.search(answer)


def _is_prose(node: Node) -> bool:
    """A word may label a number, as in "2 wins", but several in a product are a sentence."""
    return node[0] == "mul" and sum(part[0] == "sym" and part[1][0] == "‹" for part in node[1:]) > 1


def _same_quantity(expected: Expression, given: Expression) -> bool:
    if any(same_structure(a, b) for a, b in _readings(expected, given)):
        return True
    return _units_agree(expected, given) and (
        _rounds(expected, given, _LEAST_DIGITS) or _rounds(given, expected, _LEAST_DIGITS)
    )


def _units_agree(expected: Expression, given: Expression) -> bool:
    return expected.unit == given.unit or None in (expected.unit, given.unit)


def _readings(expected: Expression, given: Expression) -> Iterator[tuple[Node, Node]]:
    """Pairs of trees that are in the same unit."""
    if _units_agree(expected, given):
        yield expected.tree, given.tree
    elif scale := conversion(given.unit, expected.unit):
        yield expected.tree, _times(given.tree, number(scale))
    for marked, other in ((expected, given), (given, expected)):
        if marked.tree[0] == "brackets" and "°" in marked.text and "°" not in other.text:
            yield _in_radians(expected.tree), _in_radians(given.tree)
        factor = None
        if marked.unit == PERCENT and other.unit is None:
            factor = number(Fraction(1, 100))
        elif marked.unit == DEGREE and other.unit in (None, RADIAN):
            factor = _RADIANS_PER_DEGREE
        elif other.unit is None and (scale := conversion(marked.unit, marked.larger_unit)):
            factor = number(scale)
        if factor:
            converted = _times(marked.tree, factor)
            yield (converted, other.tree) if marked is expected else (other.tree, converted)


def _in_radians(node: Node) -> Node:
    if node[:2] == ("fn", "°"):
        return _times(node[2], _RADIANS_PER_DEGREE)
    return with_children(node, list(map(_in_radians, children(node)))) if node[0] == "brackets" else node


def _times(node: Node, factor: Node) -> Node:
    if node[0] == "relation":
        return (*node[:-1], _times(node[-1], factor))
    if node[0] in _SEVERAL:
        return with_children(node, [_times(item, factor) for item in children(node)])
    return "mul", factor, node


def _rounds(decimal: Expression, exact: Expression, least_digits: int) -> bool:
    """Whether a decimal is the rounding of a value that no decimal can give exactly."""
    match = _DECIMAL.fullmatch(decimal.text)
    short, tree = (side.tree[-1] if side.tree[0] == "relation" else side.tree for side in (decimal, exact))
    if not match or not is_scalar(tree) or symbols(tree) or (value := value_of(tree)) is None:
        return False
    digits, places = len((match[1] + match[2]).lstrip("0")), len(match[2])
    # The last digit of a printed float may be off.
    half = Fraction(1, 2 * 10 ** (places - (digits - _FLOAT_DIGITS if digits in (16, 17) else 0)))
    if min(digits, places) < least_digits or abs(value - inexact(short[1])) > inexact(half):
        return False
    return not same_scalar(tree, number(Fraction(int(mp.nint(value * 10**50)), 10**50)))


restart_clock()  # this module loads during the first check that needs it, which must not pay for that
