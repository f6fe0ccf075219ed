"""Task types and the readers of task files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from prm_tasks.code import Case, CodeSpec, TaskLimits
from prm_tasks.errors import TaskError
from prm_tasks.open import OpenSpec
from prm_tasks.rows import read_as
from prm_tasks.schema import SchemaSpec
from prm_tasks.sql import SqlSpec
from prm_tasks.task import Kind, Message, Task, parse_task

__all__ = [
    "STARTER_TASKS",
    "Case",
    "CodeSpec",
    "Kind",
    "Message",
    "OpenSpec",
    "SchemaSpec",
    "SqlSpec",
    "Task",
    "TaskError",
    "TaskLimits",
    "parse_task",
    "read_tasks",
]

STARTER_TASKS = Path(__file__).with_name("starter.jsonl")


def read_tasks(
    source: str | Path,
    *,
    needs: str = "problem",
    subset: str | None = None,
    split: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> Iterator[Task]:
    """Stream the tasks of a file or a Hugging Face data set.

    `needs` is the part that each row must have beside its reference: "problem" or "response".
    `fields` gives the column that each of some fields is in.
    A fault raises `TaskError`, naming the source, the line and the field.
    """

    def parse(row: Any, position: int) -> Task:
        (task := parse_task(row, position)).require(needs)
        return task

    return (task for _, task in read_as(source, parse, "tasks", subset, split, fields))
