"""Turn a row, under the field names of the public data sets, into a task."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from prm_tasks.code import CodeSpec, has_test_columns, has_tests, looks_like_code, read_code
from prm_tasks.errors import TaskError
from prm_tasks.fields import (
    ANSWER_FIELDS,
    ID_FIELDS,
    PROBLEM_FIELDS,
    Fields,
    as_scalar,
    as_text,
    as_texts,
    missing,
    structured,
)
from prm_tasks.open import OpenSpec, read_open
from prm_tasks.prm800k import flattened
from prm_tasks.schema import SchemaSpec, looks_like_schema, names_a_schema, read_schema
from prm_tasks.sql import SqlSpec, is_sql, looks_like_sql, read_sql

Message = dict[str, str]
Spec = CodeSpec | SqlSpec | SchemaSpec | OpenSpec

_OTHER_ID_FIELDS = (*ID_FIELDS, "problem_id", "question_id", "name")
_OTHER_PROBLEM_FIELDS = (*PROBLEM_FIELDS, "text", "description", "question_content", "instruction")
_SURE_SIGNS = frozenset(
    """test_list test_cases tests test input_output entry_point db_id schema json_schema xsd pydantic_model
    pydantic""".split()
)
_FINISHED = dict.fromkeys(["stop", "eos", "eos_token", "end_turn", "stop_sequence"], True) | dict.fromkeys(
    ["length", "max_tokens", "max_output_tokens"], False
)


class Kind(StrEnum):
    MATH = "math"
    CODE = "code"
    SQL = "sql"
    SCHEMA = "schema"
    OPEN = "open"


_READERS: dict[Kind, Callable[[Fields], Spec]] = {
    Kind.CODE: read_code,
    Kind.SQL: read_sql,
    Kind.SCHEMA: read_schema,
    Kind.OPEN: read_open,
}


@dataclass(frozen=True, slots=True)
class Task:
    """A problem, what decides whether a response solves it, and any responses that came with it."""

    id: str
    kind: Kind
    problem: str
    messages: list[Message]  # a ready-made conversation; empty when the row has only a problem
    answer: str
    solution: str  # a worked solution that holds the reference, used when `answer` is empty
    spec: Spec | None  # for every kind but math
    responses: list[str]
    steps: list[str]
    finished: bool | None  # whether the model or a token limit ended its responses, if the row says
    metadata: dict[str, Any]  # the fields that were not used
    row: dict[str, Any]

    @property
    def given_texts(self) -> list[str]:
        return ["\n\n".join(self.steps)] if self.steps else self.responses

    @property
    def brings_solutions(self) -> bool:
        return bool(self.steps or self.responses)

    def require(self, part: str) -> None:
        if part == "problem" and not self.problem.strip():
            raise missing(PROBLEM_FIELDS, self.row)
        if part == "response" and not self.brings_solutions:
            raise missing(("response", "responses", "steps"), self.row)


def parse_task(row: Any, position: int = 0) -> Task:
    """Read one row. `position` is the id of a row that has none."""
    fields = Fields(flattened(row))
    kind = _kind(fields)
    spec = None if kind is Kind.MATH else _READERS[kind](fields)
    problem, messages = _prompt(fields, PROBLEM_FIELDS if kind is Kind.MATH else _OTHER_PROBLEM_FIELDS)
    answer, solution = _reference(fields) if kind is Kind.MATH else ("", "")
    _, task_id = fields.take(*ID_FIELDS if kind is Kind.MATH else _OTHER_ID_FIELDS)
    return Task(
        id=str(position) if task_id is None else as_text("id", str(task_id)),
        kind=kind,
        problem=problem,
        messages=messages,
        answer=answer,
        solution=solution,
        spec=spec,
        responses=as_texts(*fields.take("responses")) or _response(fields) or _named_solutions(fields),
        steps=as_texts(*fields.take("steps")),
        finished=_finished(fields.take("finish_reason")[1]),
        metadata=fields.unused,
        row=row,
    )


def _finished(reason: Any) -> bool | None:
    """Where a list names any cut-off response, none of the row's is trusted to be whole."""
    if reason is None:
        return None
    listed = reasons if isinstance(reasons := structured(reason), list) else [reason]
    found = {_FINISHED.get(str(part).strip().lower()) for part in listed}
    return False if False in found else True if found == {True} else None


def _kind(fields: Fields) -> Kind:
    name, given = fields.take("kind")
    if given is None:
        return _inferred_kind(fields)
    try:
        return Kind(str(given).strip().lower())
    except ValueError:
        raise TaskError(f"field {name!r} is {given!r}; it must be one of {', '.join(Kind)}") from None


def _inferred_kind(fields: Fields) -> Kind:
    """Sure signs come first; then an answer makes it math; then the weaker signs count."""
    if fields.names.keys().isdisjoint(_SURE_SIGNS) and fields.has("answer"):  # most rows, and quickly
        return Kind.MATH
    if has_tests(fields):
        return Kind.CODE
    if is_sql(fields):
        return Kind.SQL
    if names_a_schema(fields):
        return Kind.SCHEMA
    if any(fields.has(name) for name in ANSWER_FIELDS):
        return Kind.MATH
    if looks_like_code(fields):
        return Kind.CODE
    if any(fields.has(name) for name in ("solution", "reward_model", "steps")):
        return Kind.MATH
    if looks_like_sql(fields):
        return Kind.SQL
    if looks_like_schema(fields):
        return Kind.SCHEMA
    return Kind.CODE if has_test_columns(fields) and "answer" not in fields.names else Kind.MATH


def _prompt(fields: Fields, names: tuple[str, ...]) -> tuple[str, list[Message]]:
    messages = _messages(*fields.take("prompt")) if isinstance(fields.get("prompt"), list) else []
    name, problem = fields.take(*names)
    if messages and (problem is None or isinstance(problem, list)):
        return messages[-1]["content"], messages
    return ("" if problem is None else as_text(name, problem)), messages


def _messages(name: str, turns: list[Any]) -> list[Message]:
    if not all(isinstance(turn, dict) and "role" in turn and "content" in turn for turn in turns):
        raise TaskError(f"field {name!r} must be text or a list of messages, each with 'role' and 'content'")
    if not turns or turns[-1]["role"] != "user":
        raise TaskError(f"field {name!r} must end with a user's message")
    return [{key: as_text(f"{name}.{key}", turn[key]) for key in ("role", "content")} for turn in turns]


def _reference(fields: Fields) -> tuple[str, str]:
    """An empty reference is no fault of the file: it only makes this one task uncheckable."""
    if fields.names.keys().isdisjoint((*ANSWER_FIELDS, "solution", "reward_model", "steps")):  # ProcessBench has none
        raise missing((*ANSWER_FIELDS, "solution", "reward_model"), fields.row)
    name, answer = fields.take(*ANSWER_FIELDS)
    if answer is None and isinstance(reward_model := fields.get("reward_model"), dict):
        name, answer = "reward_model.ground_truth", reward_model.get("ground_truth")
    if answer is not None:
        parts = answer if isinstance(answer, list) else [answer]
        return ", ".join(as_scalar(name, part) for part in parts), ""
    name, solution = fields.take("solution")
    return "", "" if solution is None else as_scalar(name, solution)


def _response(fields: Fields) -> list[str]:
    """An empty response is a response, which fails; a null one is absent."""
    name, response = fields.take("response")
    if response is None:
        return [""] if fields.get("response") == "" else []
    return [as_scalar(name, response)]


def _named_solutions(fields: Fields) -> list[str]:
    """GSM8K's model solutions have a field for each model."""
    objects = {name: value for name in fields.names if isinstance(value := fields.get(name), dict)}
    names = [
        name for name, value in objects.items() if "is_correct" in value and isinstance(value.get("solution"), str)
    ]
    return [] if fields.has("steps") else [as_text(name, fields.take(name)[1]["solution"]) for name in names]
