"""Compares answers in the light of the problem: the options that it lists, and what it asks to have worked out."""

import re
from collections import Counter
from decimal import Decimal
from functools import lru_cache

from prm_verifiers.math import forms
from prm_verifiers.math.equivalence import equivalent, is_readable, standard_form
from prm_verifiers.math.limits import LONGEST_ANSWER, Undecidable
from prm_verifiers.math.notation import literal
from prm_verifiers.math.prose import MATH
from prm_verifiers.math.quantity import read_quantity

_LETTERS, _FEWEST_OPTIONS = "ABCDE", 3
_LABEL = re.compile(
    r"\\(?:text(?:bf|rm)?|mathrm|mathbf) ?\{ ?\(?([A-E])[).] ?\\? ?\}"
    r"|(?<![\w)])\(([A-E])\)|(?<![^\s$])(?:([A-E])(?:\)|[.:](?=\s))|([a-e]) \))"
)
_SPACING = re.compile(r"\\q?quad|\\[ ,;()]|(?<!\\)\$|~")
_REQUEST = re.compile(
    r"\b(?i:factor(?:i[sz]e)?|expand|simplify|evaluate|compute|calculate|rationali[sz]e|what is|find(?= the value))"
    r"(?: (?:the|following|value|expression|polynomial|fraction|denominator|of|completely|fully))*:?\s*"
    rf"(?P<expression>{MATH}|[-(\d][-+*/×÷^!().\d ]*[\d)!])"
    r"(?=\s*(?:[.?](?!\d)|\Z|completely|fully|as an? |in simplest|to lowest))",  # not the 3/4 of "3/4 of a cake"
    re.S,
)
_FORM_IS_THE_TASK = re.compile(
    r"\b(?:(?:Factor(?:i[sz]e)?|Expand|Rationali[sz]e|Reduce)\b"
    r"|(?:Write|Rewrite|Express) [$\d\\].* (?:in|as) (?!base|terms)"
    r"|prime factori[sz]ation of [$\d][^a-z]*\Z|partial fraction decomposition of"
    r"|Convert .* to (?:radians|degrees|an? (?:decimal|percent|fraction)))"
)
_FORM_OF_A_LINE = re.compile(r"\b(?:slope.intercept|point.slope|standard) form")
_ORDER_IS_THE_TASK = re.compile(r"\b(?:Arrange|Order|Sort) .*(?:st to \w+st|scending|(?:in|de)creasing)")
_SEPARATOR = re.compile(r",(?!\d{3})|[<>]")


def answers_it(problem: str, reference: str, answer: str) -> bool:
    """As `equivalent`, but an option's letter stands for its value, and a form or an order may be what is asked."""
    if answer == reference or (answer.isdigit() and reference.isdigit()) or len(answer) > LONGEST_ANSWER:
        return equivalent(reference, answer)
    problem = problem[-LONGEST_ANSWER:]
    if (options := _options(problem)) and (same := _same_option(options, reference, answer)) is not None:
        return same
    if "," in reference and _ORDER_IS_THE_TASK.search(problem):
        return equivalent(reference, re.sub("[<>]", ", ", answer)) and not _is_out_of_order(reference, answer)
    if not equivalent(reference, answer) or _only_repeats(problem, reference, answer):
        return False
    if _lacks_the_form(problem, reference, answer):
        raise Undecidable("the answer has the reference's value, but perhaps not the form that is asked for")
    return True


def _lacks_the_form(problem: str, reference: str, answer: str) -> bool:
    if _FORM_IS_THE_TASK.search(problem) and not _numerals(reference) <= _numerals(answer):
        return True
    if _FORM_OF_A_LINE.search(problem) and "=" in reference and "=" in answer:
        return len({_written(text).startswith(("y=", "f(x)=")) for text in (reference, answer)}) > 1
    return False


def _same_option(options: dict[str, str], reference: str, answer: str) -> bool | None:
    """Where one side is a bare letter, and the other a letter or a value."""
    expected, given = (_written(text).strip("()") for text in (reference, answer))
    if expected in options and given in options:
        return expected.upper() == given.upper()
    letter, value = (expected, answer) if expected in options else (given, reference)
    if letter not in options or forms.letter_of(standard_form(value)):
        return None
    if _written(options[letter]) == _written(value):
        return True
    if not is_readable(options[letter]):
        raise Undecidable(f"option {letter} is not a value that can be compared")
    same = equivalent(options[letter], value)
    if same and any(equivalent(other, value) for other in options.values() if other != options[letter]):
        raise Undecidable("several options have that value")
    return same


def _is_out_of_order(reference: str, answer: str) -> bool:
    expected, given = ([item.strip() for item in _SEPARATOR.split(text)] for text in (reference, answer))
    return any(
        not equivalent(own, item) and any(equivalent(other, item) for other in expected)
        for own, item in zip(expected, given, strict=False)
    )


@lru_cache(1 << 10)
def _options(problem: str) -> dict[str, str]:
    """By letter. Empty unless the problem lists them in order."""
    labels = [(match[match.lastindex or 0], *match.span()) for match in _LABEL.finditer(problem)]
    letters = "".join(letter for letter, _, _ in labels).upper()
    labels = labels[letters.rfind("A") :]
    if len(labels) < _FEWEST_OPTIONS or not letters.endswith(_LETTERS[: len(labels)]):
        return {}
    ends = [*(start for _, start, _ in labels[1:]), len(problem)]
    return {
        key: _SPACING.sub(" ", problem[start:end]).strip().partition("\n")[0].strip(" ,;")
        for (letter, _, start), end in zip(labels, ends, strict=True)
        for key in (letter, letter.upper())
    }


def _only_repeats(problem: str, reference: str, answer: str) -> bool:
    """The reference may itself be the expression, perhaps with its terms in another order."""
    if not (asked := _asked(problem)) or _written(answer) not in asked:
        return False
    expected, given = (sorted(re.findall(r"\w", _written(text).replace("\\frac", ""))) for text in (reference, answer))
    return expected != given


@lru_cache(1 << 10)
def _asked(problem: str) -> set[str]:
    return {_written(match["expression"]) for match in _REQUEST.finditer(problem)}


def _written(text: str) -> str:
    return literal(standard_form(text))


def _numerals(text: str) -> Counter[Decimal]:
    """But for ones, which often go unwritten."""
    numerals = map(Decimal, re.findall(r"\d*\.?\d+", read_quantity(standard_form(text)).text))
    return Counter(numeral for numeral in numerals if numeral != 1)
