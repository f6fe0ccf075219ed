"""The `report` command."""

from argparse import Namespace

from prm_factory.cli.console import console, plain
from prm_factory.files import REPORT
from prm_factory.report.folders import write_report


def run(args: Namespace) -> None:
    write_report(args.folder)
    console.print(plain(f"Wrote {args.folder / REPORT}"), soft_wrap=True)
