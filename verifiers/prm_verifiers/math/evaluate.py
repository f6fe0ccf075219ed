"""The value of a scalar tree: an exact fraction where one is small enough, else a high-precision number."""

import math
from collections.abc import Mapping
from fractions import Fraction
from functools import reduce
from operator import add, mul
from typing import Any

import mpmath

from prm_verifiers.math.limits import Undecidable, check_time
from prm_verifiers.math.notation import CIRCULAR
from prm_verifiers.math.tree import Node

Value = Any  # Fraction, or mpmath's real or complex number

MOST_BITS = 10_500  # of precision; more would make a single function too slow
_EXACT_BITS = 1 << 17
_LARGEST_EXACT_FACTORIAL = 10_000
_ARGUMENT_BITS = 1024  # past this a power counts as infinite or zero
_RENAMED = {"arcsin": "asin", "arccos": "acos", "arctan": "atan", "arccot": "acot", "lg": "log10", "cis": "expj"}
_CIRCULAR = {*CIRCULAR.split("|"), "cis"}

mp = mpmath.MPContext()  # not the global one, whose precision belongs to the host program


class Undefined(Exception):
    """There is no such number, as with 1/0."""


class Evaluation:
    """Evaluates at one point, and notes what the caller needs to know to trust the result."""

    def __init__(self, point: Mapping[str, Fraction], precision: int, log_base: Node) -> None:
        self._point, self._precision, self._log_base = point, precision, log_base
        self._in_angle = False
        self.spread: float = 0  # bits between 1 and the largest or smallest value met
        self.exact = True
        self.cancelled = False  # many digits were lost, as in a sum that comes to almost nothing
        self.left_the_reals = False

    def __call__(self, node: Node) -> Value:
        check_time()
        mp.prec = self._precision
        try:
            value = self._evaluate(node)
        except ZeroDivisionError:
            raise Undefined from None
        self.exact &= isinstance(value, Fraction)
        if isinstance(value, Fraction):
            self.spread = max(self.spread, _bits(value))
        elif mp.isnan(value):
            raise Undecidable("the answer is too large to evaluate")
        elif mp.im(value) and mp.re(value) and not abs(mp.mag(mp.im(value)) - mp.mag(mp.re(value))) < 2 * MOST_BITS:
            raise Undecidable(
                "the answer's real and imaginary parts are too far apart"
            )  # mpmath would add them exactly
        elif value:
            self.spread = max(self.spread, abs(mp.mag(value)) if mp.isfinite(value) else math.inf)
        return value

    def _evaluate(self, node: Node) -> Value:
        match node:
            case ("num", value):
                return value
            case ("sym", name):
                return self._point[name]
            case ("const", "∞"):
                raise Undefined
            case ("const", name):
                return +{"π": mp.pi, "e": mp.e, "i": mp.j}[name]
            case ("add", *terms):
                values = [self(term) for term in terms]
                total = _fold(add, values)
                if not isinstance(total, Fraction):
                    self.cancelled |= abs(total) < mp.ldexp(max(abs(inexact(v)) for v in values), -60)
                return total
            case ("mul", *factors):
                return _fold(mul, [self(factor) for factor in factors])
            case ("pow", base, exponent):
                return self._power(self(base), self(exponent))
            case ("fn", "°", angle):
                return inexact(self(angle)) * mp.pi / 180 if self._in_angle else self(angle)
            case ("fn", "log", argument, *base):
                return self._log(self(argument)) / self._log(self(base[0] if base else self._log_base))
            case ("fn", name, *arguments):
                outer, self._in_angle = self._in_angle, name in _CIRCULAR
                values = [self(argument) for argument in arguments]
                self._in_angle = outer
                return self._function(name, values)
        raise Undefined

    def _power(self, base: Value, exponent: Value) -> Value:
        whole = isinstance(exponent, Fraction) and exponent.denominator == 1
        if whole and isinstance(base, Fraction) and (abs(base) in (0, 1) or _bits(base) * abs(exponent) <= _EXACT_BITS):
            return base ** (exponent % 2 + 2 if abs(base) == 1 else exponent if base else _sign(exponent))
        if not base:
            if mp.re(inexact(exponent)) <= 0:
                raise Undefined
            return base
        if whole and abs(exponent) < 64:
            return inexact(base) ** int(exponent)
        if isinstance(exponent, Fraction) and exponent.denominator % 2 and _is_negative(base):
            return self._power(-base, exponent) * (-1) ** (exponent.numerator % 2)  # the real root
        logarithm = self._log(base)
        return _exp(logarithm * inexact(exponent)) if logarithm else Fraction(1)

    def _log(self, value: Value) -> Value:
        if not value:
            raise Undefined
        self.left_the_reals |= _is_negative(value)
        return mp.log(inexact(value))

    def _function(self, name: str, values: list[Value]) -> Value:
        match name, values:
            case "abs", [value]:
                return abs(value)
            case "exp", [value]:
                return _exp(inexact(value))
            case "ln", [value] if mp.isfinite(inexact(value)):
                return self._log(value)
            case "floor", [value]:
                return Fraction(self._floor(value))
            case "ceil", [value]:
                return Fraction(-self._floor(-value))
            case "!", [value]:
                return self._factorial(value)
            case "!!", [value] if (n := self._whole(value)) <= _LARGEST_EXACT_FACTORIAL:
                return Fraction(math.prod(range(n, 0, -2)))
            case "binom", [top, bottom]:
                return self._binomial(top, self._whole(bottom))
            case "max" | "min", _:
                return (max if name == "max" else min)(values, key=lambda value: mp.re(inexact(value)))
            case "gcd" | "lcm", _:
                return _fold(lambda a, b: Fraction(getattr(math, name)(self._whole(a), self._whole(b))), values)
            case _, [value] if name != "!!" and _is_moderate(value, MOST_BITS if name in _CIRCULAR else 64):
                self.cancelled |= mp.mag(inexact(value)) > self._precision - 128  # whole turns use the digits up
                result = getattr(mp, _RENAMED.get(name, name))(inexact(value))
                if not mp.isfinite(result):
                    raise Undefined
                self.left_the_reals |= bool(mp.im(result)) and name.startswith("arc")
                return result
        raise Undecidable(f"{name} cannot be evaluated there")

    def _floor(self, value: Value) -> int:
        if isinstance(value, Fraction):
            return math.floor(value)
        if mp.im(value):
            raise Undefined
        if mp.mag(value) > _EXACT_BITS:
            raise Undecidable("the answer is too large to evaluate")
        # Rounding may leave a whole number, such as log₂ 8, just under itself.
        return int(mp.floor(mp.re(value) + mp.ldexp(1, -self._precision * 3 // 4)))

    def _whole(self, value: Value) -> int:
        whole = self._floor(value)
        if whole < 0 or whole != -self._floor(-value):
            raise Undefined
        return whole

    def _factorial(self, value: Value) -> Value:
        if mp.re(inexact(value)) <= _LARGEST_EXACT_FACTORIAL:
            return Fraction(math.factorial(self._whole(value)))
        if mp.mag(inexact(value)) > _ARGUMENT_BITS:
            return mp.inf
        with mp.workprec(256):  # the gamma function is slow at high precision, and only the size will be used
            return _exp(mp.loggamma(inexact(value) + 1))

    def _binomial(self, top: Value, count: int) -> Value:
        if isinstance(top, Fraction) and top.denominator == 1 and top >= 0:
            if min(min(count, int(top) - count) * _bits(top), int(top)) <= _EXACT_BITS // 4:
                return Fraction(math.comb(int(top), count))
            parts = [self._factorial(Fraction(n)) for n in (top, count, top - count)]
            self.cancelled |= _bits(top) > 128
            return inexact(parts[0]) / inexact(parts[1]) / inexact(parts[2])
        if count > 200:
            raise Undecidable("the binomial coefficient is too large to evaluate")
        return _fold(mul, [Fraction(1), *((top - i) / (i + 1) for i in range(count))])


def inexact(value: Value) -> Value:
    return mp.mpf(value.numerator) / value.denominator if isinstance(value, Fraction) else value


def _fold(operation: Any, values: list[Value]) -> Value:
    def combine(left: Value, right: Value) -> Value:
        check_time()
        exact = isinstance(left, Fraction) and isinstance(right, Fraction) and _bits(left) <= _EXACT_BITS
        return operation(left, right) if exact else operation(inexact(left), inexact(right))

    return reduce(combine, values)


def _exp(value: Value) -> Value:
    if mp.mag(value) <= _ARGUMENT_BITS:
        return mp.exp(value)
    if mp.im(value):
        raise Undecidable("the answer is too large to evaluate")
    return mp.inf if mp.re(value) > 0 else mp.zero


def _is_moderate(value: Value, bits: int) -> bool:
    return not value or bool(-2 * MOST_BITS < mp.mag(inexact(value)) < bits)


def _bits(value: Fraction) -> int:
    return max(value.numerator.bit_length(), value.denominator.bit_length())


def _sign(value: Fraction) -> int:
    return (value > 0) - (value < 0)


def _is_negative(value: Value) -> bool:
    return bool(value < 0 if isinstance(value, Fraction) else not mp.im(value) and mp.re(value) < 0)
