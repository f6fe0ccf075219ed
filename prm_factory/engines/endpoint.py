"""JSON requests to an OpenAI-compatible server, with retries, and with no secret in any message."""

import json
import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError, UnusablePrompt

FINISHED = {"stop": True, "eos": True, "eos_token": True, "stop_sequence": True, "length": False, "repetition": False}

_TOO_LONG = re.compile(r"context (length|size|window)|maximum model length|(prompt|input)\b.{0,40}too long", re.I)
_BACK_OFF = wait_exponential(0.5, max=30) + wait_random(0, 0.5)
_LONGEST_RETRY_AFTER = 120


class Unavailable(Exception):
    """A fault that may pass."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.retry_after = min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0


class Refused(Exception):
    """The server will not take this request as it stands."""


class Endpoint:
    def __init__(self, options: EngineOptions) -> None:
        url = urlsplit(options.engine)
        self._base = url._replace(path=url.path.rstrip("/").removesuffix("/completions").removesuffix("/chat") or "/v1")
        self.name = f"the server at {url.netloc.rpartition('@')[2]}"  # never with its password
        self._options = options
        self._key = next(filter(None, map(os.environ.get, options.key_variables)), "").strip()
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {self._key}"} if self._key and not url.username else {},
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=3600),
            connector=aiohttp.TCPConnector(limit=0),
        )

    async def post[Read](self, route: str, body: dict[str, Any], read: Callable[[dict[str, Any]], Read]) -> Read:
        """A reply that `read` cannot make sense of is retried too."""

        async def attempt() -> Read:
            reply = await self.call(route, body)
            try:
                return read(reply)
            except (AttributeError, LookupError, TypeError, ValueError) as error:
                raise Unavailable(f"the reply is not a completion ({error!r})") from None

        attempts = self._options.retries + 1
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(Unavailable), stop=stop_after_attempt(attempts), wait=_wait, reraise=True
        )
        try:
            return await retrying(attempt)
        except Unavailable as error:
            raise EngineError(f"{self.name} failed {attempts} times in a row: {error}") from None
        except Refused as error:
            if _TOO_LONG.search(str(error)):
                raise UnusablePrompt(f"too long for the server (give its limit as --context-length): {error}") from None
            raise

    async def call(self, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        url = self._base._replace(path=f"{self._base.path}/{route}").geturl()
        try:
            async with self._session.request("POST" if body else "GET", url, json=body) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Unavailable(self._redact(str(error) or type(error).__name__)) from None
        if response.status != 200:
            message = f"HTTP {response.status} {self._redact(content.decode(errors='replace'))[:400]}"
            if response.status in (408, 409, 429) or response.status >= 500:
                raise Unavailable(message, response.headers.get("Retry-After", ""))
            raise Refused(message)
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            raise Unavailable("the reply is not a JSON object") from None

    def failure(self, refusal: str) -> EngineError:
        variable = next(iter(self._options.key_variables), "a variable to its key, and name that with key=VARIABLE")
        hint = f"; set {variable}" if refusal.startswith(("HTTP 401", "HTTP 403")) else ""
        return EngineError(f"{self.name} refused a request: {refusal}{hint}")

    async def close(self) -> None:
        await self._session.close()

    def _redact(self, text: str) -> str:
        for secret in filter(None, (self._key, self._base.password, self._base.query)):
            text = text.replace(secret, "***")
        return text


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACK_OFF(state), float(getattr(error, "retry_after", 0)))
