"""Compiles a suite's tests, marking where each one begins and ends."""

import ast
import builtins
import math
import re
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

from prm_sandbox.runner.library import MODULE_OF, PROGRAM_MODULE, import_line

MARK = "__test__"  # the context manager around each test
_FILE = "<tests>"
_REACHES_IN = re.compile(r"(?m)(?:^[ \t]*with |@|mock\.)patch[(.]|^[ \t]*monkeypatch\.|^[ \t]*sys\.stdin ?=")
_BLOCKS = (ast.For, ast.While, ast.If, ast.With, ast.Try)

# Tests made of these alone cannot change the tester, so it can go on to the next job.
_HARMLESS_MODULES = frozenset(["collections", "copy", "itertools", "math", "random", "re", "string", "typing"])
_HARMLESS_ATTRIBUTES = frozenset(
    name
    for names in (
        *map(dir, (str, list, dict, set, int, float, complex, math)),
        (name for name, module in MODULE_OF.items() if module in _HARMLESS_MODULES),
        "Random choice choices randint random randrange sample shuffle uniform deepcopy".split(),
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
    text: str


def prepare(setup: str, tests: list[str], candidate: str) -> Prepared:
    """`candidate` is the expression that a `check` function is given."""
    labels: list[str] = []
    text = "\n".join((setup, *tests))
    if ("patch" in text or "sys.stdin" in text) and (found := _REACHES_IN.search(text)):
        raise ValueError(f"`{found[0]}` would change their own process, and the program runs in another")
    trees = [ast.parse(source, _FILE) for source in (setup, *tests)]
    if PROGRAM_MODULE in text:
        trees = [_ProgramImports().visit(tree) for tree in trees]
    is_harmless = _are_harmless(trees)
    classes = tuple(node.name for tree in trees for node in tree.body if isinstance(node, ast.ClassDef))
    for tree, source in zip(trees[1:], tests, strict=True):
        _Marker(source, labels).mark_script(tree, candidate, len(tests) > 1)
    setup_code, *scripts = (compile(tree, _FILE, "exec") for tree in trees)
    return Prepared(setup_code, scripts, labels, classes, is_harmless, text)


class _ProgramImports(ast.NodeTransformer):
    """`from solution import f` goes without saying: a name that the tests lack is the program's."""

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.AST:
        is_plain = node.module == PROGRAM_MODULE and not any(alias.asname for alias in node.names)
        return ast.copy_location(ast.Pass(), node) if is_plain else node


class _Marker:
    def __init__(self, source: str, labels: list[str]) -> None:
        self._lines, self._labels = source.replace("\r\n", "\n").replace("\r", "\n").split("\n"), labels

    def mark_script(self, tree: ast.Module, candidate: str, is_one_test: bool) -> None:
        functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
        check = functions.get("check")
        if check and candidate and len(check.args.args) == 1:
            is_called = any(_mentions(node, "check") for node in tree.body if node is not check)
            check.body = self._mark_each(check.body)
            tree.body += [] if is_called else ast.parse(f"assert check({candidate}) is not False").body
        elif found := list(_uncalled_tests(tree)):
            tree.body = self._mark_each(_WithoutMain().visit(tree).body)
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


class _WithoutMain(ast.NodeTransformer):
    """`unittest.main()` would look for the tests elsewhere, and then exit."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        runs_tests = isinstance(node.value, ast.Call) and _mentions(node, "unittest") and ".main(" in ast.unparse(node)
        return ast.copy_location(ast.Pass(), node) if runs_tests else node


def _uncalled_tests(tree: ast.Module) -> Iterator[str]:
    """A call for each test that unittest or pytest would find. None may be left out in silence."""
    cases: set[str] = set()
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            if any(name.endswith("TestCase") or name in cases for name in map(ast.unparse, node.bases)):
                cases.add(node.name)
                yield from (f"{node.name}({name!r}).debug()" for name in _test_names(node.body, 1))
            elif node.name.startswith("Test"):
                prepare = f"case = {node.name}(); getattr(case, 'setup_method', int)(); "
                yield from (f"{prepare}case.{name}()" for name in _test_names(node.body, 1))
        elif isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            is_called = any(_mentions(other, node.name) for other in tree.body if other is not node)
            yield from () if is_called else (f"{name}()" for name in _test_names([node], 0))


def _test_names(body: list[ast.stmt], parameters: int) -> Iterator[str]:
    for node in body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            if isinstance(node, ast.AsyncFunctionDef) or len(node.args.args) - len(node.args.defaults) > parameters:
                raise ValueError(f"{node.name} needs a test framework's fixtures or event loop")
            yield node.name


def _asserts(node: ast.stmt) -> bool:
    if isinstance(node, _BLOCKS):
        return any(isinstance(inner, ast.Assert) for inner in ast.walk(node))
    return isinstance(node, ast.Assert)


def _mentions(node: ast.stmt, name: str) -> bool:
    return any(isinstance(inner, ast.Name) and inner.id == name for inner in ast.walk(node))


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
