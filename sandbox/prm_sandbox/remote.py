"""A sandbox service on another machine, or in another process."""

import json
from dataclasses import replace

from prm_sandbox.base import Sandbox, SandboxError, SandboxUnavailable
from prm_sandbox.client import Client
from prm_sandbox.jobs import Job, Result
from prm_sandbox.messages import whole_text
from prm_sandbox.wire import HEALTH_PATH, JOB, RESULT, RUN_PATH


class Remote(Sandbox):
    def __init__(self, url: str, workers: int | None) -> None:
        self._client = Client(url)
        try:
            health = json.loads(self._client.get(HEALTH_PATH))
            self.description = f"{self._client.url}: {health['sandbox']}"
            self.workers = workers or 2 * int(health["workers"])  # so that one travels while another runs
            self.run(Job(""))  # health needs no token
        except (ValueError, KeyError, TypeError):
            raise SandboxUnavailable(f"{self._client.url} is not a prm_sandbox service") from None
        except SandboxError as error:
            raise SandboxUnavailable(str(error)) from None

    def run(self, job: Job) -> Result:
        try:
            body = JOB.dump_json(job, exclude_defaults=True)
        except ValueError:
            texts = {name: whole_text(getattr(job, name)) for name in ("source", "stdin", "prelude")}
            body = JOB.dump_json(replace(job, **texts), exclude_defaults=True)  # type: ignore[arg-type]
        reply = self._client.post(RUN_PATH, body)
        try:
            return RESULT.validate_json(reply)
        except ValueError:
            raise SandboxError(f"{self._client.url} gave an answer that is not a result") from None

    def close(self) -> None:
        self._client.close()
