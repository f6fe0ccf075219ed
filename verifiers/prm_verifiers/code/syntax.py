"""Reads Python without running it."""

import ast
import re
import warnings
from collections.abc import Iterator
from textwrap import dedent

_NAME = re.compile(r"[^\W\d]\w*")
_FILE = "main.py"

# Parsing warns of things such as "\d" in a plain string, which are the model's business.
warnings.filterwarnings("ignore", module=re.escape(_FILE.removesuffix(".py")) + r"\Z")


def parse(source: str) -> ast.Module:
    """Every way in which a text can fail to be Python becomes a SyntaxError."""
    try:
        return ast.parse(source, _FILE)
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error) or "nested too deeply") from None


def parsed(source: str) -> ast.Module | None:
    try:
        return parse(source)
    except SyntaxError:
        return None


def flush_left(code: str) -> str:
    return dedent(code) if code.lstrip("\n").startswith((" ", "\t")) else code


def words(source: str) -> set[str]:
    """Every name in the source, and whatever else looks like one."""
    return set(_NAME.findall(source))


def bound_names(statement: ast.stmt) -> Iterator[str]:
    """The global names that a top-level statement may give a value."""
    pending: list[ast.AST] = [statement]
    for node in pending:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, ast.Name):
            if isinstance(node.ctx, ast.Store):
                yield node.id
        else:
            pending += ast.iter_child_nodes(node)


def names_bound_by(tree: ast.Module) -> set[str]:
    return {name for statement in tree.body for name in bound_names(statement)}


def first_line(statement: ast.stmt) -> int:
    return min([statement.lineno, *(node.lineno for node in getattr(statement, "decorator_list", ()))])


def source_of(statement: ast.stmt, lines: list[str]) -> str:
    return "\n".join(lines[first_line(statement) - 1 : statement.end_lineno])


def demo_line(tree: ast.Module) -> int:
    """Where a closing `if __name__ == "__main__":` begins, or 0."""
    last = tree.body[-1] if tree.body else None
    if isinstance(last, ast.If) and any(getattr(node, "id", None) == "__name__" for node in ast.walk(last.test)):
        return last.lineno
    return 0
