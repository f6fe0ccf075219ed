"""Compiles a suite's tests, marking where each one begins and ends."""

import ast
import builtins
import math
from types import CodeType
from typing import Any, NamedTuple

from prm_sandbox.runner.library import MODULE_OF, import_line

MARK = "__test__"  # the context manager around each test
_FILE = "<tests>"
_BLOCKS = (ast.For, ast.While, ast.If, ast.With, ast.Try)

# Tests made of these alone cannot change the tester, so it can go on to the next job.
_HARMLESS_MODULES = frozenset(["collections", "copy", "itertools", "math", "random", "re", "string", "typing"])
_HARMLESS_ATTRIBUTES = frozenset(
    name
    for names in (
        *map(dir, (str, list, dict, set, int, float, complex, math)),
        (name for name, module in MODULE_OF.items() if module in _HARMLESS_MODULES),
        "Random choice choices randint random randrange sample seed shuffle uniform deepcopy".split(),
    )
    for name in names
    if not name.startswith("_")
)
_PRYING = frozenset("breakpoint compile delattr eval exec getattr globals help locals open setattr vars".split())


class Prepared(NamedTuple):
    setup: CodeType
    scripts: list[CodeType]
    labels: list[str]  # each marked test's source
    classes: tuple[str, ...]  # those that the task defines
    is_harmless: bool
    uses_random: bool


def prepare(setup: str, tests: list[str], candidate: str) -> Prepared:
    """`candidate` is the expression that a `check` function is given."""
    labels: list[str] = []
    trees = [ast.parse(source, _FILE) for source in (setup, *tests)]
    is_harmless = _are_harmless(trees)
    classes = tuple(
        node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef) and not _is_case(node)
    )
    for tree, source in zip(trees[1:], tests, strict=True):
        _Marker(source, labels).mark_script(tree, candidate, len(tests) > 1)
    setup_code, *scripts = (compile(tree, _FILE, "exec") for tree in trees)
    return Prepared(
        setup_code, scripts, labels, classes, is_harmless, any("random" in text for text in (setup, *tests))
    )


class _Marker:
    def __init__(self, source: str, labels: list[str]) -> None:
        self._lines, self._labels = source.replace("\r\n", "\n").replace("\r", "\n").split("\n"), labels

    def mark_script(self, tree: ast.Module, candidate: str, is_one_test: bool) -> None:
        functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
        found = [f"{name}()" for name, node in functions.items() if name.startswith("test") and not node.args.args]
        for case in tree.body:
            if isinstance(case, ast.ClassDef) and _is_case(case):
                methods = (node.name for node in case.body if isinstance(node, ast.FunctionDef))
                found += [f"{case.name}({name!r}).debug()" for name in methods if name.startswith("test")]
        check = functions.get("check")
        if check and candidate and len(check.args.args) == 1 and not any(_calls(n, "check") for n in tree.body):
            check.body = self._mark_each(check.body)
            tree.body += ast.parse(f"check({candidate})").body
        elif found:
            tree.body = self._mark_each([node for node in tree.body if not _starts_tests(node, found)])
            tree.body += [self._marked(ast.parse(call).body, call) for call in found]
        elif is_one_test and tree.body:
            tree.body = [self._marked(tree.body)]
        else:
            tree.body = self._mark_each(tree.body)

    def _mark_each(self, body: list[ast.stmt]) -> list[ast.stmt]:
        return [self._marked([node]) if _asserts(node) else node for node in body]

    def _marked(self, body: list[ast.stmt], label: str = "") -> ast.stmt:
        place: dict[str, Any] = {"lineno": body[0].lineno, "col_offset": 0}
        self._labels.append(label or "\n".join(self._lines[body[0].lineno - 1 : body[-1].end_lineno]).strip())
        number = ast.Constant(len(self._labels) - 1, **place)
        mark = ast.Call(ast.Name(MARK, ast.Load(), **place), [number], [], **place)
        return ast.With([ast.withitem(mark)], body, **place)


def _is_case(node: ast.ClassDef) -> bool:
    return any(ast.unparse(base).endswith("TestCase") for base in node.bases)


def _asserts(node: ast.stmt) -> bool:
    if isinstance(node, _BLOCKS):
        return any(isinstance(inner, ast.Assert) for inner in ast.walk(node))
    return isinstance(node, ast.Assert)


def _calls(node: ast.stmt, name: str) -> bool:
    return isinstance(node, (ast.Expr, *_BLOCKS)) and f"{name}(" in ast.unparse(node)


def _starts_tests(node: ast.stmt, calls: list[str]) -> bool:
    """Whether this statement would run the test functions, which are run one by one instead."""
    return isinstance(node, ast.Expr | ast.If) and any(call in ast.unparse(node) for call in (*calls, ".main("))


def _are_harmless(trees: list[ast.Module]) -> bool:
    nodes: list[Any] = list(trees)
    for node in nodes:  # which grows meanwhile; `ast.walk` takes three times as long
        kind = type(node)
        if kind is ast.Constant:
            continue
        if kind is ast.Name:
            if not _is_harmless_name(node.id):
                return False
        elif kind is ast.List or kind is ast.Tuple:
            nodes += node.elts
        elif kind is ast.ClassDef or kind is ast.Match:
            return False
        elif kind is ast.Attribute:
            if node.attr not in _HARMLESS_ATTRIBUTES or type(node.ctx) is not ast.Load:
                return False
            nodes.append(node.value)
        elif kind is ast.Import or kind is ast.ImportFrom:
            names = {alias.name for alias in node.names}
            modules, members = ({node.module}, names) if kind is ast.ImportFrom else (names, set())
            if not (modules <= _HARMLESS_MODULES and members <= _HARMLESS_ATTRIBUTES):
                return False
        elif isinstance(node, ast.AST):
            for field in node._fields:
                child = getattr(node, field)
                nodes += child if type(child) is list else [child]
    return True


def _is_harmless_name(name: str) -> bool:
    if name.startswith("__") or hasattr(builtins, name):
        return name == "__name__" or not (name.startswith("__") or name in _PRYING)
    return import_line(name) is None or MODULE_OF.get(name, name) in _HARMLESS_MODULES
