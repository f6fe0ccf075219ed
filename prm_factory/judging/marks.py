"""A verdict is a mark such as [[A]] or [[4]]."""

import re
from collections.abc import Collection

_MARK = re.compile(r"\[\[\s{0,3}(\w{1,3})\s{0,3}\]\]")
_LEAD = r"(?:verdict|rating|score|answer|decision|winner)(?: is)?[\s*_]*[:：]?|\bI (?:choose|pick|prefer)"
_ANNOUNCED = re.compile(rf"(?:\A|\n|{_LEAD})[\s*_`#>]*\Z", re.I)
_ENDING = re.compile(r"[\s*_`.!。]*\Z")
_WORD = re.compile(r"\w")


def defused(text: str, answers: Collection[str]) -> str:
    """With the marks that would be answers spaced out, so that a judge who quotes it gives no verdict."""
    return _MARK.sub(lambda mark: f"[ [{mark[1]}] ]" if _meaning(mark) in answers else mark[0], text)


def verdict_in(reply: str, answers: Collection[str]) -> str | None:
    """None unless the reply commits to one of the answers. A mark in the middle of a sentence is only mentioned."""
    spoken = reply.rpartition("</think>")[2]
    marks = [mark for mark in _MARK.finditer(spoken) if _meaning(mark) in answers]
    if not marks or spoken.lstrip().startswith("<think>"):
        return None
    last = marks[-1]
    closes = bool(_ENDING.match(spoken, last.end()))
    if len(set(map(_meaning, marks))) == 1:
        commits = closes or any(_is_announced(mark) for mark in marks)
    else:  # a list of the choices has no word before its last
        commits = closes and _is_announced(last) and bool(_WORD.search(spoken, marks[-2].end(), last.start()))
    return _meaning(last) if commits else None


def _is_announced(mark: re.Match[str]) -> bool:
    return bool(_ANNOUNCED.search(mark.string, max(0, mark.start() - 80), mark.start()))


def _meaning(mark: re.Match[str]) -> str:
    return "C" if mark[1].upper() == "TIE" else mark[1].upper()
