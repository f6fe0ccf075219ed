"""Compare expressions that are too large to evaluate, by their residues and their logarithms."""

from fractions import Fraction
from hashlib import blake2b
from math import prod

from prm_verifiers.math.evaluate import Evaluation, Undefined, Value, inexact, mp
from prm_verifiers.math.limits import Undecidable, check_time
from prm_verifiers.math.tree import PI, E, Node, children, number, symbols

_PRIME = 2**255 - 19


def same_huge(left: Node, right: Node, doubt: Undecidable) -> bool:
    """Raises `doubt` when neither structure nor size decides."""
    try:
        gaps = {(_residue(left, salt) - _residue(right, salt)) % _PRIME for salt in (1, 2)}
    except ValueError:  # a division by zero
        return False
    if len(gaps) == 1:  # whatever the parts that were not evaluated are worth, they cancel
        return gaps == {0}
    if not symbols(left, right) and _logarithms_differ(left, right):
        return False
    raise doubt


def _residue(node: Node, salt: int) -> int:
    """The value modulo a prime. What has no such value gets an arbitrary one that depends on its parts'."""
    check_time()
    if node[0] == "num":
        return int(node[1].numerator * pow(node[1].denominator, -1, _PRIME) % _PRIME)
    parts = [_residue(child, salt) for child in children(node)]
    if node[0] in ("add", "mul"):
        return (sum(parts) if node[0] == "add" else prod(parts)) % _PRIME
    if node[:2] == ("pow", number(1)):
        return 1
    if node[0] == "pow" and (exponent := _whole_number(node[2])) is not None:
        return pow(parts[0], exponent % (_PRIME - 1) if parts[0] else exponent, _PRIME)
    label = node[: len(node) - len(parts)]
    return int.from_bytes(blake2b(repr((salt, label, parts)).encode()).digest()) % _PRIME


def _whole_number(node: Node) -> int | None:
    if symbols(node):
        return None
    try:
        value = Evaluation({}, 64, E)(node)
    except (Undecidable, Undefined):
        return None
    return int(value) if isinstance(value, Fraction) and value.denominator == 1 else None


def _logarithms_differ(left: Node, right: Node) -> bool:
    """Takes a floor off two towers until they can be measured."""
    try:
        evaluation = Evaluation({}, 256, E)
        a, b = evaluation(left), evaluation(right)
        if not evaluation.cancelled and sizes_differ(a, b):
            return True
    except (Undecidable, Undefined):
        pass
    if number(0) in (left, right):
        other = left if right == number(0) else right
        return other[0] == "pow" and _is_positive(other[1])
    if left[0] == right[0] == "pow" and left[1] == right[1] and (_whole_number(left[1]) or 0) > 1:
        return _logarithms_differ(left[2], right[2])
    if left[:2] == right[:2] == ("fn", "!"):
        return _logarithms_differ(left[2], right[2])
    if {left[0], right[0]} <= {"pow", "mul"} and _is_positive(left) and _is_positive(right):
        return _logarithms_differ(_logarithm(left), _logarithm(right))
    return False


def _is_positive(node: Node) -> bool:
    if node[0] in ("add", "mul", "pow") or node[:2] == ("fn", "!"):
        return all(map(_is_positive, node[1:2] if node[0] == "pow" else children(node)))
    if node[:2] == ("fn", "ln"):
        return node[2][0] == "num" and bool(node[2][1] > 1)
    return bool(node[1] > 0) if node[0] == "num" else node in (E, PI)


def _logarithm(node: Node) -> Node:
    if node[0] == "pow":
        return "mul", node[2], _logarithm(node[1])
    return ("add", *map(_logarithm, node[1:])) if node[0] == "mul" else ("fn", "ln", node)


def sizes_differ(a: Value, b: Value) -> bool:
    """Whether two values differ by more than rounding could explain, however large they are."""
    a, b = inexact(a), inexact(b)
    if not (a and b and mp.isfinite(a) and mp.isfinite(b)):
        return bool(a != b)
    logs = mp.log(a), mp.log(b)
    return bool(abs(logs[0] - logs[1]) > mp.ldexp(1 + abs(logs[0]) + abs(logs[1]), -100))
