"""What a response means by a block: a program that it offers, a patch, or only something that it talks about."""

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from prm_verifiers.code.syntax import parsed
from prm_verifiers.fences import Block

# These match how a sentence begins. Further in, the same words usually criticise the draft before it.
_WARNING = re.compile(
    r"""\W*(?:(?:do[ ]?n[o'’]t|never)[ ](?:do|write|use)[ ](?:this|it[ ]like|the[ ]following)
    | avoid[ ](?:this|doing|writing|the[ ]following)
    | (?:an?[ ])?(?:common|typical|frequent)[ ](?:mistake|pitfall|error|bug)
    | (?:for[ ]\w+,[ ])?(?:(?:an?|the)[ ])?(?:incorrect|wrong|buggy|broken|faulty|your[ ]original)[ ]
      (?:version|approach|way|code|implementation|solution).{0,30}\Z
    | (?:wrong|incorrect|bad)\W*\Z | ❌ | .{0,8}错误的?(?:写法|示例|做法))""",
    re.I | re.X,
)
_DIGRESSION = re.compile(
    r"\W*(?:if you|if the (?:problem|task|input) (?:had|were|was)|should you|for (?:comparison|reference)|如果你"
    r"|it(?:.s| is| may be| might be) tempting|why not\b|follow.up|.{0,20}\bnot what.{0,9}asked"
    r"|(?:note that )?(?:the following|this)\b.{0,40}\b(?:version|code)\b.{0,20}\b(?:wrong|incorrect|fail))",
    re.I,
)
_NEXT_QUESTION = re.compile(r"^\W*(?:question|problem)(?: \d+)?\W*$", re.I | re.M)
_PREFERS_EARLIER = re.compile(
    r"\b(?:use|prefer|recommend|submit|go with|stick with|answer is) (?:using )?"
    r"(?:(?:version|solution|approach|method|option) (?:1|one|(?-i:A))|the (?:first|earlier) (?!el|line|ind|num))",
    re.I,
)
_EXPLAINS = re.compile(r"explanation|explain|how it works|walk.?through|breakdown|解释|说明", re.I)
_MENDING = re.compile(r"\b(?:fix|correct|instead|updat|revis|improv|replac|chang|swap|rewrit)|改|正确", re.I)
_OPTIONAL = re.compile(r"\b(?:if you|you (?:can|could|may)|test)|\A\W*to (?:get|make it|return|print)\b", re.I)
_FILLER = re.compile(r'(?s:""".*?""")|#.*|^[ \t]*+(?:\.\.\.|pass|raise NotImplementedError.*)[ \t]*$', re.M)
_HEAD = re.compile(r"(?:async )?def \w+\([^()]*\)(?: *->[^:]*)?:?\Z|class .*:\Z|import |from |@")


class _Whole(NamedTuple):
    """A block that a later one may quote."""

    text: str
    lines: set[str]
    functions: list[tuple[str, str]]  # the first and last line of each

    def is_cut_short_in(self, excerpt: set[str]) -> bool:
        return any(first in excerpt and last not in excerpt for first, last in self.functions)


def asides_in(blocks: Sequence[Block]) -> set[Block]:
    """Counter-examples, outlines, and excerpts of an earlier block."""
    asides, wholes, quoted = set[Block](), list[_Whole](), list[_Whole]()
    for block in blocks:
        lines, sentence = _lines(block.text), _last_sentence(block)
        text, own = "\n".join(lines), set(lines)
        # Alone, a part of a script may be a fix that deletes the rest. After another quote it is not.
        is_explaining = quoted or _EXPLAINS.search(block.lead)
        sources = [] if _mends(sentence) or "answer is" in sentence else wholes
        quoted = [whole for whole in sources if own < whole.lines]
        is_excerpt = any((is_explaining and text in whole.text) or whole.is_cut_short_in(own) for whole in quoted)
        is_cut_repeat = any(whole.text.startswith(text) for whole in sources) and not parsed(block.text)
        if is_excerpt or is_cut_repeat or _is_outline(lines) or _warns(block):
            asides.add(block)
        else:
            wholes.append(_Whole(text, own, _ends_of_functions(block.text)))
    return asides


def is_correction(block: Block) -> bool:
    return _mends(block.lead) and not is_optional(block)


def is_optional(block: Block) -> bool:
    return bool(_OPTIONAL.search(_last_sentence(block)))


def is_in_doubt(block: Block, closing_words: str) -> bool:
    """Whether the response may mean an earlier program, and not this one."""
    return bool(
        _DIGRESSION.match(_last_sentence(block))
        or _NEXT_QUESTION.search(block.lead)
        or _PREFERS_EARLIER.search(closing_words)
    )


def _mends(words: str) -> bool:
    return bool(_MENDING.search(words))


def _last_sentence(block: Block) -> str:
    return re.split(r"[.!?]\s+|[。\n]", block.lead)[-1]


def _warns(block: Block) -> bool:
    comment = re.match(r"\s*#(.{0,200})", block.text)
    said = _last_sentence(block), comment[1] if comment else ""
    return any(_WARNING.match(words) and not _mends(words) for words in said)


def _lines(code: str) -> list[str]:
    return list(filter(None, map(str.strip, _FILLER.sub("", code).split("\n"))))


def _is_outline(lines: list[str]) -> bool:
    return all(map(_HEAD.match, lines)) and any("def " in line for line in lines)


def _ends_of_functions(code: str) -> list[tuple[str, str]]:
    if "def " not in code or not (tree := parsed(code)):
        return []
    lines = [line.partition("#")[0].strip() for line in code.split("\n")]
    members = (node for top in tree.body for node in (top.body if isinstance(top, ast.ClassDef) else [top]))
    functions = (node for node in members if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return [(lines[node.lineno - 1], lines[(node.end_lineno or 0) - 1]) for node in functions]
