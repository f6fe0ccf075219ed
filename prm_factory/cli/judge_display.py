"""What a person sees of a panel's work."""

from pathlib import Path
from typing import Any

from rich.table import Table

from prm_factory.cli.console import console, listed, percent, plain, warn

_ROWS = {
    "position_consistency": "same in both orders",
    "prefers_first": "picks the first shown",
    "prefers_longer": "picks the longer",
    "accuracy": "right on verified pairs",
    "agreement_with_labels": "agrees with given labels",
}
_MANY = 0.2


def show_judged(summary: dict[str, Any], folder: Path) -> None:
    show_panel(summary)
    console.print(f"{summary['pairs']:,} pairs from {summary['rows']:,} rows")
    if overruled := summary["overruled_by_verifier"]:
        console.print(f"Left out {overruled:,} pairs on which the panel contradicts a verifier")
    console.print(
        plain(f"Wrote pairs.jsonl, ranked.jsonl, verdicts.jsonl and summary.json in {folder}"), soft_wrap=True
    )


def show_panel(summary: dict[str, Any]) -> None:
    judges = summary["judges"]
    table = Table.grid(padding=(0, 2))
    table.add_row("Judge", *(plain(judge["name"]) for judge in judges), style="bold")
    table.add_row("replies", *(listed({k: v for k, v in judge["replies"].items() if v}) or "0" for judge in judges))
    for name, title in _ROWS.items():
        if any(judge[name]["of"] for judge in judges):
            table.add_row(title, *(percent(judge[name]) for judge in judges))
    console.print(table)
    for found in summary["judge_agreement"]:
        console.print(plain(f"Kappa of {' and '.join(found['raters'])}: {found['kappa']} on {found['pairs']:,} pairs"))
    for judge in judges:
        if judge["replies"]["cut_off"] > _MANY * sum(judge["replies"].values()):
            warn(f"many of {judge['name']}'s replies were cut off; give it more with max_tokens=")
