"""The rows of prm.jsonl: labels, worked out from stored verdicts."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from prm_factory.runs.results import TaskResult
from prm_factory.valuation.labels import RULES, Counts
from prm_tasks import Kind, SqlSpec, Task
from prm_verifiers import Status

Record = dict[str, Any]


def prm_records(result: TaskResult) -> Iterator[Record]:
    task, solutions, grades, settings = result.task, result.solutions, result.grades, result.settings
    if task.kind is Kind.OPEN:
        return
    by_prefix: dict[int | None, Counts] = {
        prefix: _count(statuses.values()) for prefix, statuses in grades.rollouts.items()
    }
    for number, (solution, verdict) in enumerate(zip(solutions, grades.responses, strict=False)):
        counts = [by_prefix.get(prefix, Counts()) for prefix in solution.prefixes]
        labels = RULES[settings.rule](counts, verdict.passed)
        scores = [*(count.value for count in counts[1:]), verdict.reward]
        columns = zip(solution.steps, labels.steps, scores, [*counts[1:], Counts()], strict=True)
        yield {
            "task_id": task.id,
            "solution_idx": number,
            "kind": task.kind,
            "problem": task.problem,
            "prompt": result.messages,
            "reference": reference_of(task),
            "final_answer": verdict.answer,
            "passed": verdict.passed,
            "status": verdict.status,
            "first_error": labels.first_error,
            "pass_rate": {"p_score": counts[0].value, **_count_fields(counts[0])},
            "steps": [
                {"step_idx": index, **step._asdict(), "label": label, "p_score": score, **_count_fields(count)}
                for index, (step, label, score, count) in enumerate(columns, 1)
            ],
            "metadata": task.metadata,
        } | ({"model_written_tests": result.written_tests} if result.written_tests else {})


def reference_of(task: Task) -> str:
    return task.spec.gold if isinstance(task.spec, SqlSpec) else task.answer or task.solution


def _count(statuses: Iterable[Status]) -> Counts:
    outcomes = Counter(status if status is Status.CUT_OFF else status.passed for status in statuses)
    return Counts(outcomes[True], outcomes[False], outcomes[Status.CUT_OFF], outcomes[None])


def _count_fields(count: Counts) -> dict[str, int]:
    return {
        "successes": count.successes,
        "rollouts": count.rollouts,
        "cut_off": count.cut_off,
        "unchecked": count.unchecked,
    }
