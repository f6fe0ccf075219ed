"""The routes."""

import json
from typing import Any

from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import BaseModel

from prm_sandbox.base import Sandbox, SandboxError
from prm_sandbox.jobs import Job, Limits, Result
from prm_sandbox.service.admission import Admission
from prm_sandbox.service.fusion import RunCodeRequest, RunCodeResponse, response_for
from prm_sandbox.service.gate import Gate
from prm_sandbox.service.metrics import Metrics
from prm_sandbox.service.settings import ServiceSettings
from prm_sandbox.wire import HEALTH_PATH, RESULT, RUN_PATH

REFUSALS: dict[int | str, dict[str, Any]] = {
    401: {"description": "The token is missing or wrong"},
    413: {"description": "The request is too large"},
    504: {"description": "The service is busy; try again"},
}


class Service:
    def __init__(self, sandbox: Sandbox, settings: ServiceSettings, scratch_mb: int) -> None:
        self.sandbox, self.settings, self._scratch_mb = sandbox, settings, scratch_mb
        self.counters = Metrics()
        self._failing = False
        self.admission = Admission(sandbox.workers, settings, self.counters)
        # The usual documentation pages load scripts from other sites, so only the specification is served.
        self.app = app = FastAPI(title="prm_sandbox", version="1", docs_url=None, redoc_url=None)
        app.add_middleware(Gate, settings=settings, metrics=self.counters)
        app.add_exception_handler(RequestValidationError, _refuse_invalid)
        app.post("/run_code", response_model=RunCodeResponse, responses=REFUSALS)(self.run_code)
        app.post(RUN_PATH, response_model=Result, responses=REFUSALS)(self.run)
        app.get("/v1/ping")(self.ping)
        app.get(HEALTH_PATH)(self.health)
        app.get("/metrics", response_class=Response)(self.metrics)

    async def run_code(self, asked: RunCodeRequest, request: Request) -> Response:
        """Run a Python script, in SandboxFusion's protocol."""
        try:
            job = asked.as_job(self.settings)
        except ValueError as error:
            raise HTTPException(422, str(error)) from None
        try:
            return as_json(response_for(await self._run(job, request)))
        except SandboxError as error:
            return as_json(RunCodeResponse(status="SandboxError", message=str(error)))

    async def run(self, job: Job, request: Request) -> Response:
        """Run a script or a suite of tests. This is what `--sandbox URL` calls."""
        try:
            return Response(RESULT.dump_json(await self._run(job, request)), media_type="application/json")
        except SandboxError as error:
            raise HTTPException(500, str(error)) from None

    async def ping(self) -> str:
        return "pong"

    async def health(self, request: Request) -> dict[str, str | int]:
        """503 while the sandbox itself is failing."""
        if self._failing:
            try:
                await self._run(Job(""), request)
            except SandboxError:
                raise HTTPException(503, "the sandbox is failing") from None
        return {"status": "ok", "sandbox": self.sandbox.description, "workers": self.sandbox.workers}

    async def metrics(self) -> Response:
        return Response(generate_latest(self.counters.registry), media_type=CONTENT_TYPE_LATEST)

    def excess(self, seconds: float, memory_mb: float, output_mb: float, scratch_mb: float = 0) -> str:
        for what, asked, most in (
            ("seconds", seconds, self.settings.max_seconds),
            ("MB of memory", memory_mb, self.settings.max_memory_mb),
            ("MB of output", output_mb, max(self.settings.max_request_mb, Limits().output_mb)),
            ("MB of source and files", scratch_mb, self._scratch_mb),
        ):
            if asked > most:  # a lower limit in its place could fail a right program
                return f"this service allows at most {most:g} {what}, not {asked:g}"
        return ""

    async def _run(self, job: Job, request: Request) -> Result:
        limits = job.limits
        seconds = max(limits.cpu_seconds, limits.wall_seconds or 0)
        if reason := self.excess(seconds, limits.memory_mb, limits.output_mb, job.scratch_mb):
            raise HTTPException(422, reason)
        try:
            result = await self.admission.run(lambda: self.sandbox.run(job), request)
        except SandboxError:
            self._failing = True
            self.counters.runs.labels("sandbox_error").inc()
            raise
        self._failing = False
        self.counters.runs.labels(result.ending).inc()
        return result


def as_json(body: BaseModel) -> Response:
    return Response(body.model_dump_json(), media_type="application/json")


async def _refuse_invalid(_: Request, error: Exception) -> Response:
    """The usual answer repeats the input, which may be huge or not even JSON."""
    assert isinstance(error, RequestValidationError)
    problems = [{key: problem[key] for key in ("type", "loc", "msg")} for problem in error.errors()[:20]]
    return Response(json.dumps({"detail": problems}), 422, media_type="application/json")
