"""The data card that goes with an export."""

import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from prm_factory.exports.table import Selection
from prm_factory.preferences.kto import KtoBalance
from prm_factory.runs.settings import Settings

CARD = "README.md"
TITLE = "# prm_factory export"


def data_card(
    runs: Sequence[Settings],
    selection: Selection,
    counts: dict[str, int],
    balance: KtoBalance,
    annotators: set[str],
    digest: str,
) -> str:
    """Its header tells Hugging Face's loader which file is which split.

    That loader caches a folder by its name and this header alone, so without the digest of the files it would
    hand back the rows of an earlier export.
    """
    configs: dict[str, list[dict[str, str]]] = {}
    for file in counts:
        config, _, split = Path(file).stem.rpartition("_")
        configs.setdefault(config or "default", []).append({"split": split, "path": file})
    header = json.dumps(
        [{"config_name": name, "description": digest, "data_files": files} for name, files in configs.items()]
    )
    parts = [
        f"---\nconfigs: {header}\n---",
        f"{TITLE}: {selection.options.format}",
        f"No person labelled this data. Verdicts come from: {', '.join(sorted(annotators)) or 'nothing'}. "
        "Step labels are estimated by Monte Carlo rollouts. Splits go by problem. "
        "The licences of the tasks and of the models apply.",
        _table("file", "rows", counts),
    ]
    if selection.left_out:
        parts.append(_table("left out", "count", selection.left_out))
    if selection.pending:
        parts.append(f"{len(selection.pending):,} tasks were labelled under earlier settings of their run, or in part.")
    if balance.desirable + balance.undesirable:
        parts += ["The training split's balance, and the weights for TRL's `KTOConfig`:", _block(balance.as_record())]
    parts += ["## Export settings", _block(asdict(selection.options) | asdict(selection.pairing))]
    for number, settings in enumerate(runs, 1):
        # A card is published, and a path on its maker's machine tells its readers nothing.
        parts += [f"## Run {number}", _block({k: v for k, v in asdict(settings).items() if k != "databases"})]
    return "\n\n".join(parts) + "\n"


def _table(left: str, right: str, counts: dict[str, int]) -> str:
    return "\n".join([f"| {left} | {right} |", "| --- | --- |", *(f"| {name} | {n:,} |" for name, n in counts.items())])


def _block(values: object) -> str:
    return f"```json\n{json.dumps(values, indent=2)}\n```"
