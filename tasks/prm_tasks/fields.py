"""Find a row's fields, and check their types."""

import json
from contextlib import suppress
from decimal import Decimal
from typing import Any

from prm_tasks.errors import TaskError
from prm_tasks.printed import read_printed

ID_FIELDS = ("id", "task_id", "unique_id")
PROBLEM_FIELDS = ("problem", "question", "prompt")
ANSWER_FIELDS = ("answer", "final_answer", "ground_truth")


class Fields:
    """Finds fields whatever their letter case, and remembers which were used."""

    def __init__(self, row: Any) -> None:
        if not isinstance(row, dict):
            raise TaskError(f"a row must be an object with named fields, not {describe(row)}")
        self.row: dict[str, Any] = row
        self.unused = dict(row)
        self.names = {name.strip().lower(): name for name in row}

    def get(self, name: str) -> Any:
        """NaN is how data frames write an empty cell."""
        value = self.row[self.names[name]] if name in self.names else None
        return None if isinstance(value, float) and value != value else value

    def has(self, name: str) -> bool:
        return self.get(name) not in (None, "")

    def is_filled(self, name: str) -> bool:
        """Whether it holds more than a blank or an empty list."""
        value = self.get(name)
        return self.has(name) and (value.strip() if isinstance(value, str) else value) not in ("", [], "[]")

    def take(self, *candidates: str) -> tuple[str, Any]:
        """The first of these fields that has a value."""
        for candidate in candidates:
            if candidate in self.names and self.has(candidate):
                self.unused.pop(self.names[candidate], None)
                return self.names[candidate], self.get(candidate)
        return "", None

    def remove(self, name: str) -> Any:
        """Its value, even an empty one."""
        return self.unused.pop(self.names[name], None) if name in self.names else None

    def text(self, *candidates: str) -> str:
        name, value = self.take(*candidates)
        return "" if value is None else as_text(name, value)


def as_list(name: str, value: Any, what: str = "a list") -> list[Any]:
    if not isinstance(items := structured(value), list):
        raise TaskError(f"field {name!r} must be {what}, not {describe(value)}")
    return items


def structured(value: Any) -> Any:
    """A CSV cell holds a list or an object as JSON, or printed."""
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
        if value.lstrip().startswith(("[", "{")):
            with suppress(ValueError):
                return read_printed(value)
    return value


def as_texts(name: str, value: Any) -> list[str]:
    items = [] if value is None else as_list(name, value, "a list of texts")
    return [as_text(f"{name}[{index}]", item) for index, item in enumerate(items)]


def as_scalar(name: str, value: Any) -> str:
    return str(value) if isinstance(value, int | float | Decimal) else as_text(name, value)


def as_text(name: str, value: Any) -> str:
    if not isinstance(value, str):
        raise TaskError(f"field {name!r} must be text, not {describe(value)}")
    # JSON can hold half a surrogate pair, which tokenizers and SQLite both refuse.
    return value if value.isascii() else value.encode(errors="replace").decode()


def plain_value(value: Any) -> Any:
    """For `json.dumps`. Rows may hold Decimals, dates or arrays."""
    return value.tolist() if hasattr(value, "tolist") else float(value) if isinstance(value, Decimal) else str(value)


def missing(names: tuple[str, ...], row: dict[str, Any]) -> TaskError:
    found = ", ".join(repr(name[:40]) for name in list(row)[:20]) or "no fields"
    others = f" (or {', '.join(names[1:])})" if names[1:] else ""
    return TaskError(f"field {names[0]!r}{others} is missing or empty; the row has {found}")


def describe(value: Any) -> str:
    return "null" if value is None else f"{type(value).__name__} {repr(value)[:40]}"
