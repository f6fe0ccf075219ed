"""A task's check as one text, which is all that a trainer's data set can be relied on to carry."""

import json
from functools import lru_cache
from typing import Any

from prm_tasks import Kind, Task, parse_task
from prm_tasks.code import load_json

_NOT_FOR_CHECKING = ("response", "responses", "steps", "finish_reason", "solutions", "kind")
_CODE_SOURCES = ("apps", "codecontests", "codeforces", "taco")  # verl's own names


def reference_text(task: Task, written_tests: list[str] | None = None) -> str:
    """The row as JSON, without its responses and the fields that were only carried along."""
    if task.kind is Kind.MATH:
        return json.dumps({"kind": task.kind, "answer": task.answer or task.solution, "problem": task.problem})
    carried = task.metadata.keys() - {"reward_model", "ability", "prompt"}
    row = {name: v for name, v in task.row.items() if name not in carried and name.lower() not in _NOT_FOR_CHECKING}
    return json.dumps({"kind": task.kind, **row} | ({"test_list": written_tests} if written_tests else {}))


def is_reference_text(value: Any) -> bool:
    return isinstance(value, str) and value.startswith('{"kind"')


def task_for(truth: Any, problem: str = "", source: str = "") -> Task:
    """From `reference_text`, or from what trainers' sets already hold: an answer, or tests as inputs and outputs."""
    if hasattr(truth, "tolist"):
        truth = truth.tolist()
    return _cached_task(truth, problem, source) if isinstance(truth, str) else _task(truth, problem, source)


def _task(truth: Any, problem: str, source: str) -> Task:
    if is_reference_text(truth):
        return parse_task(load_json(truth))
    if isinstance(truth, dict) and "inputs" not in truth:
        return parse_task(truth)
    ability = "code" if source in _CODE_SOURCES else ""
    return parse_task({"reward_model": {"ground_truth": truth}, "problem": problem, "ability": ability})


_cached_task = lru_cache(128)(_task)  # a group's samples come one after another
