"""What checking a task takes, worked out once for all its responses."""

import ast
import builtins
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import Any

from prm_sandbox import Suite
from prm_sandbox.runner.library import PROGRAM_MODULE, import_line
from prm_tasks import Case, CodeSpec
from prm_verifiers.code.syntax import names_bound_by, parse, parsed, source_of

_CAN_FAIL = re.compile(r"assert|raise|exit|fail|return", re.IGNORECASE)
_LAST_NAME = re.compile(r"\w+\Z")


@dataclass(frozen=True, slots=True)
class Plan:
    suite: Suite | None = None  # None for stdin and stdout
    entry_points: tuple[str, ...] = ()  # a response must define one of these
    stub: str = ""  # ends in the head of the entry point, if a response may continue it
    prelude: str = ""
    readings: tuple[tuple[Case, ...], ...] = ()  # the cases, in each way that they might be meant
    fault: str = ""


@lru_cache(64)
def plan_for(spec: CodeSpec) -> Plan:
    if spec.fault or spec.lacks_tests:
        return Plan(fault=spec.fault or "the task has no tests")
    try:
        if spec.tests:
            return _for_tests(spec)
        return _for_calls(spec) if spec.entry_point else Plan(readings=(spec.cases,))
    except SyntaxError as error:
        return Plan(fault=f"the tests cannot be read: {error}")
    except (TypeError, RecursionError) as error:
        return Plan(fault=f"the tests are not JSON: {error}")


def _for_tests(spec: CodeSpec) -> Plan:
    if all("print(" in test for test in spec.tests) and not any(map(_CAN_FAIL.search, (*spec.tests, spec.setup))):
        return Plan(fault="the tests only print, and assert nothing")
    if spec.entry_point:
        # "Solution().solve" needs the class.
        names: tuple[str, ...] = (re.split(r"\W", spec.entry_point)[0],)
    elif not (names := _infer_entry_points(spec)):
        return Plan(fault="the tests call nothing that a response could define")
    head = re.search(rf"(?m)^(?:@.*\n)*(?:def|class) {re.escape(names[0])}\b", spec.stub)
    # The helpers that the model was shown are the task's, so the tests get their own copy of them.
    shown = spec.stub[: head.start()] if head else spec.stub
    shown = shown if shown.strip() and parsed(shown) else ""
    suite = Suite(spec.tests, f"{shown}\n{spec.setup}", names, spec.entry_point or names[0])
    return Plan(suite, names, spec.stub if head else "", f"{shown}\n{_shared_setup(spec.setup, names)}".strip())


def _shared_setup(setup: str, entry_points: tuple[str, ...]) -> str:
    """The imports and classes that a response may count on. Other setup might hold expected values."""
    lines = re.split(r"\r\n|\r|\n", setup)
    return "\n".join(
        source_of(node, lines)
        for node in (parse(setup).body if setup else ())
        if isinstance(node, ast.Import | ast.ImportFrom)
        or (isinstance(node, ast.ClassDef) and not node.bases and node.name not in entry_points)
    )


def _infer_entry_points(spec: CodeSpec) -> tuple[str, ...]:
    """The names that the tests use and nothing else defines; or, since `sum` may be the task, the innermost call."""
    trees = [parse(source) for source in (spec.setup, *spec.tests)]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    own = {name for tree in trees for name in names_bound_by(tree)}
    imports = [node for node in nodes if isinstance(node, ast.ImportFrom) and node.module == PROGRAM_MODULE]
    if imported := [alias.name for node in imports for alias in node.names if alias.name != "*"]:
        return tuple(imported)
    own |= {node.arg for node in nodes if isinstance(node, ast.arg)}
    own |= {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    own |= {node.asname or node.name for node in nodes if isinstance(node, ast.alias)}
    own |= {node.name or "" for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef | ast.ExceptHandler)}
    used = [name for name in dict.fromkeys(n.id for n in nodes if isinstance(n, ast.Name)) if name not in own]
    unknown = [name for name in used if not hasattr(builtins, name) and not import_line(name)]
    if len(unknown) == len(used):
        return tuple(unknown)
    if spec.references and (reference := parsed(spec.references[0])):
        defined = {node.name for node in reference.body if isinstance(node, ast.FunctionDef | ast.ClassDef)}
        if found := [name for name in used if name in defined]:
            return tuple(dict.fromkeys([*found, *unknown]))
    # A class of the response's may only build the arguments.
    variables = own | {name for name in unknown if not name[0].isupper()}
    guessed = (_called_on_constants(tree, variables) for tree in trees[1:])
    # Beside a name that is surely the response's, a test that only calls `len` is about something else.
    kept = (name for name in guessed if name in used and not (unknown and hasattr(builtins, name)))
    return tuple(dict.fromkeys([*unknown, *kept]))


def _called_on_constants(tree: ast.AST, variables: set[str]) -> str:
    """In `assert isclose(prod(range(3)), 0)`: of the calls that nest from the left, the innermost that computes."""
    if any(isinstance(node, ast.Name) and node.id in variables for node in ast.walk(tree)):
        return ""
    calls = [node for node in ast.walk(tree) if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)]
    node: ast.AST | None = min(calls, key=lambda call: (call.lineno, call.col_offset), default=None)
    names = []
    while isinstance(node, ast.Call):
        names.append(ast.unparse(node.func))
        node = node.args[0] if node.args else None
    computing = [name for name in names if not _only_builds_data(getattr(builtins, name, None))]
    return (computing or names or [""])[-1]


def _only_builds_data(built_in: object) -> bool:
    return isinstance(built_in, type) and not issubclass(built_in, Iterator)


def _for_calls(spec: CodeSpec) -> Plan:
    if not (found := _LAST_NAME.search(spec.entry_point)):
        return Plan(fault=f"the entry point {spec.entry_point!r} is not a name")
    given, expected = ([*side] for side in zip(*spec.cases, strict=True))
    meanings = [expected]
    if spec.loose:
        given, meanings = _as_apps_means_them(given, expected, spec.stub)
    suite = Suite(entry_points=(found[0], "Solution"), calls=tuple(map(_dump, given)), integer_keys=spec.loose)
    readings = tuple(tuple(map(Case, given, meaning)) for meaning in meanings)
    return Plan(suite, (found[0],), readings=readings)


def _as_apps_means_them(given: list[Any], expected: list[Any], stub: str) -> tuple[list[Any], list[list[Any]]]:
    """APPS keeps each result of a plain function in a list of one, and a method's as it is."""
    is_method = "class Solution" in stub
    wrapped = not is_method and all(type(value) is list and len(value) == 1 for value in expected)
    meanings = [[value[0] for value in expected]] if wrapped else []
    if not (wrapped and stub.strip()):
        meanings.append(expected)
    bare = _unquoted(given)
    if is_method or bare != given:
        meanings = [unquoted for meaning in meanings if (unquoted := _unquoted(meaning)) != meaning] + meanings
    return bare, meanings


def calling(plan: Plan, as_method: bool) -> Suite | None:
    """The plan's suite, aimed at a function or at a method of `Solution`."""
    if plan.suite is None or not plan.suite.calls:
        return plan.suite
    return replace(plan.suite, candidate=f"{'Solution().' if as_method else ''}{plan.entry_points[0]}")


def _unquoted(values: list[Any]) -> list[Any]:
    """In APPS's LeetCode rows every text has kept its quotation marks."""

    def strip(value: Any) -> Any:
        if isinstance(value, str):
            if not re.fullmatch(r'".*"', value, re.DOTALL):
                raise ValueError
            return value[1:-1]
        return [strip(item) for item in value] if isinstance(value, list) else value

    try:
        return list(strip(values))
    except ValueError:
        return values


def _dump(arguments: list[Any]) -> str:
    """`json` has no way to write a Decimal as a number."""
    numbers: list[str] = []

    def mark(value: Any) -> str:
        if not isinstance(value, Decimal):
            raise TypeError(type(value).__name__)
        numbers.append(str(value))
        return f"\0number {len(numbers) - 1}"

    text = json.dumps(arguments, default=mark)
    return re.sub(r'"\\u0000number (\d+)"', lambda found: numbers[int(found[1])], text) if numbers else text
