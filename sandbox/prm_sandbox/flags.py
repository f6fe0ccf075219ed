"""The command-line flags that choose a sandbox, for every command that has one."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable

from prm_sandbox.jobs import MOST
from prm_sandbox.options import WALLS, SandboxOptions


def add_sandbox_flags(parser: ArgumentParser) -> None:
    group, options = parser.add_argument_group("sandbox"), SandboxOptions()
    group.add_argument(
        "--sandbox",
        type=_wall,
        default=options.wall,
        metavar=f"auto|{'|'.join(WALLS)}|URL",
        help="where code runs (default: the strongest wall that works here)",
    )
    group.add_argument(
        "--sandbox-workers", type=up_to(int, 4096), metavar="N", help="runs at once (default: processors)"
    )
    group.add_argument(
        "--sandbox-image",
        default=options.image,
        metavar="NAME",
        help="gvisor, docker: the image (default: %(default)s)",
    )
    group.add_argument(
        "--sandbox-package",
        action="append",
        default=[],
        metavar="NAME",
        help="local: an installed package that code may import, beside numpy; may be repeated",
    )
    group.add_argument(
        "--scratch-mb",
        type=up_to(int, MOST["memory_mb"]),
        default=options.scratch_mb,
        metavar="N",
        help="size of a run's scratch folder (default: %(default)s)",
    )


def sandbox_options(args: Namespace) -> SandboxOptions:
    packages = tuple(args.sandbox_package)
    return SandboxOptions(args.sandbox, args.sandbox_workers, args.scratch_mb, args.sandbox_image, packages)


def up_to(kind: Callable[[str], float], most: float) -> Callable[[str], float]:
    def number(text: str) -> float:
        if not 0 < (value := kind(text)) <= most:
            raise ArgumentTypeError(f"must be above 0 and at most {most:,}")
        return value

    return number


def _wall(text: str) -> str:
    if text not in ("auto", *WALLS) and not SandboxOptions(text).is_remote:
        raise ArgumentTypeError(f"must be auto, {', '.join(WALLS)}, or a URL such as http://127.0.0.1:8080")
    return text
