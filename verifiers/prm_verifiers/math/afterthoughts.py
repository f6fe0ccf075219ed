"""What the text after an answer does to it: takes it back, corrects it, or offers another beside it."""

import re

from prm_verifiers.math import prose
from prm_verifiers.math.closing import closing_result
from prm_verifiers.math.prose import Result

RETRACTION = re.compile(
    r"[^\n]{0,40}?(?:^\W*|\b(?:that|this|which|it)(?: answer| result| value)? ?)(?:is|['’]s|was|seems|must be|looks) "
    r"(?:clearly |actually )?(?:wrong|incorrect|a mistake|not (?:right|correct|the (?:\w+ )?answer))",
    re.I,
)
_SECOND_GUESS = re.compile(
    r"(?:\\[)\]]|[\s$*.,;(])*(?:but |although |though )?(?:or\b|maybe|perhaps|possibly|alternatively|it "
    r"(?:could|might|may) (?:also )?be|或)",
    re.I,
)
_HESITATION = re.compile(
    r"(?:\A|[.!\n])\W*?(?:But |Oh,? |No, )?(?:[Ww]ait|Oops|Hmm+|Hold on|Actually|Sorry|Correction)\b"
)
_ADMISSION = re.compile(
    r"(?<!if )\bI(?: have|['’]ve)? (?:forgot(?! to (?:box|mention|say))|overlooked|mis(?:read|counted|calculated)"
    r"|made an? (?:\w+ )?(?:mistake|error))|\bthat(?: is|['’]s) (?:wrong|not right)",
    re.I,
)
_CHECK = re.compile(r"check|verif|confirm|make sure|\bmatches|\bis (?:right|correct)|\bstill\b|\bsame\b", re.I)


def reconsidered(said: Result, after: str, problem: str, finished: bool | None, words: bool) -> Result:
    """`said`, unless the text `after` it changes what the response stands by."""
    if RETRACTION.match(re.sub(r"\\[)\]]|\$|\s*\n", "", after[:200])):
        return Result()
    if other := _second_guess(after):
        return said._replace(answers=(*said.answers, other))
    if words or not (hesitation := _HESITATION.search(after)):
        return said
    rework = after[hesitation.end() :]
    admits, checks = _ADMISSION.search(rework), _CHECK.search(rework)
    if checks and not admits:
        return said
    last = Result() if finished is False else closing_result(rework, problem, bool(finished), words)
    if admits and not checks:
        return last
    return said if set(last.answers) <= set(said.answers) else prose.either(said.answers, last.answers)


def _second_guess(after: str) -> str | None:
    if not ((guess := _SECOND_GUESS.match(after)) and (rest := prose.sentences(after[guess.end() :]))):
        return None
    others = prose.values(rest[0])
    if not others or len(others[0].before.split()) > 3 or re.search("approx|about|equiv|as a|round", others[0].before):
        return None
    return others[0].text
