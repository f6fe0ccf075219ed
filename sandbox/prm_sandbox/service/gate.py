"""What every request passes before a route sees it: the token, the size limits and the counters."""

import base64
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from fastapi import HTTPException
from fastapi.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prm_sandbox.options import TOKEN_VARIABLE
from prm_sandbox.runner.shared import MIB
from prm_sandbox.service.admission import busy
from prm_sandbox.service.metrics import Metrics
from prm_sandbox.service.settings import ServiceSettings, is_loopback
from prm_sandbox.wire import HEALTH_PATH

_PUBLIC = (HEALTH_PATH, "/v1/ping")
_LARGEST_REQUESTS_HELD = 16


class Gate:
    def __init__(self, app: ASGIApp, settings: ServiceSettings, metrics: Metrics) -> None:
        self._app, self._token, self._metrics = app, settings.token.encode(), metrics
        self._largest = int(settings.max_request_mb * MIB)
        self._held = 0  # bytes, in all the requests that are in flight

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        size = 0

        async def measured() -> Message:
            nonlocal size
            message = await receive()
            size += (more := len(message.get("body", b"")))
            self._held += more
            self._check_size(size)
            if self._held > _LARGEST_REQUESTS_HELD * self._largest:
                raise busy("the queue is full")
            return message

        async def counted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._metrics.requests.labels(getattr(scope.get("route"), "path", "other"), message["status"]).inc()
            await send(message)

        try:
            headers = dict(scope["headers"])
            if scope["path"] not in _PUBLIC:
                self._check_caller(headers)
            self._check_size(int(headers.get(b"content-length", 0)))
            await self._app(scope, measured, counted)
        except HTTPException as refusal:
            await JSONResponse({"detail": refusal.detail}, refusal.status_code, refusal.headers)(
                scope, receive, counted
            )
        finally:
            self._held -= size
        return None

    def _check_caller(self, headers: dict[bytes, bytes]) -> None:
        if self._token:
            if not hmac.compare_digest(_token_in(headers.get(b"authorization", b"")), self._token):
                message = f"send the service's token: as a bearer token, in the URL, or in {TOKEN_VARIABLE}"
                raise HTTPException(401, message, {"WWW-Authenticate": "Basic"})
        # Any web page can make its visitor's browser call loopback.
        elif b"origin" in headers or not _names_loopback(headers.get(b"host", b"localhost")):
            raise HTTPException(403, "without a token, the service answers only programs that call it on loopback")

    def _check_size(self, size: int) -> None:
        if size > self._largest:
            raise HTTPException(413, f"a request may have at most {self._largest / MIB:g} MB")


def _token_in(authorization: bytes) -> bytes:
    """Clients turn http://name:token@host into the basic form, and a URL is all that verl lets users set."""
    scheme, _, value = authorization.partition(b" ")
    if scheme.lower() == b"basic":
        with suppress(ValueError):
            name, _, password = base64.b64decode(value).partition(b":")
            return password or name
    return value


def _names_loopback(host: bytes) -> bool:
    with suppress(ValueError):
        return is_loopback(urlsplit(f"//{host.decode()}").hostname or "")
    return False
