"""Makes one program of code that a response spreads over several blocks."""

import ast
import builtins
import re
import symtable
from textwrap import indent

from prm_verifiers.code.syntax import bound_names, first_line, names_bound_by, parsed, source_of

_NAMED = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_DEFINITIONS = (*_NAMED, ast.Import, ast.ImportFrom, ast.Assign, ast.AnnAssign)
_METHOD = re.compile(r"\s*+(?:@.*+\n)*+(?:async )?def \w+\(self\b")
_MOST_HUNKS = 16
_IMPORT = re.compile(r"(?m)^from (\w+) import [\w, *]+$")


def only_defines(code: str) -> bool:
    return (tree := parsed(code)) is not None and all(
        isinstance(node, _DEFINITIONS) and not isinstance(getattr(node, "value", None), ast.Call) for node in tree.body
    )


def builds_on(code: str, earlier: str) -> bool:
    """Whether it uses a name that only the earlier code gives a value."""
    tree, other = parsed(code), parsed(earlier)
    lacking = _free_names(code) - names_bound_by(tree) - vars(builtins).keys() if tree else set()
    return other is not None and not lacking.isdisjoint(names_bound_by(other))


def with_definitions(main: str, patches: list[str]) -> str:
    """With the patches' functions, classes and methods in place of those that have their names."""
    replacements = {
        node.name: source_of(node, lines)
        for new, lines in ((parsed(patch), patch.split("\n")) for patch in patches)
        for node in (new.body if new else ())
        if isinstance(node, _NAMED)
    }
    if not replacements or not (tree := parsed(main)):
        return main
    lines = main.split("\n")
    for top in reversed(tree.body):
        for node in reversed(top.body) if isinstance(top, ast.ClassDef) and top.name not in replacements else [top]:
            source = replacements.get(node.name) if isinstance(node, _NAMED) else None
            if source and is_method(source) == (node is not top):
                lines[first_line(node) - 1 : node.end_lineno] = [indent(source, _margin(lines[node.lineno - 1]))]
    return "\n".join(lines)


def is_method(code: str) -> bool:
    return bool(_METHOD.match(code))


def with_diff(main: str, diff: str) -> str:
    for hunk in re.split(r"(?m)^(?:@@|--- |\+\+\+ ).*\n", diff)[:_MOST_HUNKS]:
        old, new = ([line[1:] for line in hunk.split("\n") if line[:1] in (" ", sign)] for sign in "-+")
        is_a_recap = len(new) > len(old) and _bare("\n".join(new)) in _bare(main)
        main = main if is_a_recap else with_lines(main, "\n".join(old), "\n".join(new))
    return main


def with_lines(main: str, old: str, new: str) -> str:
    """With `new` in place of the lines `old`, at their margin, if those stand in just one place."""
    lines, old = main.split("\n"), old.lstrip("\n")
    filled = [number for number, line in enumerate(lines) if line.strip()]
    whole, wanted = _bare(main), _bare(old)
    if not old.strip() or whole.count(wanted) != 1:
        return main
    first = whole.count("\n", 0, whole.index(wanted))
    start, last = filled[first], filled[first + wanted.count("\n") - 2]
    lines[start : last + 1] = [indent(new.strip("\n"), _margin(lines[start])[len(_margin(old)) :])]
    return "\n".join(lines)


def without_imports_of(code: str, modules: set[str]) -> str:
    return _IMPORT.sub(lambda line: "" if line[1] in modules else line[0], code)


def completed(main: str, others: list[str], entry_points: tuple[str, ...]) -> str:
    """Put the definitions that the main block lacks before it, each from the last block that has it."""
    if not (tree := parsed(main)) or "__future__" in main:
        return main
    offered: dict[str, tuple[int, int, str]] = {}
    for number, code in enumerate(others):
        lines = code.split("\n")
        for statement in other.body if (other := parsed(code)) else ():
            if isinstance(statement, _DEFINITIONS) and not statement.col_offset:
                piece = (number, statement.lineno, source_of(statement, lines))
                # An example's variable may be called `input` or `list`.
                spared = vars(builtins) if isinstance(statement, ast.Assign | ast.AnnAssign) else ()
                offered |= {name: piece for name in bound_names(statement) if name not in spared}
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


def _bare(code: str) -> str:
    return "\n" + "".join(f"{line}\n" for line in map(str.strip, code.split("\n")) if line)


def _margin(code: str) -> str:
    return code.removesuffix(code.lstrip())
