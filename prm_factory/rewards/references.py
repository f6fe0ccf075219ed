"""A task's check as one text, which is all that a trainer's data set can be relied on to carry."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from prm_tasks import CodeSpec, Kind, Task, parse_task
from prm_tasks.code import load_json
from prm_tasks.fields import plain_value

_NOT_FOR_CHECKING = ("response", "responses", "steps", "finish_reason", "kind")
_ASSERT = re.compile(r"(?m)^[ \t]*+assert\b")
_CODE_SOURCES = ("apps", "codecontests", "codeforces", "taco")  # verl's own names


def reference_text(task: Task, written_tests: list[str] | None = None) -> str:
    """The row as JSON, without its responses and the fields that were only carried along."""
    if task.kind is Kind.MATH:
        return json.dumps({"kind": task.kind, "answer": task.answer or task.solution, "problem": task.problem})
    carried = task.metadata.keys() - {"reward_model", "ability", "prompt"}
    if isinstance(task.spec, CodeSpec) and task.spec.cases:
        carried.add("solutions")  # these can be long, and only help to read tests in Python
    row = {name: v for name, v in task.row.items() if name not in carried and name.lower() not in _NOT_FOR_CHECKING}
    return _dump({"kind": task.kind, **row} | ({"test_list": written_tests} if written_tests else {}))


def is_reference_text(value: Any) -> bool:
    return isinstance(value, str) and value.startswith('{"kind"')


def task_for(truth: Any, problem: str = "", source: str = "") -> Task:
    """From a task's row, or from what trainers' sets already hold: an answer, asserts, or inputs and outputs."""
    return _task(truth if isinstance(truth, str) else _dump(truth), isinstance(truth, str), problem, source)


@lru_cache(128)  # a group's samples come one after another
def _task(text: str, was_text: bool, problem: str, source: str) -> Task:
    value: Any = text
    if not was_text or text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):  # a set or an interval
            value = load_json(text)
    if isinstance(value, dict) and value and {"inputs", "functional"}.isdisjoint(value):
        return parse_task(value)
    first = value[0] if isinstance(value, list) and value else value
    if (
        source in _CODE_SOURCES
        or (isinstance(first, dict) and first)
        or (isinstance(first, str) and _ASSERT.search(first))
    ):
        return parse_task({"reward_model": {"ground_truth": value}, "ability": "code"})
    return parse_task({"answer": text if was_text else value, "problem": problem})


def _dump(value: Any) -> str:
    return json.dumps(value, default=plain_value)
