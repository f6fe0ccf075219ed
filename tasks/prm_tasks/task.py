"""Turn a row, under the field names of the public data sets, into a task."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from prm_tasks.errors import TaskError

Message = dict[str, str]

_ID_FIELDS = ("id", "task_id", "unique_id")
_PROBLEM_FIELDS = ("problem", "question", "prompt")
_ANSWER_FIELDS = ("answer", "final_answer", "ground_truth")


@dataclass(frozen=True, slots=True)
class Task:
    """A math problem, its reference, and any solutions that came with it."""

    id: str
    problem: str
    messages: list[Message]  # a ready-made conversation; empty when the row has only a problem
    answer: str
    solution: str  # a worked solution that holds the reference, used when `answer` is empty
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
            raise _missing(_PROBLEM_FIELDS, self.row)
        if part == "response" and not self.brings_solutions:
            raise _missing(("response", "responses", "steps"), self.row)


def parse_task(row: Any, position: int = 0) -> Task:
    """Read one row. `position` is the id of a row that has none."""
    if not isinstance(row, dict):
        raise TaskError(f"a row must be an object with named fields, not {_describe(row)}")
    fields = _Fields(row)
    name, kind = fields.take("kind")
    if kind is not None and str(kind).strip().lower() != "math":
        raise TaskError(f"field {name!r} is {kind!r}, and only 'math' tasks are supported")
    problem, messages = _prompt(fields)
    answer, solution = _reference(fields)
    _, task_id = fields.take(*_ID_FIELDS)
    return Task(
        id=str(position) if task_id is None else _text("id", str(task_id)),
        problem=problem,
        messages=messages,
        answer=answer,
        solution=solution,
        responses=_texts(*fields.take("responses")) or _response(fields),
        steps=_texts(*fields.take("steps")),
        finished={"stop": True, "length": False}.get(str(fields.take("finish_reason")[1])),
        metadata=fields.unused,
        row=row,
    )


class _Fields:
    """Finds fields whatever their letter case, and remembers which were used."""

    def __init__(self, row: dict[str, Any]) -> None:
        self.row = row
        self.unused = dict(row)
        self.names = {name.strip().lower(): name for name in row}

    def get(self, name: str) -> Any:
        return self.row[self.names[name]] if name in self.names else None

    def take(self, *candidates: str) -> tuple[str, Any]:
        """The first of these fields that has a value. NaN is how data frames write an empty cell."""
        for candidate in candidates:
            value = self.get(candidate)
            if value is not None and value != "" and value == value:
                self.unused.pop(self.names[candidate], None)
                return self.names[candidate], value
        return candidates[0], None


def _prompt(fields: _Fields) -> tuple[str, list[Message]]:
    messages = _messages(*fields.take("prompt")) if isinstance(fields.get("prompt"), list) else []
    name, problem = fields.take(*_PROBLEM_FIELDS)
    if messages and (problem is None or isinstance(problem, list)):
        return messages[-1]["content"], messages
    return ("" if problem is None else _text(name, problem)), messages


def _messages(name: str, turns: list[Any]) -> list[Message]:
    if not all(isinstance(turn, dict) and "role" in turn and "content" in turn for turn in turns):
        raise TaskError(f"field {name!r} must be text or a list of messages, each with 'role' and 'content'")
    if not turns or turns[-1]["role"] != "user":
        raise TaskError(f"field {name!r} must end with a user's message")
    return [{key: _text(f"{name}.{key}", turn[key]) for key in ("role", "content")} for turn in turns]


def _reference(fields: _Fields) -> tuple[str, str]:
    """An empty reference is no fault of the file: it only makes this one task uncheckable."""
    if fields.names.keys().isdisjoint((*_ANSWER_FIELDS, "solution", "reward_model", "steps")):  # ProcessBench has none
        raise _missing((*_ANSWER_FIELDS, "solution", "reward_model"), fields.row)
    name, answer = fields.take(*_ANSWER_FIELDS)
    if answer is None and isinstance(reward_model := fields.get("reward_model"), dict):
        name, answer = "reward_model.ground_truth", reward_model.get("ground_truth")
    if answer is not None:
        parts = answer if isinstance(answer, list) else [answer]
        return ", ".join(_scalar(name, part) for part in parts), ""
    name, solution = fields.take("solution")
    return "", "" if solution is None else _scalar(name, solution)


def _response(fields: _Fields) -> list[str]:
    """An empty response is a response, which fails; a null one is absent."""
    name, response = fields.take("response")
    if response is None:
        return [""] if fields.get("response") == "" else []
    return [_scalar(name, response)]


def _texts(name: str, value: Any) -> list[str]:
    if value is None:
        return []
    try:
        items = json.loads(value) if isinstance(value, str) else value  # a CSV cell holds a list as JSON
    except (ValueError, RecursionError):
        items = value
    if not isinstance(items, list):
        raise TaskError(f"field {name!r} must be a list of texts, not {_describe(value)}")
    return [_text(f"{name}[{index}]", item) for index, item in enumerate(items)]


def _scalar(name: str, value: Any) -> str:
    return str(value) if isinstance(value, int | float | Decimal) else _text(name, value)


def _text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TaskError(f"field {name!r} must be text, not {_describe(value)}")
    # JSON can hold half a surrogate pair, which tokenizers and SQLite both refuse.
    return value if value.isascii() else value.encode(errors="replace").decode()


def _missing(names: tuple[str, ...], row: dict[str, Any]) -> TaskError:
    found = ", ".join(repr(name[:40]) for name in list(row)[:20]) or "no fields"
    return TaskError(f"field {names[0]!r} (or {', '.join(names[1:])}) is missing or empty; the row has {found}")


def _describe(value: Any) -> str:
    return "null" if value is None else f"{type(value).__name__} {repr(value)[:40]}"
