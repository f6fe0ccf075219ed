"""Merges runs by task, splits them by problem, and writes one format's files with their data card."""

import json
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from hashlib import blake2b, file_digest
from pathlib import Path

from prm_factory.errors import UsageError
from prm_factory.exports import prompts, responses, steps
from prm_factory.exports.card import CARD, TITLE, data_card
from prm_factory.exports.options import ExportOptions
from prm_factory.exports.table import Selection, Table
from prm_factory.files import Record, refuse_to_replace
from prm_factory.preferences.kto import KtoBalance
from prm_factory.preferences.options import Pairing
from prm_factory.runs.preference_records import annotator_of
from prm_factory.runs.results import TaskResult, merged
from prm_factory.runs.store import Store

_Rows = Callable[[Sequence[TaskResult], Selection], Iterator[Record]]

# Each format's tables, by what their file names begin with.
TABLES: dict[str, dict[str, _Rows]] = {
    "stepwise": {"": steps.stepwise},
    "math-shepherd": {"": steps.math_shepherd},
    "prm800k": {"": steps.prm800k},
    "processbench": {"": steps.processbench},
    "dpo": {"": responses.dpo},
    "kto": {"": responses.kto},
    "sft": {"": responses.sft},
    "ranked": {"": responses.ranked},
    "debug": {"": responses.debug},
    "verl": {"": prompts.verl},
    "grpo": {"": prompts.grpo},
    "groups": {"": prompts.groups},
    "llamafactory": {
        "dpo_": responses.llamafactory_pairs,
        "kto_": responses.llamafactory_kto,
        "sft_": responses.llamafactory_sft,
    },
}
_SPLITS = ("train", "test")
_INFO = "dataset_info.json"
_OWN_FILES = {
    f"{start}{split}.{suffix}"
    for tables in TABLES.values()
    for start in tables
    for split in _SPLITS
    for suffix in ("jsonl", "parquet")
} | {CARD, _INFO}


def export(stores: Sequence[Store], out: Path, options: ExportOptions, pairing: Pairing) -> dict[str, int]:
    """Each file's number of rows. An earlier export stays until this one is whole."""
    if options.pass_rate and options.pass_rate[0] > options.pass_rate[1]:
        raise UsageError("--pass-rate takes the lower end first")
    if options.pass_rate and options.format not in ("verl", "grpo", "groups"):
        raise UsageError("--pass-rate is for the verl, grpo and groups formats")
    if options.consensus and TABLES[options.format].get("") not in steps.FORMATS:
        raise UsageError(f"--consensus is about step labels, and the {options.format} format has none")
    if options.consensus and not all("steps" in store.panel.jobs for store in stores):
        raise UsageError("--consensus needs a second opinion: run the `rollout` command again with --judge")
    _claim(out)
    selection, balance, annotators = Selection(options, pairing), KtoBalance(), set()
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=out) as name:
        folder, suffix = Path(name), "parquet" if options.parquet or options.format == "verl" else "jsonl"
        with ExitStack() as stack:
            tables = {
                (start, split): stack.enter_context(closing(Table(folder / f"{start}{split}.{suffix}")))
                for start in TABLES[options.format]
                for split in _SPLITS
            }
            for results in merged(stores):
                annotators.add(annotator_of(results))
                selection.pending.update(result.task.id for result in results if result.solutions and not result.done)
                split = selection.split = _SPLITS[_position_of(results[0].task.problem) < options.test_share]
                for start, rows in TABLES[options.format].items():
                    for row in rows(results, selection):
                        tables[start, split].add(row)
                        if split == "train" and isinstance(row.get("label"), bool):
                            balance.add(row["label"])
        counts = {table.path.name: table.count for table in tables.values() if table.count}
        card = data_card([store.settings for store in stores], selection, counts, balance, annotators, _digest(folder))
        (folder / CARD).write_text(card, "utf-8")
        if options.format == "llamafactory":
            (folder / _INFO).write_text(json.dumps({Path(name).stem: _described(name) for name in counts}, indent=2))
        for file in sorted(_OWN_FILES):
            if (folder / file).exists():
                (folder / file).replace(out / file)
            else:
                (out / file).unlink(missing_ok=True)  # an old test split would overlap the new training split
    return counts


def _digest(folder: Path) -> str:
    whole = blake2b(digest_size=16)
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            file_digest(file, lambda: whole)
    return f"blake2b {whole.hexdigest()}"


def _claim(out: Path) -> None:
    card = (out / CARD).read_text("utf-8", "replace") if (out / CARD).is_file() else ""
    earlier = {CARD, *(name for name in _OWN_FILES if f"| {name} |" in card)} if TITLE in card else set()
    if f"{TITLE}: llamafactory" in card:
        earlier.add(_INFO)
    refuse_to_replace(out, "export", sorted(_OWN_FILES - earlier))
    out.mkdir(parents=True, exist_ok=True)


def _position_of(problem: str) -> float:
    """A fixed place in [0, 1), so that a problem is in the same split in every export."""
    plain = " ".join(problem.casefold().split()).encode()
    return int.from_bytes(blake2b(plain, digest_size=6).digest()) / (1 << 48)


def _described(file: str) -> Record:
    """For LLaMA-Factory."""
    columns = {"dpo": {"chosen": "chosen", "rejected": "rejected"}, "kto": {"kto_tag": "label"}}.get(file[:3], {})
    tags = {f"{name}_tag": name for name in ("role", "content", "user", "assistant", "system")}
    described = {
        "file_name": file,
        "formatting": "sharegpt",
        "columns": {"messages": "messages", **columns},
        "tags": tags,
    }
    return described | ({"ranking": True} if "chosen" in columns else {})
