"""The command line. A command's module is imported only when it runs, which keeps start-up short."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from prm_factory.errors import FactoryError, UsageError
from prm_sandbox import SandboxError
from prm_tasks import TaskError


def main(argv: Sequence[str] | None = None) -> int:
    gc.set_threshold(100_000)  # imports and checks make many small objects and few cycles
    from prm_factory.cli.arguments import parse_arguments

    args = parse_arguments(sys.argv[1:] if argv is None else argv)
    try:
        import_module(f"prm_factory.cli.{args.command}").run(args)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (FactoryError, TaskError, SandboxError, OSError) as error:
        print(f"error: {error}", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 2 if isinstance(error, UsageError | TaskError) else 1
    except KeyboardInterrupt as error:
        print("interrupted", *getattr(error, "__notes__", ()), sep="\n", file=sys.stderr)
        return 130
    return 0
