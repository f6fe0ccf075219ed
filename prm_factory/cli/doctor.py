"""The `doctor` command."""

import os
import platform
from argparse import Namespace
from importlib.metadata import PackageNotFoundError, version

from prm_sandbox.doctor import show_walls
from prm_sandbox.flags import sandbox_options

_EXTRAS = {"torch": "torch", "vllm": "vllm", "transformers": "server", "datasets": "hub", "trl": "train"}


def run(args: Namespace) -> None:
    print(f"Python {platform.python_version()} on {platform.platform()}, {os.cpu_count()} processors\n")
    for package, extra in _EXTRAS.items():
        try:
            print(f"{package:13}{version(package)}")
        except PackageNotFoundError:
            print(f"{package:13}not installed; it comes with the `{extra}` extra")
    print()
    show_walls(sandbox_options(args))
