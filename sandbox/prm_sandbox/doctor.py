"""Shows which walls work on this machine, by running a program behind each."""

from prm_sandbox.base import Sandbox, SandboxUnavailable
from prm_sandbox.choice import open_sandbox, try_walls
from prm_sandbox.options import SandboxOptions


def show_walls(options: SandboxOptions) -> None:
    if options.is_remote:
        with open_sandbox(options) as sandbox:
            print(f"works  {sandbox.description}")
        return
    working = []
    for wall, found in try_walls(options):
        if isinstance(found, Sandbox):
            with found:
                working.append(wall)
                print(f"{wall:7} works: {found.description}")
        else:
            print(f"{wall:7} does not work: {found}")
    if not working:
        raise SandboxUnavailable("no sandbox works here, so code cannot be verified")
    print(f"--sandbox {options.wall} uses {working[0]}")
