"""The math verifier: find what a response commits to, then decide whether that is the reference."""

import re
from contextlib import suppress

from prm_verifiers.kinds import LONGEST_RESPONSE
from prm_verifiers.math import prose
from prm_verifiers.math.commitment import Commitment, find_commitment
from prm_verifiers.math.continental import in_english_notation, is_continental
from prm_verifiers.math.equivalence import equivalent, is_readable, restates, standard_form
from prm_verifiers.math.limits import LONGEST_ANSWER, OutOfTime, Undecidable, cpu_budget
from prm_verifiers.math.question import answers_it
from prm_verifiers.math.reference import Reference, read_reference
from prm_verifiers.math.spoken import in_digits, in_symbols
from prm_verifiers.verdict import Status, Verdict

_TEXT = re.compile(r"\\(?:text(?:bf|it)?|mbox)\s*\{([^{}]*)\}")
# A reference such as 1,5 is more often two numbers.
_DECIMAL_COMMA = re.compile(r"\$?-?(?:(?:\d+,\d[1-9]|0,[1-9])[$. ]*|\d+,\d?[1-9][$ ~\\]+[a-z%][^,]*)")
_ADDS_MORE = re.compile(r"\band (?:all|any|every|its|their|other|infinitely|so on)\b")


def verify_math(reference: str, response: str, *, problem: str = "", finished: bool | None = None) -> Verdict:
    """Judge a response against a reference answer. Safe to call from any thread, and never raises on text.

    `finished` is False when a token limit cut the response off, True when the model ended it, and None when
    that is not known. `problem` helps to tell a closing sentence's result from numbers that it only repeats.
    """
    if len(response) > LONGEST_RESPONSE:
        return Verdict(Status.UNDECIDED, detail=f"the response has more than {LONGEST_RESPONSE:,} characters")
    with cpu_budget():
        expected = read_reference(reference)
        commitment = find_commitment(response, problem, finished, expected.is_words)
        verdict = _judge(expected, commitment, problem, response) if commitment else _NO_ANSWER
    if expected.fault and not verdict.passed:
        return Verdict(Status.BAD_REFERENCE, verdict.answer, expected.fault)
    if finished is False and not (verdict.passed and commitment and commitment.closed):
        return Verdict(Status.CUT_OFF, verdict.answer, "a token limit cut the response off")
    return verdict


def reference_fault(reference: str) -> str | None:
    with cpu_budget():
        return read_reference(reference).fault


_NO_ANSWER = Verdict(Status.NO_ANSWER, detail="the response commits to no answer")


def _judge(expected: Reference, commitment: Commitment, problem: str, response: str) -> Verdict:
    shown = ", ".join(commitment.answers)
    try:
        if _is_right_abroad(expected, commitment, response):
            return Verdict(Status.PASSED, shown)
        if passing := _passing_answer(expected, commitment, problem):
            return Verdict(Status.PASSED, passing)
    except (Undecidable, OutOfTime) as error:
        return Verdict(Status.UNDECIDED, shown, str(error))
    except Exception as error:  # one odd answer in a million must not end a run
        return Verdict(Status.UNDECIDED, shown, f"the verifier failed: {error!r}"[:200])
    return Verdict(Status.WRONG_ANSWER, shown, f"expected {expected.text[:200]}")


def _passing_answer(expected: Reference, commitment: Commitment, problem: str) -> str | None:
    """What was said last, or else all the boxes together."""
    doubt, parts = None, ", ".join(commitment.parts)
    try:
        if _is_right(expected, commitment, problem):
            return ", ".join(commitment.answers)
    except Undecidable as error:
        doubt = error
    if len(commitment.parts) > 1 and _is_right(expected, Commitment([parts], commitment.ambiguous), ""):
        return parts
    if doubt:
        raise doubt
    return None


def _is_right(expected: Reference, commitment: Commitment, problem: str) -> bool:
    answers, ambiguous = commitment.answers, commitment.ambiguous
    if len(answers) == 1 and not (expected.is_words or expected.fault) and _is_phrase(answers[0]):
        phrase = " ".join(_TEXT.sub(r" \1 ", answers[0]).split())
        if (inner := prose.result_of(phrase, problem)).answers:
            answers, ambiguous = inner.answers, inner.ambiguous or bool(_ADDS_MORE.search(phrase))
    if not ambiguous and not all(restates(answers[0], other) for other in answers[1:]):
        answers = [", ".join(answers)]
    together = [", ".join(answers)] if len(answers) > 1 and not expected.text.isdigit() else []
    right = any(answers_it(problem, expected.text, answer) for answer in (*answers, *together))
    if right and ambiguous and not (len(answers) > 1 and all(equivalent(expected.text, other) for other in answers)):
        raise Undecidable("the sentence has several values, and does not say which is the answer")
    return right


def _is_right_abroad(expected: Reference, commitment: Commitment, response: str) -> bool:
    """With a decimal comma, or with dots between thousands."""
    if _DECIMAL_COMMA.fullmatch(expected.text):
        with suppress(Undecidable):
            if _is_right(expected._replace(text=in_english_notation(expected.text)), commitment, ""):
                return True
    answers = [in_english_notation(answer) for answer in commitment.answers]
    if answers == list(commitment.answers) or not is_continental(commitment.answers[-1], response):
        return False
    return _is_right(expected, commitment._replace(answers=answers), "")


def _is_phrase(answer: str) -> bool:
    """A box or tag may hold a whole sentence: "the maximum is 5"."""
    if answer.isdigit() or len(answer) > LONGEST_ANSWER:
        return False
    words = standard_form(answer).count("‹")
    if words > 1 and not is_readable(answer):
        return True
    return words > 0 and in_symbols(plain := in_digits(_TEXT.sub(r"\1", answer))) != plain
