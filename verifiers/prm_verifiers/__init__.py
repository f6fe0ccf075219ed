"""Verifiers: a task and a response in, a verdict out."""

from prm_tasks import Task
from prm_verifiers.math import reference_fault, verify_math
from prm_verifiers.verdict import Status, Verdict

__all__ = ["Status", "Verdict", "unverifiable", "verify", "verify_math"]


def verify(task: Task, response: str, *, finished: bool | None = None) -> Verdict:
    """Judge one response. `finished` says whether the model ended it (True) or a token limit did (False)."""
    return verify_math(task.answer or task.solution, response, problem=task.problem, finished=finished)


def unverifiable(task: Task) -> str | None:
    """Why no response to this task can be judged, or None."""
    return reference_fault(task.answer or task.solution)
