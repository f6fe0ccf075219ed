"""Scores a batch, in this process or through the service."""

import atexit
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from prm_factory.errors import FactoryError
from prm_factory.rewards.references import reference_text
from prm_sandbox import Limits, SandboxError
from prm_tasks import Task
from prm_verifiers import Status, Verdict, Verifier

if TYPE_CHECKING:
    from prm_sandbox.client import Client

VERIFY_PATH = "/verify"
_CHECKS_PER_REQUEST = 256
_BYTES_PER_REQUEST = 8 << 20

Check = tuple[Task, str]


class Unchecked(FactoryError):
    """A response could not be checked, and any score in its place would teach the model something untrue."""


class Score(NamedTuple):
    status: Status
    pass_fraction: float
    detail: str

    @classmethod
    def of(cls, verdict: Verdict) -> "Score":
        return cls(verdict.status, verdict.pass_fraction, verdict.detail)

    def reward(self, partial: bool) -> float | None:
        if self.status.passed is None:
            return None
        return self.pass_fraction if partial else float(self.status.passed)


@dataclass(frozen=True, slots=True, kw_only=True)
class Scoring:
    """What is left as None comes from the environment when it is first needed."""

    url: str | None = None  # PRM_REWARD_URL: a service, whose own flags then replace the rest
    sandbox: str | None = None  # PRM_SANDBOX
    databases: str | None = None  # PRM_DATABASES
    sql_rules: str = "default"
    cpu_seconds: float = Limits().cpu_seconds
    memory_mb: float = Limits().memory_mb
    model_modules: Sequence[str] = ()

    def score(self, checks: Sequence[Check]) -> list[Score]:
        """Equal checks are made once. One on which the sandbox failed is made once more."""
        distinct = list({(id(task), response): (task, response) for task, response in checks}.values())
        scores = self._score(distinct)
        if failed := [number for number, score in enumerate(scores) if score.status is Status.SANDBOX_ERROR]:
            for number, score in zip(failed, self._score([distinct[number] for number in failed]), strict=True):
                scores[number] = score
        found = {(id(task), response): score for (task, response), score in zip(distinct, scores, strict=True)}
        return [found[id(task), response] for task, response in checks]

    def _score(self, checks: Sequence[Check]) -> list[Score]:
        if url := self.url or os.environ.get("PRM_REWARD_URL"):
            return _through_service(url, checks)
        verifier = self._verifier()
        if len(checks) == 1:
            return [Score.of(verifier.verify(*checks[0]))]
        return [Score.of(verdict) for verdict in verifier.verify_all((*check, None) for check in checks)]

    def _verifier(self) -> Verifier:
        """One for each choice of settings, kept until the process ends, so that its runners stay warm."""
        sandbox = self.sandbox or os.environ.get("PRM_SANDBOX") or "auto"
        databases = self.databases or os.environ.get("PRM_DATABASES")
        limits, modules = Limits(self.cpu_seconds, None, self.memory_mb), tuple(self.model_modules)
        key = sandbox, databases, limits, self.sql_rules, modules
        if key not in _verifiers:
            made = Verifier(sandbox, limits, databases=databases, sql_rules=self.sql_rules, model_modules=modules)
            atexit.register(_verifiers.setdefault(key, made).close)
        return _verifiers[key]


_verifiers: dict[object, Verifier] = {}
_clients: dict[str, "Client"] = {}


def _through_service(url: str, checks: Sequence[Check]) -> list[Score]:
    from prm_sandbox.client import Client

    client = _clients.get(url) or _clients.setdefault(url, Client(url))
    scores: list[Score] = []
    for rows in _requests(checks):
        try:
            reply = json.loads(client.post(VERIFY_PATH, json.dumps({"tasks": rows, "brief": True}).encode()))
        except SandboxError as error:
            raise Unchecked(f"the reward service failed: {error}") from None
        scores += (
            Score(Status(found["status"]), found["pass_fraction"], found["detail"]) for found in reply["verdicts"]
        )
    return scores


def _requests(checks: Sequence[Check]) -> Iterator[list[dict[str, Any]]]:
    """A task's tests are sent once for a run of its responses."""
    rows: list[dict[str, Any]] = []
    count = size = 0
    for _, group in groupby(checks, lambda check: id(check[0])):
        [task, *_], responses = zip(*group, strict=True)
        rows.append(json.loads(text := reference_text(task)) | {"responses": responses})
        count, size = count + len(responses), size + len(text) + sum(map(len, responses))
        if count >= _CHECKS_PER_REQUEST or size >= _BYTES_PER_REQUEST:
            yield rows
            rows, count, size = [], 0, 0
    if rows:
        yield rows
