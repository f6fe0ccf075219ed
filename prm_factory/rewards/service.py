"""The sandbox service, with routes that verify responses."""

import json
from collections.abc import Sequence
from typing import Any

from fastapi import HTTPException, Request, Response
from pydantic import BaseModel, Field

from prm_factory.rewards.openrlhf import response_in
from prm_factory.rewards.references import task_for
from prm_factory.rewards.scoring import VERIFY_PATH, Score
from prm_sandbox import SandboxError
from prm_sandbox.service.app import REFUSALS, Service
from prm_sandbox.service.settings import ServiceSettings
from prm_tasks import CodeSpec, Task, TaskError, parse_task
from prm_verifiers import Status, Verdict, Verifier

_MOST_CHECKS = 8192


class VerifyRequest(BaseModel):
    tasks: list[dict[str, Any]] = Field(description="rows as in a task file, each with `response` or `responses`")
    brief: bool = Field(False, description="leave out the answer, the tests and the output")


class VerifyResponse(BaseModel):
    verdicts: list[dict[str, Any]] = Field(description="one for each response, in order")


class RewardRequest(BaseModel):
    query: list[str]
    prompts: list[str]
    labels: list[Any]


class RewardResponse(BaseModel):
    rewards: float | list[float] = Field(description="a number for one query, which is how OpenRLHF asks")
    scores: float | list[float]
    extra_logs: dict[str, float] = {}


class RewardService(Service):
    def __init__(self, verifier: Verifier, settings: ServiceSettings, scratch_mb: int) -> None:
        super().__init__(verifier.sandbox, settings, scratch_mb)
        self._verifier = verifier
        self.app.post(VERIFY_PATH, response_model=VerifyResponse, responses=REFUSALS)(self.verify)
        self.app.post("/get_reward", responses=REFUSALS)(self.get_reward)

    async def verify(self, asked: VerifyRequest, request: Request) -> Response:
        """Verdicts for a batch of responses."""

        def work() -> str:
            tasks = [_parsed(row, number) for number, row in enumerate(asked.tasks)]
            places = [(task, index, text) for task in tasks for index, text in enumerate(task.given_texts)]
            verdicts = self._verdicts([(task, text) for task, _, text in places])
            found = zip(places, verdicts, strict=True)
            return json.dumps({"verdicts": [_record(task, n, verdict, asked.brief) for (task, n, _), verdict in found]})

        return Response(await self.admission.run(work, request), media_type="application/json")

    async def get_reward(self, asked: RewardRequest, request: Request, partial: bool = False) -> RewardResponse:
        """OpenRLHF's remote reward. A response that cannot be checked is a 503, which it retries and then logs."""

        def work() -> list[Score]:
            try:
                rows = zip(asked.query, asked.prompts, asked.labels, strict=True)
                checks = [(task_for(label), response_in(query, prompt)) for query, prompt, label in rows]
            except ValueError as error:
                raise HTTPException(422, str(error)) from None
            return list(map(Score.of, self._verdicts(checks)))

        scores = await self.admission.run(work, request)
        if unchecked := [score for score in scores if score.status.passed is None]:
            raise HTTPException(503, f"could not check a response ({unchecked[0].status}: {unchecked[0].detail})")
        rewards, passes = ([score.reward(how) or 0.0 for score in scores] for how in (partial, False))
        if len(scores) == 1:
            return RewardResponse(rewards=rewards[0], scores=passes[0])
        return RewardResponse(rewards=rewards, scores=passes)

    def _verdicts(self, checks: Sequence[tuple[Task, str]]) -> list[Verdict]:
        if len(checks) > _MOST_CHECKS:
            raise HTTPException(413, f"a request may have at most {_MOST_CHECKS:,} responses")
        refusals = [self._refusal(task) for task, _ in checks]
        allowed = (check for check, refusal in zip(checks, refusals, strict=True) if not refusal)
        try:
            made = self._verifier.verify_all((task, text, task.finished) for task, text in allowed)
            verdicts = [refusal or next(made) for refusal in refusals]
        except SandboxError as error:
            raise HTTPException(503, str(error)) from None
        for verdict in verdicts:
            self.counters.verdicts.labels(verdict.status).inc()
        return verdicts

    def _refusal(self, task: Task) -> Verdict | None:
        """A task that asks for too much does not cost the others in its batch their verdicts."""
        reason = isinstance(task.spec, CodeSpec) and self.excess(*task.spec.limits)
        return Verdict(Status.UNDECIDED, detail=reason) if reason else None


def _parsed(row: dict[str, Any], number: int) -> Task:
    try:
        (task := parse_task(row, number)).require("response")
    except TaskError as error:
        raise HTTPException(422, f"tasks[{number}]: {error}") from None
    return task


def _record(task: Task, index: int, verdict: Verdict, brief: bool) -> dict[str, Any]:
    short = Score.of(verdict)._asdict() | {"passed": verdict.passed}
    return {"id": task.id, "response_idx": index} | short | ({} if brief else verdict.as_record())
