"""A program without its layout, comments, docstrings, annotations and the names of its local variables."""

import ast
from contextlib import suppress

from prm_tasks import CodeSpec
from prm_verifiers.code.syntax import parse

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


def normal_form(spec: CodeSpec, answer: str) -> str:
    with suppress(SyntaxError, RecursionError, ValueError):
        tree = parse(answer)
        _strip(tree)
        for statement in tree.body:
            for node in statement.body if isinstance(statement, ast.ClassDef) else [statement]:
                if isinstance(node, _FUNCTIONS):
                    _rename_locals(node)
        return ast.dump(tree)
    return " ".join(answer.split())


def _strip(tree: ast.Module) -> None:
    for node in ast.walk(tree):
        if isinstance(node, (ast.Module, ast.ClassDef, *_FUNCTIONS)) and ast.get_docstring(node, False) is not None:
            del node.body[0]
        if isinstance(node, _FUNCTIONS):
            node.returns = None
        elif isinstance(node, ast.arg):
            node.annotation = None


def _rename_locals(function: ast.AST) -> None:
    nodes = list(ast.walk(function))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    bound = [node.arg for node in nodes if isinstance(node, ast.arg)]
    bound += [node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)]
    numbers = {name: f"#{number}" for number, name in enumerate(dict.fromkeys(bound)) if name not in shared}
    for node in nodes:
        if isinstance(node, ast.arg):
            node.arg = numbers.get(node.arg, node.arg)
        elif isinstance(node, ast.Name):
            node.id = numbers.get(node.id, node.id)
