"""The report of `curate`, from its output files."""

from collections import deque
from itertools import pairwise
from pathlib import Path

from prm_factory.files import Record
from prm_factory.report.page import Chart, Listing, Page
from prm_factory.report.sample import Sample

_FILES = {"pairs": "Kept", "review": "For review", "dropped": "Dropped"}
_SHOWN = 60
_MOST_SOURCES = 8


def curation_page(summary: Record, folder: Path) -> Page:
    audit, kept = summary["audit"], summary["audit"]["kept"]
    figures = {"read": audit["input"]["pairs"], **{title.lower(): summary[name] for name, title in _FILES.items()}}
    shown = {name: f"{count:,}" for name, count in figures.items()}
    if (kappa := audit["agreement"]["kappa"]) is not None:
        shown["agreement (kappa)"] = f"{kappa:.2f}"
    if audit["perplexity"] and (share := audit["perplexity"]["over_100"]["share"]) is not None:
        shown["perplexity over 100"] = f"{share:.0%}"
    biases = {"longer": kept["chosen_is_longer"], **kept["chosen_has_format"]}
    charts = [
        Chart("Filters", {found["filter"]: found["count"] for found in summary["filters"] if found["count"]}),
        Chart("Mean length, in bytes", kept["mean_length"]),
        Chart("In favour of chosen", {n: s["share"] for n, s in biases.items() if s["of"]}, "{:.0%}", 1),
        Chart("Domains", {name[:40]: count for name, count in kept["domains"].items() if name}),
    ]
    for source, found in list(kept["margins"].items())[:_MOST_SOURCES]:
        bins = (f"{low:.4g} to {high:.4g}" for low, high in pairwise(found["histogram"]["edges"]))
        counts = zip(bins, found["histogram"]["counts"], strict=True)
        charts.append(Chart(f"Margins: {source[:40]}", {name: count for name, count in counts if count}))
    listings = []
    for name, title in _FILES.items():
        deque((sample := Sample(_SHOWN)).lines_of(folder / f"{name}.jsonl"), 0)
        listings.append(Listing(title, "pair", sample.rows, sample.seen))
    return Page(f"Curation {folder.absolute().name}", shown, summary["flags"], charts, listings)
