"""Find a response's boxes, and how they hang together."""

import re
from collections import deque
from typing import NamedTuple

_OPENING = re.compile(r"(?:\\boxed|\x08oxed|\\fbox|\\framebox)(?![a-zA-Z])\s*")
_BRACE = re.compile(r"\\.|[{}]", re.S)
_UNBRACED = re.compile(r"-?\d+(?:\.\d+)?|[A-Za-z]\b|\\[a-zA-Z]+(?:\{[^{}]*\})*")
_MOST_BOXES = 64
_PLACEHOLDER = re.compile(
    r"(?:\\text\{)?[\s<\[]*+(?:(?:your |final )*answer(?: here)?|\.\.\.|\\[lc]?dots)?[\s>\]}]*", re.I
)
_DELIMITERS = r"\\[()\[\],;! ]|\\q?quad|\\text|[$*{}]"
_NEGATED = re.compile(
    r"(?:(?:\bnot|n['’]t|\bnever|\bcannot)(?: be| equal(?: to)?)?|\\neq?|≠|instead of|rather than|不是)\s*$"
)
_ALTERNATIVE = re.compile(
    r"\b(?:or|alternatively|otherwise|but if|and if)\b[^.!?\n]{0,40}$|\b(?:maybe|perhaps|possibly|(?:could|might"
    r"|may) also be)\b[^.!?\n]{0,12}$|或",
    re.I,
)
_CORRECTION = re.compile(
    r"\b(?:wait|actually|mistake|wrong|incorrect|correct(?:ion|ed)|oops|sorry|final answers?)\b", re.I
)
_NAME = re.compile(r"\b([A-Za-z])\s*=\s*$")


class Box(NamedTuple):
    start: int
    end: int
    content: str | None  # None when the box is never closed


def find_boxes(text: str) -> list[Box]:
    """The last boxes that hold something. Of nested boxes, the inner ones."""
    openings = deque(_OPENING.finditer(text), _MOST_BOXES)
    boxes = []
    for index, opening in enumerate(openings):
        limit = openings[index + 1].start() if index + 1 < len(openings) else len(text)
        box = _read(text, opening, limit)
        if limit == len(text) if box.content is None else not _PLACEHOLDER.fullmatch(box.content):
            boxes.append(box)
    return boxes


def without_denied(text: str, boxes: list[Box]) -> list[Box]:
    """Drop a box that follows "not", and any earlier one that holds the same."""
    kept: list[Box] = []
    for box in boxes:
        if _NEGATED.search(_between(text, max(0, box.start - 40), box.start)):
            kept = [earlier for earlier in kept if earlier.content != box.content]
        else:
            kept.append(box)
    return kept


def last_group(text: str, boxes: list[Box]) -> list[str]:
    """The last box, with those that are offered side by side with it."""
    first = len(boxes) - 1
    while first and _side_by_side(text, boxes[first - 1], boxes[first]):
        first -= 1
    return _contents(boxes[first:])


def since_last_correction(text: str, boxes: list[Box]) -> list[str]:
    """The boxes that may be the parts of one answer, each with the name that it is given."""
    first = len(boxes) - 1
    while first and not _CORRECTION.search(text, boxes[first - 1].end, boxes[first].start):
        first -= 1
    names = [_name(text, box) for box in boxes[first:]]
    if all(names):
        return list(dict.fromkeys(f"{name}={box.content}" for name, box in zip(names, boxes[first:], strict=True)))
    return _contents(boxes[first:])


def _contents(boxes: list[Box]) -> list[str]:
    return list(dict.fromkeys(box.content for box in boxes if box.content))


def _side_by_side(text: str, first: Box, second: Box) -> bool:
    if second.start - first.end > 200:
        return False
    gap = _between(text, first.end, second.start)
    if _CORRECTION.search(gap):
        return False
    if (name := _name(text, second)) and name == _name(text, first):
        gap = _NAME.sub("", gap)
    return bool(_ALTERNATIVE.search(gap) or re.fullmatch(r"[\s,;，、/-]*(?:and|和|\\approx|≈)?\s*", gap))


def _name(text: str, box: Box) -> str | None:
    match = _NAME.search(_between(text, max(0, box.start - 20), box.start))
    return match and match[1]


def _between(text: str, start: int, end: int) -> str:
    return re.sub(_DELIMITERS, " ", text[start:end])


def _read(text: str, opening: re.Match[str], limit: int) -> Box:
    start, inside = opening.span()
    if not text.startswith("{", inside):
        bare = _UNBRACED.match(text, inside, limit)
        return Box(start, bare.end(), bare[0]) if bare else Box(start, inside, None if inside == len(text) else "")
    depth = 0
    for brace in _BRACE.finditer(text, inside, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if not depth:
            return Box(start, brace.end(), text[inside + 1 : brace.start()].strip(" \r\n"))
    return Box(start, inside, None)
