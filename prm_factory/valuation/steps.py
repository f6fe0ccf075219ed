"""Split a solution into steps."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

Span = tuple[int, int]

_OPENER = re.compile(r"`{3,}|^[ \t]*~{3,}|(?<!\\)\$\$|(?<!\\)\\\[|\\begin\{([a-zA-Z]+\*?)\}", re.M)
_OPENER_CUES = ("```", "~~~", "$$", "\\[", "\\begin")  # far quicker to look for
_LINE_BREAK = re.compile(r"\n\s*")
_STEP_NAME = r"(?:step[ \t]*\d{1,3}|第[一二三四五六七八九十\d]{1,3}步|步骤[ \t]*[一二三四五六七八九十\d]{1,3})"
_MARKER = re.compile(
    rf"(?:^[ \t]*+(?:#++[ \t]*+)?|(?<=[.!?])[ \t]|(?<=[。；！？]))"
    rf"(?:\*\*)?{_STEP_NAME}(?:\*\*)?[ \t]?(?:[:：、，]|[.)-]\s|$)",
    re.I | re.M,
)
_LEAD_IN = re.compile(r"[:：][*_]{0,3}\Z")
_HEADING = re.compile(
    rf"""\#{{1,6}}[ ](?![-$\d.,]+\Z).*          # but not GSM8K's "#### 18"
    | (?:\d+\.[ ]|[-*][ ])?\*\*[^*=]+(?<![.!?。])\*\*
    | {_STEP_NAME}(?:\.|[:：][^=\d.!?。]*)?     # a step's title, with no working in it
    | \d{{1,2}}[.)]
    | <think>""",
    re.I | re.X,
)
_CLOSER = re.compile(r"(?:</think>|</answer>|[-*_]{3,})[ \t]*(?:\r?\n|\Z)")
_DISPLAY_MATH = re.compile(r"[ \t]*(?:\$\$|\\\[|\\begin\{)")
_SENTENCE_ENDS = (".", "!", "?", "。", "！", "？", "$$", "\\]", "}", "```", ">")
_THINK_END = "</think>"


class Step(NamedTuple):
    text: str
    separator: str  # what follows the text, so that the steps joined are the solution


def split_steps(text: str, max_steps: int, separator: str | None = None) -> list[Step]:
    """At least one step and at most `max_steps`. A user's `separator` replaces every built-in rule."""
    end = len(text.rstrip())
    gaps = _with_text_between(text, end, _user_gaps(text, separator) if separator else _natural_gaps(text))
    if len(gaps) >= max_steps:
        numbered = [gap for gap in gaps if _MARKER.match(text, gap[1])]
        if 2 * len(numbered) >= max_steps:  # the solution's own steps are the best places to keep
            gaps = numbered
    if len(gaps) >= max_steps:
        gaps = [gaps[i * (len(gaps) + 1) // max_steps - 1] for i in range(1, max_steps)]
    edges = [(0, 0), *gaps, (end, len(text))]
    return [Step(text[start:stop], text[stop:after]) for (_, start), (stop, after) in pairwise(edges)]


def given_steps(texts: list[str], separator: str | None = None) -> list[Step]:
    """Steps that came already split stay as they are."""
    between = separator or "\n\n"
    joined = [Step(text, "" if text.endswith("\n") and not separator else between) for text in texts[:-1]]
    return [*joined, Step(texts[-1], "")]


def up_to_the_code(steps: list[Step]) -> list[Step]:
    """The last fenced block settles the verdict, so the explanation after it joins its step."""
    last = max((number for number, step in enumerate(steps) if "```" in step.text), default=len(steps) - 1)
    text = "".join(step.text + step.separator for step in steps[last:-1]) + steps[-1].text
    return [*steps[:last], Step(text, steps[-1].separator)]


def step_ends(steps: list[Step]) -> list[Span]:
    """For each step but the last: where its text ends in the solution, and where the next step starts."""
    ends, start = [], 0
    for step in steps[:-1]:
        end = start + len(step.text)
        start = end + len(step.separator)
        ends.append((end, start))
    return ends


def _user_gaps(text: str, separator: str) -> list[Span]:
    return [match.span() for match in re.finditer(f"(?:{re.escape(separator)})+", text)]


def _with_text_between(text: str, end: int, gaps: list[Span]) -> list[Span]:
    kept: list[Span] = []
    for start, stop in gaps:
        if stop < end and text[kept[-1][1] if kept else 0 : start].strip():
            kept.append((start, stop))
    return kept


def _natural_gaps(text: str) -> list[Span]:
    """Thinking and the answer after it are laid out differently, so each gets its own choice of rule."""
    has_blocks = any(cue in text for cue in _OPENER_CUES)
    blocks = [edge for span in _blocks(text) for edge in span] if has_blocks else []
    thought, closer, answer = text.partition(_THINK_END)
    if not closer:
        return _section_gaps(text, 0, len(text), blocks)
    middle = len(thought) + len(closer)
    if not thought.replace("<think>", "").strip():
        return _section_gaps(text, middle, len(text), blocks)
    return [
        *_section_gaps(text, 0, middle, blocks),
        _gap(text, middle, len(text) - len(answer.lstrip())),
        *_section_gaps(text, middle, len(text), blocks),
    ]


def _section_gaps(text: str, start: int, end: int, blocks: list[int]) -> list[Span]:
    """Paragraph breaks and "Step n" markers; where there are none, line breaks."""
    section = text[start:end]
    start, end = start + len(section) - len(section.lstrip()), start + len(section.rstrip())
    lines = {_space_before(text, match.end()) for match in _LINE_BREAK.finditer(text, start, end)}
    paragraphs = {(left, right) for left, right in lines if text.count("\n", left, right) > 1}
    named = _MARKER.finditer(text, start, end) if "step" in section.casefold() or "步" in section else ()
    markers = {match.end() - len(match[0].lstrip()) for match in named}
    marked = {_space_before(text, right) for right in markers if right > start}

    def usable(gaps: set[Span]) -> list[Span]:
        return [
            _gap(text, left, right)
            for left, right in sorted(gaps)
            if bisect_right(blocks, left) % 2 == 0 and not _binds(text, left, right, right in markers)
        ]

    return usable(paragraphs | marked) or usable(lines)


def _space_before(text: str, right: int) -> Span:
    left = right
    while text[left - 1].isspace():
        left -= 1
    return left, right


def _gap(text: str, left: int, right: int) -> Span:
    """Indentation belongs to the next step."""
    return left, text.rfind("\n", left, right) + 1 or right


def _binds(text: str, left: int, right: int, marked: bool) -> bool:
    """Whether the text before a gap means nothing without the text after it, or the other way round."""
    before = text[max(0, left - 300) : left].rpartition("\n")[2].strip()
    return bool(
        _LEAD_IN.search(before)
        or (_HEADING.fullmatch(before) and not (marked and _MARKER.match(before)))
        or _CLOSER.match(text, right)
        or (_DISPLAY_MATH.match(text, right) and not before.endswith(_SENTENCE_ENDS))
    )


def _blocks(text: str) -> Iterator[Span]:
    """Code blocks and display math. An unclosed fence runs to the end; unclosed math is taken for a slip."""
    position = 0
    unclosed: set[str] = set()
    while match := _OPENER.search(text, position):
        opener = match[0].strip()
        closer = f"\\end{{{match[1]}}}" if match[1] else "\\]" if opener == "\\[" else opener
        found = -1 if closer in unclosed else text.find(closer, match.end())
        if found < 0 and opener[0] not in "`~":
            unclosed.add(closer)
            position = match.end()
            continue
        position = len(text) if found < 0 else found + len(closer)
        yield match.end() - len(opener) + 1, position
