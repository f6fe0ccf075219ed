"""Output files that are whole or absent."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TextIO

from prm_factory.errors import UsageError
from prm_tasks.fields import plain_value

Record = dict[str, Any]

PAIRS, PRM, KTO, SUMMARY = "pairs.jsonl", "prm.jsonl", "kto.jsonl", "summary.json"
REPORT, SETTINGS, STORE = "report.html", "settings.toml", "store.sqlite"
RUN_FILES = (PRM, PAIRS, KTO, REPORT, SETTINGS)
# A lone surrogate in a carried-along field comes out as its JSON escape.
LINES: dict[str, Any] = {"encoding": "utf-8", "errors": "backslashreplace"}

_ENCODER = json.JSONEncoder(ensure_ascii=False, default=plain_value)


def write_line(file: IO[str], record: Mapping[str, Any]) -> None:
    file.write(_ENCODER.encode(record) + "\n")


def write_summary(folder: Path, summary: Mapping[str, Any]) -> None:
    with replacing(folder / SUMMARY) as file:
        file.write(json.dumps(summary, indent=2, ensure_ascii=False) + "\n")


@contextmanager
def replacing(path: Path) -> Iterator[TextIO]:
    """The old file stays until the new one is whole and on disk."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("w", **LINES) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def file_in(source: str, name: str) -> str:
    """A folder that a command wrote stands for its file of this name."""
    return str(path) if (path := Path(source, name)).is_file() else source


def claim(folder: Path, command: str, names: tuple[str, ...], *sources: str) -> None:
    """Refuse a folder in which these files would replace the input, or anything but the command's own output."""
    paths = [folder / name for name in (*names, SUMMARY)]
    for source in sources:
        if Path(source).exists() and any(path.exists() and path.samefile(source) for path in paths):
            raise UsageError(f"{source} is the input, and would be replaced; use another --out")
    if command != "rollout" and (folder / STORE).exists() and (folder / SETTINGS).exists():
        raise UsageError(f"{folder} holds a run, whose files would be replaced; use another --out")
    if maker_of(folder) != command:
        refuse_to_replace(folder, command, (*names, SUMMARY))


def maker_of(folder: Path) -> str | None:
    """The command that wrote a folder. A run that has no summary yet is known by its store."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return str(json.loads((folder / SUMMARY).read_bytes())["command"])
    return "rollout" if (folder / STORE).is_file() else None


def refuse_to_replace(folder: Path, command: str, names: Iterable[str]) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder")
    if present := [folder / name for name in names if (folder / name).exists()]:
        raise UsageError(f"{present[0]} is not from `{command}`, and would be replaced; use another --out")
