"""Whether two scalar expressions are equal, by evaluating them at a few points."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from random import Random

from prm_verifiers.math.evaluate import MOST_BITS, Evaluation, Undefined, Value, inexact, mp
from prm_verifiers.math.huge import same_huge, sizes_differ
from prm_verifiers.math.limits import Undecidable
from prm_verifiers.math.tree import INFINITY, E, Node, negated, number, symbols, walk

Point = Mapping[str, Fraction]

_FIRST_PRECISION = 256  # bits
_LOG_BASES = (E, number(10))
_REAL_NAMES = frozenset("xyztθαβφ")
_STEP_FUNCTIONS = ("floor", "ceil")
_WHOLE_NUMBER_FUNCTIONS = ("!", "!!", "binom", "gcd", "lcm")


def same_scalar(left: Node, right: Node) -> bool:
    if left == right:
        return True
    if left[0] == right[0] == "num" or INFINITY in (left, right) or negated(INFINITY) in (left, right):
        return False
    has_bare_log = any(part[:2] == ("fn", "log") and len(part) == 3 for part in walk(("add", left, right)))
    return any(_same_everywhere(left, right, base) for base in _LOG_BASES[: 1 + has_bare_log])


def value_of(node: Node) -> Value | None:
    """A real number to order expressions by. Variables take one fixed value each."""
    if node in (INFINITY, negated(INFINITY)):
        return mp.inf if node == INFINITY else mp.ninf
    point = {name: 1 + Fraction(Random(name).random()) for name in symbols(node)}
    try:
        value = inexact(Evaluation(point, _FIRST_PRECISION, _LOG_BASES[0])(node))
    except Undefined:
        return None
    return None if mp.im(value) else mp.re(value)


def _same_everywhere(left: Node, right: Node, log_base: Node) -> bool:
    """Points where a root or logarithm leaves the reals count only if there are no others."""
    real: list[bool] = []
    unreal: list[bool] = []
    doubt = None
    for point in _points(left, right):
        try:
            same, left_the_reals = _same_at(left, right, point, log_base)
        except Undefined:
            continue
        except Undecidable as error:
            doubt = error
            continue
        (unreal if left_the_reals else real).append(same)
        if not all(real):
            return False
    if doubt and len(real) < 3:
        return same_huge(left, right, doubt)
    return bool(real) or (bool(unreal) and all(unreal))


def _same_at(left: Node, right: Node, point: Point, log_base: Node) -> tuple[bool, bool]:
    """The tolerance follows the sizes met on the way, so neither 1/50! nor the 1 in 10⁵⁰⁰π + 1 is lost."""
    survey = Evaluation(point, _FIRST_PRECISION, log_base)
    a, b = survey(left), survey(right)
    if survey.exact:
        return a == b, False
    if survey.spread < 64 and abs(inexact(a) - inexact(b)) > 1e-9:  # far more than rounding could explain
        return False, survey.left_the_reals
    if 4 * survey.spread + 300 > MOST_BITS:
        if survey.cancelled and survey.spread < MOST_BITS:
            survey = Evaluation(point, MOST_BITS, log_base)
            a, b = survey(left), survey(right)
        if not survey.cancelled and sizes_differ(a, b):
            return False, survey.left_the_reals
        raise Undecidable("the answers are too large or too small to compare")
    spread = int(survey.spread)
    precise = Evaluation(point, 4 * spread + 300, log_base)
    gap = abs(inexact(precise(left)) - inexact(precise(right)))
    if precise.spread > 2 * spread + 200 and gap > 1 << 2 * spread:  # grew with the precision: a pole, as in tan 90°
        raise Undefined
    return gap <= mp.ldexp(1, -2 * spread - 100), precise.left_the_reals


def _points(left: Node, right: Node) -> Iterator[Point]:
    """Variables are real. They are whole where a factorial or (-1)ⁿ needs it, or under a floor unless named like x."""
    names = sorted(symbols(left, right))
    if not names:
        yield {}
        return
    whole: set[str] = set()
    stepped, largest = False, 50
    for part in walk(("add", left, right)):
        if part[0] == "fn" and part[1] in _STEP_FUNCTIONS:
            stepped = True
            whole |= symbols(part) - _REAL_NAMES
        elif part[0] == "fn" and part[1] in ("abs", "max", "min"):
            stepped = True
        elif part[0] == "num":
            largest = max(largest, min(abs(int(part[1])), 10**6))
        elif part[0] == "fn" and part[1] in _WHOLE_NUMBER_FUNCTIONS:
            whole |= symbols(part)
        elif part[0] == "pow" and part[1][0] == "num" and part[1][1] < 0:
            whole |= symbols(part[2])
    random = Random(0)
    # A function in pieces can agree with another at most points, so it gets many, and every small whole number.
    for index in range(48 if stepped else 12 if whole else 8):
        reach = (1, 3, 12, 3 * largest)[index % 4]
        point = {name: Fraction(random.randint(1, 1009 * reach), 1009) for name in names}
        if index % 8 >= 5:
            point = {name: value * (-1 if len(names) == 1 else random.choice((-1, 1))) for name, value in point.items()}
        for name in sorted(whole):
            point[name] = Fraction(index + 1 if len(whole) == 1 and index < 32 else random.randint(1, 8 + index * 2))
        yield point
