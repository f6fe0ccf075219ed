"""Writes the report of whichever command made a folder."""

import json
from pathlib import Path

from prm_factory.errors import UsageError
from prm_factory.files import SUMMARY, maker_of
from prm_factory.report.curation import curation_page
from prm_factory.report.page import write_page
from prm_factory.report.runs import run_page


def write_report(folder: Path) -> list[str]:
    """Returns its warnings."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
        page = {"rollout": run_page, "curate": curation_page}[maker_of(folder) or ""](summary, folder)
    except (FileNotFoundError, NotADirectoryError, TypeError, KeyError, ValueError) as error:
        raise UsageError(
            f"{folder} does not hold the output of `rollout` or `curate` ({error}); `regrade` writes a run's again"
        ) from None
    write_page(page, folder)
    return list(page.warnings)
