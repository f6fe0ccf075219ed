"""Calls a service, with its token, and retries what may pass."""

import os
import time
from urllib.parse import unquote

import urllib3

from prm_sandbox.base import SandboxError, SandboxUnavailable
from prm_sandbox.options import TOKEN_VARIABLE

_PAUSES = (0.1, 0.5, 2, 5)  # long enough for a service to restart
_BUSY_PAUSE, _BUSY_SECONDS = 1, 600
_TIMEOUT = urllib3.Timeout(connect=10, read=1800)
_CONNECTIONS_KEPT = 1024


class Client:
    def __init__(self, url: str) -> None:
        try:
            parts = urllib3.util.parse_url(url)
        except ValueError:
            raise SandboxUnavailable("the service's URL cannot be read") from None
        path = (parts.path or "").rstrip("/").removesuffix("/run_code").removesuffix("/verify")
        self.url = parts._replace(auth=None, path=path).url  # safe to show
        token = unquote(parts.auth.rpartition(":")[2]) if parts.auth else os.environ.get(TOKEN_VARIABLE)
        self._headers = {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._pools: dict[int, urllib3.PoolManager] = {}  # by process: a forked child must not share a connection
        self._closed = False

    def get(self, path: str) -> bytes:
        return self._request("GET", path, None, _PAUSES[:1])

    def post(self, path: str, body: bytes) -> bytes:
        return self._request("POST", path, body, _PAUSES)

    def close(self) -> None:
        self._closed = True
        if pool := self._pools.pop(os.getpid(), None):
            pool.clear()

    def _request(self, method: str, path: str, body: bytes | None, pauses: tuple[float, ...]) -> bytes:
        if os.getpid() not in self._pools:
            self._pools[os.getpid()] = urllib3.PoolManager(
                maxsize=_CONNECTIONS_KEPT, headers=self._headers, retries=False, timeout=_TIMEOUT
            )
        pool, left, patience = self._pools[os.getpid()], list(pauses), time.monotonic() + _BUSY_SECONDS
        while not self._closed:
            try:
                reply = pool.request(method, self.url + path, body=body)
            except urllib3.exceptions.HTTPError as error:
                status, problem = 0, f"cannot reach {self.url}: {error}"
            else:
                if (status := reply.status) == 200:
                    return reply.data
                problem = f"{self.url} answered {status}: {reply.data[:300].decode(errors='replace')}"
            if status == 504 and time.monotonic() < patience:
                time.sleep(_BUSY_PAUSE)
            elif left and not 300 <= status < 500:
                time.sleep(left.pop(0))
            else:
                raise SandboxError(problem)
        raise SandboxError("the client is closed")
