"""The formats of step labels. An uncertain step is never written as right or wrong: its row ends before it."""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from prm_factory.exports.table import Selection
from prm_factory.files import Record
from prm_factory.runs.preference_records import origin_of
from prm_factory.runs.records import prm_records
from prm_factory.runs.results import TaskResult
from prm_factory.valuation.labels import Label
from prm_tasks.labelled import problem_in

_MARKER = "ки"


def stepwise(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    for record, steps in _labelled(results, selection):
        yield {
            "prompt": problem_in(record),
            "completions": [step["text"] for step in steps],
            "labels": [step["label"] is Label.CORRECT for step in steps],
            **origin_of(results),
        }


def math_shepherd(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    for record, steps in _labelled(results, selection):
        texts = [step["text"].strip() for step in steps]
        if any(_MARKER in text for text in (problem_in(record), *texts)):
            selection.left_out[f"solutions whose own text holds the marker {_MARKER}"] += 1
            continue
        signs = ["+" if step["label"] is Label.CORRECT else "-" for step in steps]
        lines = ("\n".join(map(" ".join, zip(texts, marks, strict=True))) for marks in ([_MARKER] * len(signs), signs))
        asked, answered = (f"{problem_in(record)} {text}" for text in lines)
        yield {"input": asked, "label": answered, "task": str(record["kind"])}


def prm800k(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    for record, steps in _labelled(results, selection):
        ratings = [1 if step["label"] is Label.CORRECT else -1 for step in steps]
        rated = [
            {"completions": [{"text": step["text"], "rating": rating, "flagged": False}], "chosen_completion": 0}
            for step, rating in zip(steps, ratings, strict=True)
        ]
        ending = "found_error" if -1 in ratings else "solution" if len(steps) == len(record["steps"]) else "give_up"
        yield {
            "labeler": "monte-carlo-rollouts",
            "question": {"problem": problem_in(record), "ground_truth_answer": record["reference"]},
            "label": {"steps": rated, "finish_reason": ending},
        }


def processbench(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    for record, steps in _labelled(results, selection):
        labels = [step["label"] for step in steps]
        if Label.INCORRECT not in labels and len(steps) < len(record["steps"]):
            selection.left_out["solutions with an uncertain step before any error"] += 1
            continue
        yield {
            "id": f"{record['task_id']}-{record['solution_idx']}",
            "problem": problem_in(record),
            "steps": [step["text"] for step in record["steps"]],
            "final_answer_correct": record["passed"],
            "label": labels.index(Label.INCORRECT) if Label.INCORRECT in labels else -1,
        }


FORMATS = (stepwise, math_shepherd, prm800k, processbench)


def _labelled(results: Sequence[TaskResult], selection: Selection) -> Iterator[tuple[Record, list[Record]]]:
    records = (record for result in results for record in prm_records(result))
    for record in {tuple(step["text"] for step in record["steps"]): record for record in records}.values():
        if selection.options.consensus and not record.get("judge", {}).get("agrees"):
            selection.left_out["solutions on which the rollouts and the judges do not agree"] += 1
            continue
        steps = list(takewhile(lambda step: step["label"] is not Label.UNCERTAIN, record["steps"]))
        errors = [number for number, step in enumerate(steps, 1) if step["label"] is Label.INCORRECT]
        if steps:
            yield record, steps[: errors[0]] if errors and not selection.options.all_steps else steps
        else:
            selection.left_out["solutions whose first step is uncertain"] += 1
