"""A sandbox service on another machine, or in another process."""

import json
import os
import time
from dataclasses import replace
from urllib.parse import unquote

import urllib3

from prm_sandbox.base import Sandbox, SandboxError, SandboxUnavailable
from prm_sandbox.jobs import Job, Result
from prm_sandbox.messages import whole_text
from prm_sandbox.options import TOKEN_VARIABLE
from prm_sandbox.wire import HEALTH_PATH, JOB, RESULT, RUN_PATH

_PAUSES = (0.1, 0.5, 2, 5)  # long enough for a service to restart
_BUSY_PAUSE, _BUSY_SECONDS = 1, 600
_TIMEOUT = urllib3.Timeout(connect=10, read=1800)


class Remote(Sandbox):
    def __init__(self, url: str, workers: int | None) -> None:
        try:
            parts = urllib3.util.parse_url(url)
        except ValueError:
            raise SandboxUnavailable("the sandbox's URL cannot be read") from None
        self._url = parts._replace(auth=None, path=(parts.path or "").rstrip("/").removesuffix("/run_code")).url
        token = unquote(parts.auth.rpartition(":")[2]) if parts.auth else os.environ.get(TOKEN_VARIABLE)
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._pools: dict[int, urllib3.PoolManager] = {}  # by process: a forked child must not share a connection
        self._closed = False
        self.workers = 1
        try:
            health = json.loads(self._request("GET", HEALTH_PATH, None, _PAUSES[:1]))
            self.description = f"{self._url}: {health['sandbox']}"
            self.workers = workers or 2 * int(health["workers"])  # so that one travels while another runs
            self._pools.pop(os.getpid()).clear()  # the next has room for them all
            self.run(Job(""))  # health needs no token
        except (ValueError, KeyError, TypeError):
            raise SandboxUnavailable(f"{self._url} is not a prm_sandbox service") from None
        except SandboxError as error:
            raise SandboxUnavailable(str(error)) from None

    def run(self, job: Job) -> Result:
        try:
            body = JOB.dump_json(job, exclude_defaults=True)
        except ValueError:
            texts = {name: whole_text(getattr(job, name)) for name in ("source", "stdin", "prelude")}
            body = JOB.dump_json(replace(job, **texts), exclude_defaults=True)  # type: ignore[arg-type]
        reply = self._request("POST", RUN_PATH, body, _PAUSES)
        try:
            return RESULT.validate_json(reply)
        except ValueError:
            raise SandboxError(f"{self._url} gave an answer that is not a result") from None

    def close(self) -> None:
        self._closed = True
        if pool := self._pools.pop(os.getpid(), None):
            pool.clear()

    def _request(self, method: str, path: str, body: bytes | None, pauses: tuple[float, ...]) -> bytes:
        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = urllib3.PoolManager(
                maxsize=4 * self.workers, headers=self._headers, retries=False, timeout=_TIMEOUT
            )
        pool, left, patience = self._pools[os.getpid()], list(pauses), time.monotonic() + _BUSY_SECONDS
        while not self._closed:
            try:
                reply = pool.request(method, self._url + path, body=body)
            except urllib3.exceptions.HTTPError as error:
                status, problem = 0, f"cannot reach {self._url}: {error}"
            else:
                if (status := reply.status) == 200:
                    return reply.data
                problem = f"{self._url} answered {status}: {reply.data[:300].decode(errors='replace')}"
            if status == 504 and time.monotonic() < patience:
                time.sleep(_BUSY_PAUSE)
            elif left and not 300 <= status < 500:
                time.sleep(left.pop(0))
            else:
                raise SandboxError(problem)
        raise SandboxError("the sandbox is closed")
