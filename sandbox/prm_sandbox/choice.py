"""Opens the sandbox that the options ask for. Each wall's libraries are imported only when it is tried."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace

from prm_sandbox.base import Sandbox, SandboxError, SandboxUnavailable
from prm_sandbox.options import WALLS, SandboxOptions


def open_sandbox(options: SandboxOptions | str = "auto") -> Sandbox:
    """`auto` takes the strongest wall that works here. No choice runs code unconfined."""
    if isinstance(options, str):
        options = SandboxOptions(options)
    if options.is_remote:
        from prm_sandbox.remote import Remote

        return Remote(options.wall, options.workers)
    if options.wall not in ("auto", *WALLS):
        raise ValueError(f"the sandbox must be auto, {', '.join(WALLS)} or a URL, not {options.wall!r}")
    reasons = []
    for wall, found in try_walls(options):
        if isinstance(found, Sandbox):
            return found
        reasons.append(f"\n  {wall}: {found}")
    raise SandboxUnavailable(
        f"no sandbox works here, and code is never run without one:{''.join(reasons)}\n"
        "  Or run the sandbox service on another machine, and pass its URL."
    )


def try_walls(options: SandboxOptions) -> Iterator[tuple[str, Sandbox | SandboxError]]:
    """Each wall that the options admit, open or with the reason why not."""
    for wall in WALLS if options.wall == "auto" else (options.wall,):
        try:
            yield wall, _open(replace(options, wall=wall))
        except SandboxError as error:
            yield wall, error


def _open(options: SandboxOptions) -> Sandbox:
    if sys.platform != "linux":
        raise SandboxUnavailable("needs Linux")
    from prm_sandbox.pool import Pool

    workers = options.workers or len(os.sched_getaffinity(0))
    if options.wall == "local":
        from prm_sandbox.walls.local import LocalWall

        return Pool(LocalWall(options), workers)
    from prm_sandbox.walls.containers import ContainerWall

    return Pool(ContainerWall(options), workers)
