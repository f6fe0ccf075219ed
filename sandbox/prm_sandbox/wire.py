"""Jobs and results as JSON, between the service and its own client."""

from pydantic import TypeAdapter

from prm_sandbox.jobs import Job, Result

RUN_PATH, HEALTH_PATH = "/v1/run", "/health"
JOB, RESULT = TypeAdapter(Job), TypeAdapter(Result)
