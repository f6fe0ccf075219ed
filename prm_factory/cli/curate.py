"""The `curate` command."""

from argparse import Namespace
from itertools import chain, islice

from rich.table import Table

from prm_factory.cli.console import console, percent, plain, warn
from prm_factory.cli.flags import config_from, default_folder, reading
from prm_factory.curation.job import FILES, curate
from prm_factory.curation.options import CurateOptions
from prm_factory.files import PAIRS, REPORT, claim, file_in
from prm_factory.report.folders import write_report
from prm_tasks.preferences import read_preferences


def run(args: Namespace) -> None:
    options, source = config_from(args, CurateOptions()), file_in(args.source, PAIRS)
    folder = args.out or default_folder("curated", args.source)
    claim(folder, "curate", (*FILES, REPORT), source, *(options.against or ()))
    rows = islice(read_preferences(source, **reading(args)), args.limit)
    first = next(rows)  # a source that cannot be read leaves no folder behind
    summary = curate(chain([first], rows), options, folder)
    write_report(folder)

    audit = summary["audit"]
    table = Table.grid(padding=(0, 2))
    table.add_column(justify="right")
    table.add_row(f"{audit['input']['pairs']:,}", "read", f"from {summary['rows']:,} rows")
    for found in (found for found in summary["filters"] if found["count"]):
        table.add_row(f"{found['count']:,}", found["sent_to"], found["why"])
    table.add_row(f"{summary['pairs']:,}", "kept", f"chosen is longer in {percent(audit['kept']['chosen_is_longer'])}")
    console.print(table)
    for flag in summary["flags"]:
        warn(flag)
    console.print(plain(f"Wrote {', '.join(FILES)}, summary.json and report.html in {folder}"), soft_wrap=True)
