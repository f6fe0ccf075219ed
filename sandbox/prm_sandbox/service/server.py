"""Runs a service until it is told to stop."""

import signal
import socket
import sys
from contextlib import suppress

import uvicorn

from prm_sandbox.service.app import Service

_GRACE_SECONDS = 25  # within the 30 that orchestrators commonly allow
_BACKLOG = 4096


def serve(service: Service) -> None:
    settings = service.settings
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    with socket.create_server((settings.host, settings.port), family=family, backlog=_BACKLOG) as listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        host = f"[{settings.host}]" if family == socket.AF_INET6 else settings.host
        print(
            f"Serving on http://{host}:{listener.getsockname()[1]} with {service.sandbox.description}", file=sys.stderr
        )
        # uvicorn raises the signal again once it has stopped, and the sandbox must still be closed after that.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            _Server(service).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, service: Service) -> None:
        self._service = service
        super().__init__(
            uvicorn.Config(
                service.app,
                log_level="warning",
                access_log=False,
                server_header=False,
                proxy_headers=False,
                ws="none",
                backlog=_BACKLOG,
                timeout_graceful_shutdown=_GRACE_SECONDS,
            )
        )

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self._service.admission.close()
        await super().shutdown(sockets)
