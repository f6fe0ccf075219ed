"""An open task has no check, so no response to it is right or wrong."""

from prm_tasks import OpenSpec
from prm_verifiers.kinds import Context
from prm_verifiers.verdict import Status, Verdict


def prepare(spec: OpenSpec, response: str, context: Context) -> Verdict:
    return Verdict(Status.UNDECIDED, detail="an open task has no verifier")


def fault(spec: OpenSpec, context: Context) -> None:
    return None


def request(spec: OpenSpec, problem: str, context: Context) -> str:
    return problem


def normal_form(spec: OpenSpec, answer: str) -> str:
    return answer
