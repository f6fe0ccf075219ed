"""A verdict is a mark such as [[A]] or [[4]]."""

import re
from collections.abc import Collection

_MARK = re.compile(r"\[\[\s{0,3}(\w{1,3})\s{0,3}\]\]")
_LEADS_TO_VERDICT = re.compile(r"(?:\n|[:：]|(?:verdict|rating|answer) is)[\s*_`]*\Z", re.I)
_WORD = re.compile(r"\w")
_THINKING = ("<think>", "</think>")


def defused(text: str) -> str:
    """With its marks spaced out, so that a judge who quotes it gives no verdict. Code keeps its meaning."""
    return _MARK.sub(r"[ [\1] ]", text)


def verdict_in(reply: str, answers: Collection[str]) -> str | None:
    """None unless the reply commits to one of the answers."""
    spoken = reply.rpartition(_THINKING[1])[2]
    marks = list(_MARK.finditer(spoken))
    if not marks or _THINKING[0] in spoken:
        return None
    last = marks[-1]
    # Among differing marks, only a closing one that is set apart is a verdict. A list of the choices is not.
    if len({mark[1].upper() for mark in marks}) > 1:
        before = spoken[marks[-2].end() : last.start()]
        if _WORD.search(spoken, last.end()) or not (_WORD.search(before) and _LEADS_TO_VERDICT.search(before[-200:])):
            return None
    verdict = {"TIE": "C"}.get(last[1].upper(), last[1].upper())
    return verdict if verdict in answers else None
