"""A service's address, token and limits, and their flags."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import dataclass, field, fields

from prm_sandbox.flags import up_to
from prm_sandbox.jobs import MOST
from prm_sandbox.options import TOKEN_VARIABLE


@dataclass(frozen=True, slots=True)
class ServiceSettings:
    host: str = "127.0.0.1"
    port: int = 8080
    token: str = field(default="", repr=False)
    queue: int = 4096
    queue_seconds: float = 18  # verl gives up after 30 s, of which a run may take 10
    max_request_mb: float = 64
    max_seconds: float = 60
    max_memory_mb: float = 4096

    def __post_init__(self) -> None:
        if not 0 <= self.port < 1 << 16:
            raise ValueError("the port must be from 0 to 65535")
        if not self.token and not is_loopback(self.host):
            raise ValueError(f"anyone who reaches {self.host} could run code here: set {TOKEN_VARIABLE} to a secret")


def is_loopback(host: str) -> bool:
    from ipaddress import ip_address

    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def add_service_flags(parser: ArgumentParser) -> None:
    group, defaults = parser.add_argument_group("service"), ServiceSettings()
    group.add_argument(
        "--host", default=defaults.host, help=f"any but loopback needs {TOKEN_VARIABLE} (default: %(default)s)"
    )
    group.add_argument("--port", type=int, default=defaults.port, help="0 takes a free one (default: %(default)s)")
    for name, kind, most, text in (
        ("queue", int, 1_000_000, "requests that may wait"),
        ("queue_seconds", float, 3600, "how long a request may wait before it gets a 504"),
        ("max_request_mb", float, 1024, "the largest request"),
        ("max_seconds", float, MOST["cpu_seconds"], "the highest time limit that a request may ask for"),
        ("max_memory_mb", float, MOST["memory_mb"], "the highest memory limit that a request may ask for"),
    ):
        how = {"type": up_to(kind, most), "default": getattr(defaults, name), "metavar": "N"}
        group.add_argument(f"--{name.replace('_', '-')}", help=f"{text} (default: %(default)s)", **how)


def service_settings(args: Namespace) -> ServiceSettings:
    """The token comes from the environment, since anyone can read a command line."""
    given = {field.name: getattr(args, field.name) for field in fields(ServiceSettings) if field.name != "token"}
    return ServiceSettings(token=os.environ.get(TOKEN_VARIABLE, "").strip(), **given)
