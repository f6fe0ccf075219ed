"""What a response means by a block: a program that it offers, a patch, or only something that it talks about."""

import ast
import re
from collections.abc import Sequence

from prm_verifiers.code.syntax import parsed
from prm_verifiers.fences import Block

_WARNING = re.compile(
    r"""\b(?:do[ ]?n[o'’]t|never)[ ](?:do|write|use)[ ](?:this|it[ ]like|the[ ]following)
    | \bavoid[ ](?:this|doing|writing|the[ ]following)
    | \b(?:common|typical|frequent)[ ](?:mistake|pitfall|error|bug)
    | \b(?:incorrect|wrong|buggy|broken|faulty|your[ ]original)[ ](?:version|approach|way|code|implementation|solution)
      .{0,30}\Z
    | \b(?:this|following)[ ](?:\w+[ ])?(?:would|will)[ ](?:fail|be[ ]wrong|not[ ]work)\W*\Z
    | \A\W*(?:wrong|incorrect|bad)\W*\Z | ❌ | 错误的?(?:写法|示例|做法)""",
    re.I | re.X,
)
_DOUBT = re.compile(
    r"\b(?:wrong|incorrect|fails?|mistake|tempting|compar(?:ison|e)|contrast|alternative(?:ly)?)\b", re.I
)
_DIGRESSION = re.compile(r"\A\W*(?:if|in case|should you|suppose)\b|如果", re.I)
_NEXT_QUESTION = re.compile(r"^\W*(?:question|problem)(?: \d+)?\W*(?::|$)", re.I | re.M)
_LOOKS_BACK = re.compile(
    r"\b(?:(?:version|solution|approach|method|option) (?:1|one|A)|(?:first|earlier|previous|original) "
    r"(?:version|solution|approach|method|option|one))\b|第一种",
    re.I,
)
_MENDING = re.compile(
    r"\b(?:fix|correct|instead|updat|revis|improv|replac|chang|swap|should|rewrit|remov|final)|改|正确", re.I
)
_FILLER = re.compile(r'(?s:""".*?""")|#.*|^[ \t]*+(?:\.\.\.|pass|raise NotImplementedError.*)[ \t]*$', re.M)
_HEAD = re.compile(r"(?:async )?def .*[:)]\Z|class .*:\Z|import |from |@")


def asides_in(blocks: Sequence[Block]) -> set[Block]:
    """Counter-examples, outlines, and excerpts of an earlier block."""
    asides, wholes = set(), list[tuple[str, set[str], list[tuple[str, str]]]]()
    for block in blocks:
        lines = _lines(block.text)
        text, own = "\n".join(lines), set(lines)
        is_excerpt = any(
            (text in whole and not mends(block)) or any(first in own and last not in own for first, last in functions)
            for whole, others, functions in wholes
            if own < others
        )
        if is_excerpt or _is_outline(lines) or _warns(block):
            asides.add(block)
        else:
            wholes.append((text, own, _ends_of_functions(block.text)))
    return asides


def mends(block: Block) -> bool:
    return bool(_MENDING.search(block.lead))


def is_in_doubt(block: Block, closing_words: str) -> bool:
    """Whether the response may mean an earlier program, and not this one."""
    sentence = _last_sentence(block)
    return bool(
        (_DOUBT.search(sentence) and not _MENDING.search(sentence))
        or _DIGRESSION.search(sentence)
        or _NEXT_QUESTION.search(block.lead)
        or _LOOKS_BACK.search(closing_words)
    )


def _last_sentence(block: Block) -> str:
    return re.split(r"[.!?]\s+|[。\n]", block.lead)[-1]


def _warns(block: Block) -> bool:
    comment = re.match(r"\s*#(.{0,200})", block.text)
    said = _last_sentence(block), comment[1] if comment else ""
    return any(_WARNING.search(words) and not _MENDING.search(words) for words in said)


def _lines(code: str) -> list[str]:
    return list(filter(None, map(str.strip, _FILLER.sub("", code).split("\n"))))


def _is_outline(lines: list[str]) -> bool:
    return all(map(_HEAD.match, lines)) and any("def " in line for line in lines)


def _ends_of_functions(code: str) -> list[tuple[str, str]]:
    """The first and last line of each."""
    if "def " not in code or not (tree := parsed(code)):
        return []
    lines = [line.partition("#")[0].strip() for line in code.split("\n")]
    members = (node for top in tree.body for node in (top.body if isinstance(top, ast.ClassDef) else [top]))
    functions = (node for node in members if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
    return [(lines[node.lineno - 1], lines[(node.end_lineno or 0) - 1]) for node in functions]
