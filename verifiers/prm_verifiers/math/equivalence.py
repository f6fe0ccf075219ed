"""Whether an answer is the reference. The cheap cases come first, and most checks end there."""

import re
from decimal import Decimal
from functools import lru_cache

from prm_verifiers.math import forms
from prm_verifiers.math.chinese import lone_numeral_in_digits
from prm_verifiers.math.limits import LONGEST_ANSWER, Undecidable
from prm_verifiers.math.notation import literal, normalise
from prm_verifiers.math.parts import parts_of
from prm_verifiers.math.quantity import read_quantity
from prm_verifiers.math.units import PERCENT

_PLAIN_NUMBER = re.compile(r"-?(?:[0-9]+|[1-9][0-9]{0,2}(?:,[0-9]{3})+)(?:\.[0-9]{1,5})?")
_BY_CASES = re.compile(r"\{cases\}.*(?:[<>≤≥]|\\[gl]e(?!ft))", re.S)
_DENIAL = re.compile(r"\b(?:not?|or|non|nor)\b", re.I)
_MOST_REFERENCE_WORDS = 4
_STEM = 7  # letters
_MOST_SPARE_WORDS = 2  # beyond the reference's


def equivalent(reference: str, answer: str) -> bool:
    """Raises `Undecidable` when it cannot be told. Call it within `cpu_budget`."""
    if reference == answer:
        return True
    if _PLAIN_NUMBER.fullmatch(reference) and _PLAIN_NUMBER.fullmatch(answer):
        return Decimal(reference.replace(",", "")) == Decimal(answer.replace(",", ""))
    if max(len(reference), len(answer)) > LONGEST_ANSWER:
        raise Undecidable(f"an answer has more than {LONGEST_ANSWER:,} characters")
    outcome = _outcome(reference, answer)
    if isinstance(outcome, str):
        raise Undecidable(outcome)
    return outcome


def restates(first: str, second: str) -> bool:
    """Whether two answers that are offered together are one, as in "1/3, or about 0.33"."""
    if equivalent(first, second):
        return True
    from prm_verifiers.math.expressions import rounds_to

    texts = standard_form(first), standard_form(second)
    return rounds_to(*texts) or rounds_to(*reversed(texts))


def is_readable(reference: str) -> bool:
    """Whether an answer can be compared with it other than letter for letter."""
    if _PLAIN_NUMBER.fullmatch(reference):
        return True
    if len(reference) > LONGEST_ANSWER:
        return False
    text = standard_form(reference)
    return all(map(_is_comparable, parts_of(text) or [text]))


def _is_comparable(text: str) -> bool:
    words = forms.words_of(text)
    if forms.is_choice(text) or _PLAIN_NUMBER.fullmatch(read_quantity(text).text):
        return True
    if forms.yes_or_no(text) or forms.same_clock_time(text, text) or forms.same_numeral(text, text):
        return True
    if words is not None:
        return 0 < len(words.split()) <= _MOST_REFERENCE_WORDS
    from prm_verifiers.math.expressions import read_expression

    return read_expression(text) is not None


@lru_cache(maxsize=1 << 14)
def standard_form(text: str) -> str:
    return forms.spell_in_digits(normalise(lone_numeral_in_digits(text)))


@lru_cache(maxsize=1 << 16)
def _outcome(reference: str, answer: str) -> bool | str:
    try:
        same = _compare(standard_form(reference), standard_form(answer))
        if not same and _BY_CASES.search(reference) and _BY_CASES.search(answer):
            raise Undecidable("the answers are definitions by cases")
        return same
    except Undecidable as error:
        return str(error)
    except RecursionError:
        return "the answer is nested too deeply"


def _compare(reference: str, answer: str) -> bool:
    if literal(reference) == literal(answer):
        return True
    if (same := _same_parts(reference, answer)) is not None:
        return same
    if (same := forms.same_choice(reference, answer)) is not None:
        return same
    reference, answer = forms.without_choice_label(reference), forms.without_choice_label(answer)
    special = forms.same_clock_time, forms.same_date, forms.same_place, forms.same_numeral, forms.same_quadrant
    for compare in (*special, _same_words, _same_plain_quantity):
        if (same := compare(reference, answer)) is not None:
            return same
    from prm_verifiers.math.expressions import same_expression  # the parser and mpmath take a while to load

    return same_expression(reference, answer)


def _same_parts(reference: str, answer: str) -> bool | None:
    """Labelled parts keep their order."""
    expected, given = parts_of(reference), parts_of(answer)
    if not (expected or given):
        return None
    expected, given = expected or reference.split(", "), given or answer.split(", ")
    if len(expected) == len(given):
        return all(map(_compare, expected, given))
    return _compare(", ".join(expected), ", ".join(given))


def _same_words(reference: str, answer: str) -> bool | None:
    if expected := forms.yes_or_no(reference):
        if (given := forms.yes_or_no(answer)) is None and len(answer.split()) > _MOST_REFERENCE_WORDS:
            raise Undecidable("the answer is a sentence that does not open with yes or no")
        return expected == given
    expected, given = forms.words_of(reference), forms.words_of(answer)
    is_long = answer.count("‹") > reference.count("‹") + _MOST_SPARE_WORDS
    if expected and expected != given and is_long and not _DENIAL.search(answer):
        raise Undecidable("the answer is a sentence")
    if expected is None or given is None:
        return None
    if "," in reference or " and " in expected:
        first, second = (sorted(set(words.split()) - {"and"}) for words in (expected, given))
        return first == second
    if expected != given and f" {expected} " in f" {given} " and not _DENIAL.search(given) and " and " not in given:
        raise Undecidable("the answer has more words than the reference")
    if set(expected.split()) != set(given.split()) and _stems(expected) == _stems(given):
        raise Undecidable("the answer has the reference's words in another form")
    return expected.replace(" ", "") == given.replace(" ", "")


def _stems(words: str) -> set[str]:
    return {word[:_STEM] for word in words.split()}


def _same_plain_quantity(reference: str, answer: str) -> bool | None:
    first, second = read_quantity(reference), read_quantity(answer)
    units = {first.unit, second.unit} - {None}
    needs_converting = len(units) > 1 or (first.unit != second.unit and PERCENT in units)
    if needs_converting or not (_PLAIN_NUMBER.fullmatch(first.text) and _PLAIN_NUMBER.fullmatch(second.text)):
        return None
    return equivalent(first.text, second.text)
