"""The `export` command."""

import sys
from argparse import Namespace
from contextlib import ExitStack

from prm_factory.cli.console import warn
from prm_factory.cli.flags import config_from
from prm_factory.exports.export import export
from prm_factory.exports.options import ExportOptions
from prm_factory.runs.store import open_store


def run(args: Namespace) -> None:
    out = args.out or args.folders[0] / "exports" / args.format
    with ExitStack() as stack:
        stores = [
            stack.enter_context(open_store(folder)) for folder in dict.fromkeys(f.resolve() for f in args.folders)
        ]
        counts = export(stores, out, config_from(args, ExportOptions()), config_from(args, stores[0].pairing))
    for name, count in counts.items():
        print(f"Wrote {count:,} rows to {out / name}", file=sys.stderr)
    if not any(counts.values()):
        warn("no row qualifies: step formats need --k above 0; pairs and prompts need a pass and a failure")
