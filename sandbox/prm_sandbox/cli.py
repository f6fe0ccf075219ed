"""`python -m prm_sandbox`: the sandbox alone."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from prm_sandbox.base import SandboxError
from prm_sandbox.choice import open_sandbox
from prm_sandbox.doctor import show_walls
from prm_sandbox.flags import add_sandbox_flags, sandbox_options
from prm_sandbox.service.settings import add_service_flags, service_settings


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser("python -m prm_sandbox", description="Runs untrusted Python programs.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    serve = commands.add_parser("serve", help="answer SandboxFusion's /run_code over HTTP", allow_abbrev=False)
    add_service_flags(serve)
    add_sandbox_flags(serve)
    add_sandbox_flags(commands.add_parser("doctor", help="show which walls work here", allow_abbrev=False))
    commands.add_parser("profile", help="print the seccomp profile of the docker wall")
    args = parser.parse_args(argv)
    try:
        if args.command == "doctor":
            show_walls(sandbox_options(args))
        elif args.command == "profile":
            from prm_sandbox.walls.syscalls import container_profile

            print(json.dumps(container_profile(), indent=2))
        else:
            _serve(args, serve)
    except (SandboxError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _serve(args: Namespace, parser: ArgumentParser) -> None:
    try:
        settings = service_settings(args)
    except ValueError as error:
        parser.error(str(error))
    from prm_sandbox.service.app import Service
    from prm_sandbox.service.server import serve

    with open_sandbox(sandbox_options(args)) as sandbox:
        serve(Service(sandbox, settings, args.scratch_mb))
