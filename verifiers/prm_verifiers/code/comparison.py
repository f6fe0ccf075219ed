"""Whether an output, or a returned value, is the expected one."""

import math
import re
from decimal import Decimal
from typing import Any

TOLERANCE = 1e-6  # relative, or absolute near zero
_FLOAT = re.compile(r"[+-]?(?:(?:\d++\.\d*+|\.\d++)(?:[eE][+-]?\d{1,3})?|\d++[eE][+-]\d{1,3})")
_NUMBER = re.compile(r"[+-]?(?:\d++\.?\d*+|\.\d++)(?:[eE][+-]?\d{1,3})?")
_HAS_FLOAT = re.compile(r"(?<!\S)[+-]?\d++\.\d++(?!\S)")
_WHOLE = re.compile(r"[+-]?(?:0|[1-9]\d*+)")


def holds_floats(output: str) -> bool:
    return "." in output and _HAS_FLOAT.search(output) is not None


def same_output(output: str, expected: str, floats: bool) -> bool:
    """Line by line and word by word; blank lines do not count, nor does the amount of space outside a drawing.

    `floats` says that the task's answers are real numbers, so that an expected "2" also admits "2.000".
    """
    if output.rstrip() == expected.rstrip():
        return True
    if _is_drawing(expected):
        # Sets often strip the whole expected text, and with it the margin of its first line.
        margin = "\n" if expected.lstrip("\n").startswith(" ") else None
        return _drawn(output, margin) == _drawn(expected, margin)
    got, wanted = ([words for line in text.split("\n") if (words := line.split())] for text in (output, expected))
    return len(got) == len(wanted) and all(
        left == right
        or (len(left) == len(right) and all(_same_word(*pair, floats) for pair in zip(left, right, strict=True)))
        for left, right in zip(got, wanted, strict=True)
    )


def same_value(value: Any, expected: Any) -> bool:
    """Both have been through JSON."""
    if isinstance(expected, list):
        return isinstance(value, list) and len(value) == len(expected) and all(map(same_value, value, expected))
    if isinstance(expected, dict):
        same_keys = isinstance(value, dict) and value.keys() == expected.keys()
        return same_keys and all(same_value(value[key], expected[key]) for key in expected)
    is_float = isinstance(expected, float) or (isinstance(expected, Decimal) and "." in str(expected))
    if is_float and type(value) in (int, float):
        return _is_close(str(value), str(expected))
    return bool(value == expected)


def _is_drawing(text: str) -> bool:
    """Whether space is part of the answer: it has no letters or digits, or its lines begin at varying depths."""
    return not re.search(r"[^\W_]", text) or len({len(margin) for margin in re.findall(r"\n( *+)(?=\S)", text)}) > 1


def _drawn(text: str, margin: str | None) -> list[str]:
    return [line.rstrip() for line in text.lstrip(margin).split("\n") if line.strip()]


def _same_word(word: str, expected: str, floats: bool) -> bool:
    if word == expected:
        return True
    if not _NUMBER.fullmatch(word):
        return False
    if _FLOAT.fullmatch(expected):
        return _is_close(word, expected)
    return floats and bool(_WHOLE.fullmatch(expected) and _FLOAT.fullmatch(word)) and _is_close(word, expected, 0)


def _is_close(number: str, expected: str, relative: float = TOLERANCE) -> bool:
    got, wanted = float(number), float(expected)
    if not (math.isfinite(got) and math.isfinite(wanted)):
        return number == expected
    return math.isclose(got, wanted, rel_tol=relative, abs_tol=TOLERANCE)
