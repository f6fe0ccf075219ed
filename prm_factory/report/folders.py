"""Writes the report of whichever command made a folder."""

import json
from pathlib import Path

from prm_factory.errors import UsageError
from prm_factory.files import SUMMARY
from prm_factory.report.curation import curation_page
from prm_factory.report.page import write_page
from prm_factory.report.runs import run_page


def write_report(folder: Path) -> None:
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        page = {"rollout": run_page, "curate": curation_page}[summary.get("command", "rollout")](summary, folder)
    except (FileNotFoundError, NotADirectoryError, AttributeError, KeyError, ValueError) as error:
        raise UsageError(
            f"{folder} does not hold the output of `rollout` or `curate` ({error}); `regrade` writes a run's again"
        ) from None
    write_page(page, folder)
