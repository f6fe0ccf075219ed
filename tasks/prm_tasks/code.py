"""The tests of a code task, under the field names of the public data sets."""

import ast
import json
import re
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, NamedTuple

from prm_tasks.errors import TaskError
from prm_tasks.fields import Fields, as_text, as_texts, describe
from prm_tasks.printed import read_printed

_SCRIPT_FIELDS = ("test_list", "test_cases", "tests", "test")
_CASE_FIELDS = ("input_output", "public_tests", "private_tests", "generated_tests")
_MOST_REFERENCES = 6
_LONGEST_INT = 4000  # digits; Python refuses to convert much more
_ASSERT = re.compile(r"assert \(?\w+\(")
_AMOUNT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*([a-z]*)", re.IGNORECASE)


class Case(NamedTuple):
    given: Any  # stdin, or a list of arguments
    expected: Any


class TaskLimits(NamedTuple):
    """What the task asks for; 0 where it does not say."""

    cpu_seconds: float = 0
    memory_mb: float = 0
    output_mb: float = 0


@dataclass(frozen=True, slots=True, eq=False)
class CodeSpec:
    """Either `tests`, which are Python, or `cases`, which are data."""

    tests: tuple[str, ...] = ()
    setup: str = ""
    cases: tuple[Case, ...] = ()
    entry_point: str = ""  # with cases, they are calls to it; without it they are stdin and stdout
    loose: bool = False  # the calls are as APPS keeps them, which leaves some things open
    stub: str = ""  # the code that the model was shown, which a response may only continue
    checker: str = ""  # defines check(given, expected, output), where several outputs are right
    references: tuple[str, ...] = ()  # solutions that the task holds to be right
    limits: TaskLimits = TaskLimits()
    fault: str = ""  # why the tests cannot be read. Public sets have such rows, so it only skips the task

    @property
    def lacks_tests(self) -> bool:
        return not (self.tests or self.cases or self.fault)


def load_json(text: str) -> Any:
    """An integer of any length stays exact, as a Decimal."""
    return json.loads(text, parse_int=lambda digits: int(digits) if len(digits) < _LONGEST_INT else Decimal(digits))


def has_tests(fields: Fields) -> bool:
    """Beyond doubt, whatever else the row has."""
    if any(fields.is_filled(name) for name in ("test_list", "input_output")):
        return True
    if any(_ASSERT.search(str(fields.get(name))) for name in _SCRIPT_FIELDS):
        return True
    return fields.is_filled("entry_point") and any(fields.is_filled(name) for name in _SCRIPT_FIELDS)


def looks_like_code(fields: Fields) -> bool:
    if any(fields.is_filled(name) for name in ("entry_point", "test_cases", *_CASE_FIELDS)) or _verl_tests(fields):
        return True
    return any("assert" in str(fields.get(name)) for name in _SCRIPT_FIELDS)


def has_test_columns(fields: Fields) -> bool:
    return not fields.names.keys().isdisjoint(("test_list", "test_cases", *_CASE_FIELDS))


def read_code(fields: Fields) -> CodeSpec:
    try:
        return _read(fields)
    except TaskError as error:
        return CodeSpec(fault=str(error))


def _read(fields: Fields) -> CodeSpec:
    text = fields.text
    entry_point = text("entry_point", "fn_name").strip()
    tests: list[str] = []
    cases: list[Case] = []
    sources = [fields.take(name) for name in (*_SCRIPT_FIELDS, "challenge_test_list", *_CASE_FIELDS)]
    for name, value in (*sources, ("reward_model.ground_truth", _verl_tests(fields))):
        value = _decoded(name, value)
        if isinstance(value, dict) and isinstance(value.get("functional"), str):
            tests.append(value["functional"])
        elif isinstance(value, dict):
            entry_point = as_text(f"{name}.fn_name", value.get("fn_name") or entry_point)
            cases += _columns(name, value)
        elif isinstance(value, list) and not all(isinstance(item, str) for item in value):
            cases += (_case(f"{name}[{index}]", item) for index, item in enumerate(value))
        elif value is not None:
            tests += as_texts(name, value if isinstance(value, list) else [value])
    # Beside tests in Python, `input_output` only repeats them.
    if any(map(str.strip, tests)) and cases and not fields.is_filled("input_output"):
        raise TaskError("the task has tests both in Python and as data; give them all in one form")
    stub, prompt = text("starter_code"), fields.get("prompt")
    if isinstance(prompt, list) and prompt and isinstance(prompt[-1], dict):
        prompt = prompt[-1].get("content")
    if isinstance(prompt, str) and entry_point:
        stub = prompt if _begins_as_code(prompt) else stub or _code_within(prompt, entry_point)
    body, reference = text("canonical_solution"), text("code", "solution", "reference")
    if not (entry_point or tests or cases):  # the model can write tests, if it knows what to call
        entry_point = [*re.findall(r"(?m)^def (\w+)", stub or reference or str(prompt)), ""][-2:][0]
    return CodeSpec(
        tests=tuple(_asserted(test) for test in tests if test.strip()),
        setup="\n".join(
            [*as_texts("test_imports", _decoded(*fields.take("test_imports"))), text("test_setup_code")]
        ).strip("\n"),
        cases=() if tests else tuple(_call(case) if entry_point else _exchange(case) for case in cases),
        entry_point=entry_point,
        loose=all(isinstance(case.given, list) for case in cases),
        stub=stub,
        checker=text("checker"),
        references=(stub + body,) if body else (reference,) if reference else _solutions(*fields.take("solutions")),
        limits=_limits(fields),
    )


def _asserted(test: str) -> str:
    """A bare `f(1) == 2` is meant to hold."""
    if "assert" not in test:
        with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
            if isinstance(claim := ast.parse(test.strip(), mode="eval").body, ast.Compare | ast.BoolOp | ast.UnaryOp):
                return f"assert {ast.unparse(claim)}"
    return test


def _solutions(name: str, value: Any) -> tuple[str, ...]:
    """APPS has a list; CodeContests has columns, with several languages."""
    listed = _decoded(name, value)
    if isinstance(listed, dict):
        pairs = zip(listed.get("language") or (), listed.get("solution") or (), strict=False)
        listed = [code for language, code in pairs if language in (3, "PYTHON3")]
    return (
        tuple(code for code in listed if isinstance(code, str))[:_MOST_REFERENCES] if isinstance(listed, list) else ()
    )


def _begins_as_code(prompt: str) -> bool:
    return (
        re.match(r"\s*+(?:#.*+\s++)*+(?:(?:async )?def \w|class \w|import \w|from [\w.]+ import|@|\w+ = )", prompt)
        is not None
    )


def _code_within(prompt: str, entry_point: str) -> str:
    """HumanEval's prompt, after someone has wrapped it in a request."""
    start = re.search(r"(?m)^(?:def \w|import \w+$|from [\w.]+ import )", prompt)
    code = prompt[start.start() :].partition("\n```")[0].rstrip() + "\n" if start else ""
    return code if f"def {entry_point}(" in code else ""


def _verl_tests(fields: Fields) -> Any:
    model = fields.get("reward_model")
    truth = model.get("ground_truth") if isinstance(model, dict) else None
    has_cases = "inputs" in truth if isinstance(truth, dict) else '"inputs"' in str(truth)
    return truth if has_cases or fields.get("ability") == "code" else None


def _decoded(name: str, value: Any) -> Any:
    """Many sets, and any CSV, keep their tests as JSON in a text. Python does not begin like that."""
    if not (isinstance(value, str) and value.lstrip().startswith(("[", "{"))):
        return value
    try:
        return load_json(value)
    except (ValueError, RecursionError) as error:
        with suppress(ValueError):
            return read_printed(value)
        raise TaskError(f"field {name!r} is not valid JSON: {error}") from None


def _columns(name: str, table: dict[str, Any]) -> list[Case]:
    given, expected = (table.get(f"{side}s") or table.get(side) or [] for side in ("input", "output"))
    if not (isinstance(given, list) and isinstance(expected, list) and len(given) == len(expected)):
        raise TaskError(f"field {name!r} must hold 'inputs' and 'outputs', as two lists of one length")
    return list(map(Case, given, expected))


def _case(name: str, item: Any) -> Case:
    if isinstance(item, dict):
        given = [item[key] for key in ("input", "inputs", "args", "stdin") if key in item]
        expected = [item[key] for key in ("output", "expected", "expected_output", "stdout") if key in item]
        if given and expected:
            return Case(given[0], expected[0])
    raise TaskError(f"field {name!r} must be Python, or have 'input' and 'output'; it is {describe(item)}")


def _exchange(case: Case) -> Case:
    """Some sets keep a text as a list of its lines."""
    texts = ("\n".join(map(str, side)) + "\n" if isinstance(side, list) else side for side in case)
    return Case(*("" if text is None else as_text("input_output", str(text)) for text in texts))


def _call(case: Case) -> Case:
    """A text in place of an argument list has one JSON argument a line, and then the result is JSON too."""
    if isinstance(case.given, list):
        return case
    try:
        arguments = [load_json(line) for line in case.given.split("\n") if line.strip()]
    except (ValueError, RecursionError, AttributeError):
        return Case([case.given], case.expected)
    try:
        return Case(arguments, load_json(case.expected))
    except (ValueError, RecursionError, TypeError):
        return Case(arguments, case.expected)


def _limits(fields: Fields) -> TaskLimits:
    name, seconds = fields.take("time_limit")
    if isinstance(seconds, dict):  # CodeContests
        seconds = _amount(name, seconds.get("seconds")) + _amount(name, seconds.get("nanos")) / 1e9
    memory = _amount(*fields.take("memory_limit_mb", "memory_limit")) or _amount(*fields.take("memory_limit_bytes"))
    return TaskLimits(_amount(name, seconds), memory, _amount(*fields.take("output_limit_mb")))


def _amount(name: str, value: Any) -> float:
    """In seconds or megabytes. TACO writes "2 seconds" and "256 megabytes"."""
    if not (found := _AMOUNT.match(str(value))):
        return 0
    unit = found[2].lower() or name.lower().rpartition("_")[2]
    scales = {"ms": 1e-3, "milli": 1e-3, "byte": 2**-20, "k": 2**-10, "g": 2**10}
    return float(found[1]) * next((scale for start, scale in scales.items() if unit.startswith(start)), 1)
