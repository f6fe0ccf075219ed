"""SandboxFusion's /run_code: its request as a job, and a result as its response."""

from base64 import b64decode, b64encode
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from prm_sandbox.jobs import Ending, Job, Limits, Result
from prm_sandbox.runner.shared import SCRIPT
from prm_sandbox.service.settings import ServiceSettings

_SKIPPED_FILES = "IGNORE_THIS_FILE"


class RunCodeRequest(BaseModel):
    code: str
    language: str = Field(description="only `python`", examples=["python"])
    stdin: str | None = None
    run_timeout: float = Field(10, gt=0, allow_inf_nan=False, description="seconds, not counting waits for a processor")
    compile_timeout: float | None = Field(10, description="unused")
    memory_limit_MB: int | None = Field(-1, description="the service's highest limit, if null, zero or less")
    files: dict[str, str | None] = Field({}, description="relative paths, and their contents in base64")
    fetch_files: list[str] = Field([], description="relative paths to read afterwards")

    @field_validator("language")
    @classmethod
    def _is_python(cls, language: str) -> str:
        if language != "python":
            raise ValueError(f"this service runs only 'python', not {language[:40]!r}")
        return language

    def as_job(self, settings: ServiceSettings) -> Job:
        """Raises ValueError for a path or a file that cannot be used."""
        memory = self.memory_limit_MB if (self.memory_limit_MB or 0) > 0 else None
        limits = Limits(self.run_timeout, self.run_timeout, memory or settings.max_memory_mb)
        given = {name: text for name, text in self.files.items() if text is not None and _SKIPPED_FILES not in name}
        files = {name: b64decode(text) for name, text in given.items()}
        return Job(self.code, self.stdin or "", limits, files, tuple(self.fetch_files))


class RunResult(BaseModel):
    """Clients read the statuses as closed sets, so the finer detail is in `ending`."""

    status: Literal["Finished", "TimeLimitExceeded"]
    execution_time: float
    return_code: int | None
    stdout: str
    stderr: str
    cpu_time: float
    peak_memory_mb: float
    ending: Ending


class RunCodeResponse(BaseModel):
    status: Literal["Success", "Failed", "SandboxError"]
    message: str = ""
    compile_result: None = None
    run_result: RunResult | None = None
    executor_pod_name: None = None
    files: dict[str, str] = {}


def response_for(result: Result) -> RunCodeResponse:
    timed_out, stopped = result.ending is Ending.TIMEOUT, result.ending is not Ending.EXITED
    note = f"\n{SCRIPT} was stopped: {result.ending.replace('_', ' ')}\n" if stopped and not timed_out else ""
    return_code = None if timed_out else result.exit_code or int(stopped)
    run = RunResult(
        status="TimeLimitExceeded" if timed_out else "Finished",
        execution_time=result.wall_seconds,
        return_code=return_code,
        stdout=result.stdout,
        stderr=result.stderr + note,
        cpu_time=result.cpu_seconds,
        peak_memory_mb=result.peak_memory_mb,
        ending=result.ending,
    )
    files = {name: b64encode(content).decode() for name, content in result.files.items()}
    return RunCodeResponse(status="Success" if return_code == 0 else "Failed", run_result=run, files=files)
