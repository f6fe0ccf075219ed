"""The part of a response that counts, and the fenced blocks in it."""

import re
from dataclasses import dataclass
from itertools import islice

SPECIAL_TOKEN = r"<[|｜][^<>\s]{1,40}[|｜]>|</?s>|<(?:bos|eos|pad|end_of_turn)>|<turn\|>|\[(?:PAD|EOS)\]|\[e~\["
_OPENING = re.compile(r"(?<![`~])(`{3,}+|~{3,}+)[ \t]*+([\w+#.-]*+)[^\n`~]*+\n")
_MOST_QUOTED_FENCES = 16
_ANSWER_TAG = re.compile(r"(?m)^[ \t]*<(?:answer|solution|code)>|</(?:answer|solution|code)>[ \t]*$")
_LONGEST_LEAD = 400  # characters


@dataclass(frozen=True, slots=True, eq=False)
class Block:
    language: str
    text: str
    lead: str  # the end of the prose before it


def after_thinking(response: str) -> str | None:
    """None while a thought is still open."""
    text = response.rpartition("</think>")[2]
    return None if "<think>" in text else text


def opens_thought(prompt: str) -> bool:
    """Some chat templates write the opening tag themselves."""
    return prompt.rstrip().endswith("<think>")


def without_tags(text: str) -> str:
    return _ANSWER_TAG.sub("", text)


def fenced_blocks(text: str, quotes: tuple[str, ...] = ()) -> list[Block]:
    """The last may be left open. A fence between a pair of `quotes` belongs to a string in the code."""
    blocks, position = [], 0
    while opening := _OPENING.search(text, position):
        before = text[text.rfind("\n", 0, opening.start()) + 1 : opening.start()]
        closing = _closing(text, opening.end(), opening[1], quotes)
        body = text[opening.end() : closing.start() if closing else None]
        if before.isspace() or re.fullmatch(r"\s*(?:[-*]|\d+\.)\s+", before):  # inside a list
            margin = min(len(before), len(body) - len(body.lstrip(" ")))
            body = re.sub(rf"(?m)^ {{0,{margin}}}", "", body)
        blocks.append(Block(opening[2].lower(), body, lead_of(text[position : opening.start()])))
        position = closing.end() if closing else len(text)
    return blocks


def lead_of(prose: str) -> str:
    return prose.strip()[-_LONGEST_LEAD:]


def document_blocks(text: str, languages: tuple[str, ...]) -> list[Block]:
    """The blocks that hold anything. Models also write a query or a document on its fences' own lines."""
    names = "|".join(map(re.escape, languages))
    text = re.sub(rf"(?i)(?<!`)(`{{3,}}+(?:{names}))(?:[ \t]++(?=\S)|(?=[{{\[<]))", "\\1\n", text)
    if text.count("```") == 2:  # then neither is part of a text in it
        head, _, tail = text.rpartition("```")
        text = f"{head}\n```\n{tail}" if not head.endswith("`") else text
    return [block for block in fenced_blocks(text) if block.text.strip()]


def _closing(text: str, start: int, fence: str, quotes: tuple[str, ...]) -> re.Match[str] | None:
    mark = re.escape(fence[0])
    ends = re.compile(rf"(?m)^[ \t]*{fence}{mark}*(?!{mark}|\w)|(?<!{mark}){fence}{mark}*[ \t]*(?:</\w+>)?\r?$")
    first = None
    for end in islice(ends.finditer(text, start), _MOST_QUOTED_FENCES):
        first = first or end
        if not any(text.count(quote, start, end.start()) % 2 for quote in quotes):
            return end
    return first
