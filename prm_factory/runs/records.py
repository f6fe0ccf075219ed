"""The rows of prm.jsonl: labels, worked out from stored verdicts."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from prm_factory.files import Record
from prm_factory.judging.critic import Criticism, criticism
from prm_factory.judging.questions import Question, critique
from prm_factory.runs.results import TaskResult
from prm_factory.runs.store import Grades, Solution
from prm_factory.valuation.labels import RULES, Counts, Labelling, Labels
from prm_tasks import Kind, SqlSpec, Task
from prm_tasks.conversations import said
from prm_tasks.labelled import first_error_in
from prm_verifiers import Status


def prm_records(result: TaskResult) -> Iterator[Record]:
    task, solutions, grades, settings = result.task, result.solutions, result.grades, result.settings
    if task.kind is Kind.OPEN:
        return
    labelling = Labelling(result.cap, result.store.recovery.rate)
    valued = zip(solutions, counts_of(solutions, grades), grades.responses, strict=False)
    for number, (solution, counts, verdict) in enumerate(valued):
        labels = _labels(settings.rule, tuple(counts), verdict.passed, labelling)
        scores = [*(count.value for count in counts[1:]), verdict.reward]
        columns = zip(solution.steps, labels.steps, scores, [*counts[1:], Counts()], strict=True)
        record = {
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
        if question := critique_of(result, solution):
            found = criticism(question, result.store.panel.judges, result.store.replies.answer)
            record["judge"] = _second_opinion(found, first_error_in(record))
        yield record


def critique_of(result: TaskResult, solution: Solution) -> Question | None:
    """None unless the run's judges are asked about steps. Without rollouts there is nothing to agree with."""
    if "steps" not in result.store.panel.jobs or solution.prefixes[0] is None or solution.finished is False:
        return None
    task = result.task
    problem = task.problem if task.kind is Kind.MATH else said(result.messages)
    return critique(problem, reference_of(task), [step.text for step in solution.steps])


def counts_of(solutions: Sequence[Solution], grades: Grades) -> list[list[Counts]]:
    by_prefix: dict[int | None, Counts] = {
        prefix: count_statuses(statuses.values()) for prefix, statuses in grades.rollouts.items()
    }
    return [[by_prefix.get(prefix, Counts()) for prefix in solution.prefixes] for solution in solutions]


def reference_of(task: Task) -> str:
    return task.spec.gold if isinstance(task.spec, SqlSpec) else task.answer or task.solution


@lru_cache(4096)  # with few rollouts or none, the same counts come up again and again
def _labels(rule: str, counts: tuple[Counts, ...], passed: bool | None, labelling: Labelling) -> Labels:
    return RULES[rule](counts, passed, labelling)


def _second_opinion(found: Criticism, own: int | None) -> Record:
    agrees = None if found.first_error is None or own is None else found.first_error == own
    return {"status": found.status, "first_error": found.first_error or None, "agrees": agrees}


def count_statuses(statuses: Iterable[Status]) -> Counts:
    outcomes = Counter(status if status is Status.CUT_OFF else status.passed for status in statuses)
    return Counts(outcomes[True], outcomes[False], outcomes[Status.CUT_OFF], outcomes[None])


def _count_fields(count: Counts) -> dict[str, int]:
    return {
        "successes": count.successes,
        "rollouts": count.rollouts,
        "cut_off": count.cut_off,
        "unchecked": count.unchecked,
    }
