"""What the text after an answer does to it: takes it back, corrects it, offers another, or works on from it."""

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
_ONWARD = re.compile(
    r"[.:\n][\W\d]*(?:so|then|next|now|finally|therefore|thus|hence)\b|\b(?:in total|altogether|in all)\b", re.I
)
# Work on an answer that stands: a check, a reason, a supposition, a proof or a second solution.
_SIDE_WORK = re.compile(
    r"\b(?:indeed|substitut|plug|try\b|as (?:required|expected|desired|claimed)|because|note|explanation|proof|prove"
    r"|for (?:example|instance)|if\b|would|alternativ|(?-i:OR)\b|(?:another|other|second) (?:way|method|approach)"
    r"|solution(?: \d|:))",
    re.I,
)


def reconsidered(said: Result, after: str, problem: str, finished: bool | None, words: bool) -> Result:
    """`said`, unless the text `after` it changes what the response stands by."""
    if RETRACTION.match(re.sub(r"\\[)\]]|\$|\s*\n", "", after[:200])):
        return Result()
    if other := _second_guess(after):
        return said._replace(answers=(*said.answers, other))
    if words:
        return said
    if not (hesitation := _HESITATION.search(after)):
        onward = () if finished is False else _worked_on_from(said, after, problem, bool(finished))
        return prose.either(said.answers, onward) if onward else said
    rework = after[hesitation.end() :]
    admits, checks = _ADMISSION.search(rework), _CHECK.search(rework)
    if checks and not admits:
        return said
    last = Result() if finished is False else closing_result(rework, problem, bool(finished), words)
    if admits and not checks:
        return last
    return said if set(last.answers) <= set(said.answers) else prose.either(said.answers, last.answers)


def _worked_on_from(said: Result, after: str, problem: str, finished: bool) -> tuple[str, ...]:
    """The new result that the text ends on, if it calculates with what was said, which may then be only a step."""
    if "=" not in after or not _ONWARD.search(after) or _CHECK.search(after) or _SIDE_WORK.search(after):
        return ()
    own = said.final_numbers
    operands = prose.numbers(" ".join(s.rpartition("=")[0] for s in prose.sentences(after)))
    if not own or not own <= operands:
        return ()
    last = closing_result(after, problem, finished, False)
    return () if last.final_numbers <= own | prose.numbers(problem) else last.answers


def _second_guess(after: str) -> str | None:
    if not ((guess := _SECOND_GUESS.match(after)) and (rest := prose.sentences(after[guess.end() :]))):
        return None
    others = prose.values(rest[0])
    if not others or len(others[0].before.split()) > 3 or re.search("approx|about|equiv|as a|round", others[0].before):
        return None
    return others[0].text
