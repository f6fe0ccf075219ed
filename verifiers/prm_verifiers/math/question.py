"""Compares answers in the light of the problem: the options that it lists, and what it asks to have worked out."""

import re
from functools import lru_cache

from prm_verifiers.math import forms
from prm_verifiers.math.equivalence import equivalent, standard_form
from prm_verifiers.math.limits import LONGEST_ANSWER
from prm_verifiers.math.notation import literal
from prm_verifiers.math.prose import MATH

_LETTERS, _FEWEST_OPTIONS = "ABCDE", 3
_LABEL = re.compile(
    r"\\(?:text(?:bf|rm)?|mathrm|mathbf) ?\{ ?\(?([A-E])[).] ?\\? ?\}"
    r"|(?<![\w)])\(([A-E])\)|(?<![^\s$])([A-E])[.:)](?=\s)"
)
_SPACING = re.compile(r"\\q?quad|\\[ ,;()]|(?<!\\)\$|~")
_REQUEST = re.compile(
    r"\b(?i:factor(?:i[sz]e)?|expand|simplify|evaluate|compute|calculate|rationali[sz]e|what is|find(?= the value))"
    r"(?: (?:the|following|value|expression|polynomial|fraction|denominator|of|completely|fully))*:?\s*"
    rf"(?P<expression>{MATH}|[-(\d][-+*/×÷^!().\d ]*[\d)!])"
    r"(?=\s*(?:[.?](?!\d)|\Z|completely|fully|as an? |in simplest|to lowest))",  # not the 3/4 of "3/4 of a cake"
    re.S,
)


def answers_it(problem: str, reference: str, answer: str) -> bool:
    """As `equivalent`. An option's letter stands for its value, and repeating the question is no answer."""
    if answer == reference or (answer.isdigit() and reference.isdigit()) or len(answer) > LONGEST_ANSWER:
        return equivalent(reference, answer)
    problem = problem[-LONGEST_ANSWER:]
    if options := _options(problem):
        expected, given = standard_form(reference), standard_form(answer)
        if forms.is_choice(given) and not forms.letter_of(expected):
            answer = options.get(forms.letter_of(given), answer)
        elif forms.is_choice(expected) and not forms.letter_of(given):
            reference = options.get(forms.letter_of(expected), reference)
    return equivalent(reference, answer) and not _only_repeats(problem, reference, answer)


@lru_cache(1 << 10)
def _options(problem: str) -> dict[str, str]:
    """By letter. Empty unless the problem lists them in order."""
    labels = [(match[match.lastindex or 0], *match.span()) for match in _LABEL.finditer(problem)]
    letters = "".join(letter for letter, _, _ in labels)
    labels = labels[letters.rfind("A") :]
    if len(labels) < _FEWEST_OPTIONS or not letters.endswith(_LETTERS[: len(labels)]):
        return {}
    ends = [*(start for _, start, _ in labels[1:]), len(problem)]
    return {
        letter: _SPACING.sub(" ", problem[start:end]).strip().partition("\n")[0].strip(" ,;")
        for (letter, _, start), end in zip(labels, ends, strict=True)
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
