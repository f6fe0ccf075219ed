"""The math verifier, for numeric and literal answers."""

import re
from fractions import Fraction

from prm_verifiers.verdict import Status, Verdict

_MARKED = re.compile(r"\\boxed\{((?:[^{}]|\{[^{}]*\})+)\}|(?:####|answer is:?)\s*(.+)", re.I)
_NUMBER = re.compile(r"-?\d[\d,]*(?:\.\d+)?")


def _answer(text: str, fallback: str) -> str:
    marked = _MARKED.findall(text)
    return "".join(marked[-1]).strip(" .$") if marked else fallback


def _value(answer: str) -> Fraction | str:
    numbers = _NUMBER.findall(answer)
    return Fraction(numbers[0].replace(",", "")) if len(numbers) == 1 else answer.replace(" ", "")


def reference_fault(reference: str) -> str | None:
    return None if reference.strip() else "the reference is empty"


def verify_math(reference: str, response: str, *, finished: bool = True) -> Verdict:
    if not finished:
        return Verdict(Status.CUT_OFF)
    closing = _NUMBER.findall(response.strip().rpartition("\n")[2])
    answer = _answer(response, closing[-1] if closing else "")
    if not answer:
        return Verdict(Status.NO_ANSWER)
    same = _value(answer) == _value(_answer(reference, reference))
    return Verdict(Status.PASSED if same else Status.WRONG_ANSWER, answer)
