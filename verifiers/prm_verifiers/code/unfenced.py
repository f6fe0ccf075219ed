"""Finds code that stands among prose, with no fence around it."""

import re
from collections import deque
from collections.abc import Iterator
from itertools import groupby
from keyword import kwlist, softkwlist

from prm_verifiers.code.syntax import flush_left, parsed
from prm_verifiers.fences import Block, lead_of, without_tags

_CODE_LINE = re.compile(
    r"(?m)^(?:(?:async )?def \w+ ?\(|class \w+ ?[:(]|import \w[\w., ]*$|from [\w.]+ import |@\w|.*\b(?:input|print)\()"
)
_KEYWORD = "|".join((*kwlist, *softkwlist, "print", "exec"))
# How a line of prose or markup begins. No statement does.
_PROSE = re.compile(
    rf"""(?!(?:{_KEYWORD})\b|\w+[ ]\w+\(.*\):$)
    (?: [^\W\d]\w*(?:['’][a-z]+)?[ ](?!(?:{_KEYWORD})\b)[\w`'"]
      | [A-Z][a-z]*(?:['’]|[ ][a-z]|[,:!.](?:[ ][^=]*)?$|[ ]*$)
      | \*\* | [<`] | >>> | \\[a-z] | (?:[-*]|\d+\.)[ ] | [^\0-\x7f][^=(]*$ | [^\0-\x7f].*[：。]$)""",
    re.X,
)
_INDENTED = re.compile(r":\n[ \t]")
_MOST_RUNS = 64
# As MBPP's and Code Llama's prompts ask.
_MARKS = re.compile(r"^[ ]*\[(?:BEGIN|PYTHON)\]|^\[(?:DONE|/PYTHON)\](?s:.*)", re.M)


def unfenced_blocks(text: str) -> list[Block]:
    text = flush_left(without_tags(_MARKS.sub("", text)))
    if _is_code(text):
        return [Block("", text, "")]
    blocks, lead = [], ""
    for is_prose, run in deque(_runs(text), _MOST_RUNS):
        if not is_prose and (code := _code_in(flush_left(run))):
            blocks.append(Block("", code, lead_of(lead)))
            lead = ""
        else:
            lead += run
    # An explanation may begin its sentences with code. What has an indented body is meant as a program.
    return [block for block in blocks if parsed(block.text) or _INDENTED.search(block.text)] or blocks


def before_prose(code: str) -> str:
    return next(_runs(code))[1]


def _is_code(text: str) -> bool:
    return bool(("=" in text or _CODE_LINE.search(text)) and parsed(text))


def _code_in(run: str) -> str:
    if _is_code(run):
        return run
    return run[start.start() :] if (start := _CODE_LINE.search(run)) else ""


def _runs(text: str) -> Iterator[tuple[bool, str]]:
    """Stretches of lines, and whether each is prose."""
    is_in_string = False

    def is_prose(line: str) -> bool:
        nonlocal is_in_string
        if not is_in_string and _PROSE.match(line):
            return True
        is_in_string ^= bool((line.count('"""') + line.count("'''")) % 2)
        return False

    return ((kind, "".join(lines)) for kind, lines in groupby(re.findall(r".*\n|.+", text), is_prose))
