"""Read solutions whose steps have labels: ours, ProcessBench's, PRM800K's and TRL's stepwise rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prm_tasks.conversations import said, turns_of
from prm_tasks.errors import TaskError
from prm_tasks.fields import PROBLEM_FIELDS, Fields, as_list, as_scalar, as_text, as_texts, describe, missing
from prm_tasks.prm800k import GIVEN_UP, flattened
from prm_tasks.rows import read_as

NO_ERROR = 0

_LABELS = {"correct": True, "incorrect": False, "uncertain": None}


@dataclass(frozen=True, slots=True)
class Labelled:
    id: str
    problem: str
    steps: list[str]
    labels: list[bool | None]  # None is unknown
    first_error: int | None  # from 1, or NO_ERROR; None is unknown
    values: list[float | None] | None = None  # the rest is known of a run's rows only
    passed: bool | None = None
    answer: str | None = None
    judges_agree: bool | None = None


def read_labelled(source: str | Path, **reading: Any) -> Iterator[Labelled]:
    return (found for _, found in read_as(source, _parse, "solutions", **reading))


def first_error_in(record: dict[str, Any]) -> int | None:
    """What a row of prm.jsonl says. There, null stands both for no error and for one that could not be placed."""
    if record["first_error"] is not None:
        return int(record["first_error"])
    is_clean = record["passed"] and all(step["label"] != "incorrect" for step in record["steps"])
    return NO_ERROR if is_clean else None


def problem_in(record: dict[str, Any]) -> str:
    """Of a row of prm.jsonl. Other kinds than math cannot be judged without their signature, tables or schema."""
    return str(record["problem"] if record.get("kind", "math") == "math" else record["prompt"][-1]["content"])


def _parse(row: Any, position: int) -> Labelled:
    fields = Fields(flattened(row))
    name, problem = fields.take(*PROBLEM_FIELDS)
    if problem is None:
        raise missing(PROBLEM_FIELDS, row)
    if fields.has("steps") and "first_error" in fields.names:
        return _own(fields.row)
    if not (steps := as_texts(*fields.take("steps", "completions"))):
        raise missing(("steps", "completions"), row)
    if fields.has("labels"):
        labels = [_label(label) for label in as_list(*fields.take("labels"))]
        if len(labels) != len(steps):
            raise TaskError(f"field 'labels' has {len(labels)} values for {len(steps)} steps")
    elif fields.has("label"):
        labels = _up_to(as_scalar(*fields.take("label")).strip().removesuffix(".0"), len(steps))
    else:
        raise missing(("label", "labels"), row)
    doubted = next((number for number, label in enumerate(labels, 1) if not label), NO_ERROR)
    is_unknown = labels[doubted - 1] is None if doubted else fields.get("finish_reason") in GIVEN_UP
    first_error = None if is_unknown else doubted
    _, given_id = fields.take("id", "task_id")
    text = said(turns_of(name, problem, "user", transcripts=False))
    return Labelled(str(position if given_id is None else given_id), text, steps, labels, first_error)


def _own(row: dict[str, Any]) -> Labelled:
    try:
        if not row["steps"] or not 0 <= (first_error_in(row) or 0) <= len(row["steps"]):
            raise ValueError("it lacks that step")
        return Labelled(
            str(row["task_id"]),
            as_text("problem", problem_in(row)),
            [as_text("steps.text", step["text"]) for step in row["steps"]],
            [_LABELS[step["label"]] for step in row["steps"]],
            first_error_in(row),
            [None if step["p_score"] is None else float(step["p_score"]) for step in row["steps"]],
            row["passed"],
            row.get("final_answer"),
            (row.get("judge") or {}).get("agrees"),
        )
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise TaskError(f"has 'first_error', but is not a row of prm.jsonl: {error!r}") from None


def _label(value: Any) -> bool | None:
    if value not in (True, False, None):
        raise TaskError(f"field 'labels' must hold true, false or null, not {describe(value)}")
    return None if value is None else bool(value)


def _up_to(label: str, steps: int) -> list[bool | None]:
    """ProcessBench names the first wrong step, from 0, and says nothing of those after it."""
    if label == "-1":
        return [True] * steps
    if label not in map(str, range(steps)):
        raise TaskError(f"field 'label' must be -1 or a step from 0 to {steps - 1}, not {label[:40]!r}")
    return [*[True] * int(label), False, *[None] * (steps - int(label) - 1)]
