"""Output files that are whole or absent."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any, TextIO

from prm_factory.errors import UsageError
from prm_tasks.fields import plain_value

PAIRS, PRM, SUMMARY = "pairs.jsonl", "prm.jsonl", "summary.json"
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


def claim(folder: Path, command: str, names: tuple[str, ...], source: str) -> None:
    """Refuse a folder in which these files would replace the input, or anything but the command's own output."""
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is a file, not a folder")
    present = [folder / name for name in (*names, SUMMARY) if (folder / name).exists()]
    if any(Path(source).exists() and path.samefile(source) for path in present):
        raise UsageError(f"{source} is the input, and would be replaced; use another --out")
    with suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads((folder / SUMMARY).read_bytes())["command"] == command:
            return
    if present:
        raise UsageError(f"{present[0]} is not from `{command}`, and would be replaced; use another --out")
