"""Finds the program in a response."""

import ast
import re
import symtable
from textwrap import dedent, indent

from prm_verifiers.code.syntax import bound_names, names_bound_by, parsed, source_of
from prm_verifiers.fences import after_thinking, fenced_blocks, without_tags

_PYTHON = re.compile(r"py(?:thon)?[\d.]*|pypy3?")
_CODE_LINE = re.compile(
    r"(?m)^(?:(?:async )?def \w+ ?\(|class \w+ ?[:(]|import \w[\w., ]*$|from [\w.]+ import |@\w|.*\b(?:input|print)\()"
)
_READS = re.compile(r"\binput\b|\bstdin\b|\bopen\(0|\bread\(0|\bfileinput\b")
_WRITES = re.compile(r"\bprint\b|\bstdout\b|\bwrite\(")
_COMMENT = re.compile(r"(?m)^[ \t]*+#.*")
_RETURNS = re.compile(r"(?m)^[ \t]*+(?:return|yield)\b")
_DEFINITIONS = (
    ast.Import,
    ast.ImportFrom,
    ast.FunctionDef,
    ast.AsyncFunctionDef,
    ast.ClassDef,
    ast.Assign,
    ast.AnnAssign,
)
_MOST_BLOCKS = 32
_MOST_CUTS = 8


def find_program(response: str, entry_points: tuple[str, ...], stub: str) -> str | None:
    """The last block that solves the task, with whatever it needs from the other blocks.

    Without entry points the task reads stdin. `stub` is a function's head, which the response may only continue.
    """
    text = after_thinking(response.replace("\r\n", "\n").replace("\r", "\n"))
    if text is None:
        return None
    if stub and not _definition_of(entry_points).search(text) and (whole := _continued(stub, text)):
        return whole
    blocks = fenced_blocks(text, ('"""', "'''"))[-_MOST_BLOCKS:]
    tagged = [block.text for block in blocks if _PYTHON.fullmatch(block.language) and block.text.strip()]
    plain = [block.text for block in blocks if block.language in ("", "code") and block.text.strip()]
    if not tagged and not plain:
        return _unfenced(without_tags(text))
    signs = [_definition_of(entry_points)] if entry_points else [_READS, _WRITES]
    ranked = (
        code
        for sign in signs
        for group in (tagged, plain)
        for code in reversed(group)
        if sign.search(_COMMENT.sub("", code))
    )
    main = next(ranked, (tagged or plain)[-1])
    if stub and not _definition_of(entry_points).search(main) and (whole := _continued(stub, main, fenced=True)):
        return whole
    return _completed(_flush_left(main), [_flush_left(code) for code in (*plain, *tagged)], entry_points)


def _definition_of(names: tuple[str, ...]) -> re.Pattern[str]:
    choice = "|".join(map(re.escape, names))
    return re.compile(rf"\b(?:def|class)[ \t]+(?:{choice})\b|^(?:{choice})[ \t]*=(?!=)", re.MULTILINE)


def _flush_left(code: str) -> str:
    return dedent(code) if code.lstrip("\n").startswith((" ", "\t")) else code


def _continued(stub: str, text: str, fenced: bool = False) -> str | None:
    body = text.partition("```")[0].strip("\n")
    if not body.strip():
        return None
    if body[0] in " \t":
        return _without_trailer(f"{stub.rstrip()}\n{body}\n") if _RETURNS.search(body) or "```" not in text else None
    if _RETURNS.search(body) and (fenced or "```" not in text) and not re.match(r"(?:def|class) ", body):
        # Either all of it was written flush left, or only its first line lost its margin.
        for shifted in indent(body, "    "), f"    {body}":
            if parsed(whole := f"{stub.rstrip()}\n{shifted}\n"):
                return whole
    return None


def _unfenced(text: str) -> str | None:
    code = _flush_left(text)
    if not (start := _CODE_LINE.search(code)):
        return code if "=" in code and parsed(code) else None
    return code if parsed(code) else _without_trailer(code[start.start() :])


def _without_trailer(code: str) -> str:
    """Outside a fence, code may run on into prose. Only a line that begins like a sentence is taken for that."""
    if not parsed(code):
        for sentence in list(re.finditer(r"(?m)^(?:[A-Z][a-z]*(?:[,:]| [\w`'\"]| *$)|\*\*|<|>>>)", code))[:_MOST_CUTS]:
            if sentence.start() and parsed(code[: sentence.start()]):
                return code[: sentence.start()]
    return code


def _completed(main: str, blocks: list[str], entry_points: tuple[str, ...]) -> str:
    """Put the definitions that the main block lacks before it, each from the last block that has it."""
    others = [code for code in blocks if code != main]
    if not others or not (tree := parsed(main)) or "__future__" in main:
        return main
    offered: dict[str, tuple[int, int, str]] = {}
    for number, code in enumerate(others):
        lines = code.split("\n")
        for statement in other.body if (other := parsed(code)) else ():
            if isinstance(statement, _DEFINITIONS) and not statement.col_offset:
                piece = (number, statement.lineno, source_of(statement, lines))
                offered |= dict.fromkeys(bound_names(statement), piece)
    known = names_bound_by(tree)
    needed = [*entry_points, *_free_names(main), "*"]
    pieces = set()
    for name in needed:  # which grows meanwhile
        if name not in known and name in offered:
            known.add(name)
            if (piece := offered[name]) not in pieces:
                pieces.add(piece)
                needed += _free_names(piece[2])
    return "".join(f"{text}\n\n" for *_, text in sorted(pieces)) + main


def _free_names(code: str) -> set[str]:
    """A parameter must not pull in the variable of the same name from a usage example."""
    try:
        pending = [symtable.symtable(code, "main.py", "exec")]
    except (SyntaxError, RecursionError):
        return set()
    for table in pending:
        pending += table.get_children()
    return {symbol.get_name() for table in pending for symbol in table.get_symbols() if symbol.is_global()}
