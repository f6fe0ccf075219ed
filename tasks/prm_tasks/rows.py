"""Stream raw rows from each kind of source, with the place that each came from."""

import csv
import gzip
import json
import zlib
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, TextIO, TypeVar

from prm_tasks.errors import TaskError

Rows = Iterator[tuple[str, Any]]
_Read = TypeVar("_Read")

_CHUNK = 1 << 16
_LONGEST_CELL = 1 << 26


def read_as(
    source: str | Path,
    parse: Callable[[Any, int], _Read],
    what: str,
    subset: str | None = None,
    split: str | None = None,
) -> Iterator[tuple[str, _Read]]:
    """What `parse` makes of each row and its position, with the row's place. A fault names the source and the place."""
    position = -1
    try:
        for position, (place, row) in enumerate(read_rows(source, subset, split)):
            try:
                parsed = parse(row, position)
            except TaskError as error:
                raise TaskError(f"{place}: {error}") from None
            yield place, parsed
    except TaskError as error:
        raise TaskError(f"{source}: {error}") from None
    if position < 0:
        raise TaskError(f"{source}: holds no {what}")


def read_rows(source: str | Path, subset: str | None = None, split: str | None = None) -> Rows:
    path = Path(source)
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    is_file = path.exists() and not path.is_dir()
    try:
        if suffix == ".parquet" and not path.is_dir():
            yield from _parquet(path)
        elif is_file or suffix in _TEXT_READERS:
            opener: Any = gzip.open if name.endswith(".gz") else open
            with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
                yield from _TEXT_READERS.get(suffix, _json_lines)(file)
        else:
            yield from _data_set(str(source), subset, split)
    except UnicodeDecodeError as error:
        raise TaskError(f"is not UTF-8 text (byte {error.object[error.start]:#x}); save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise TaskError(getattr(error, "strerror", None) or str(error)) from None


def _json_lines(file: TextIO) -> Rows:
    for number, line in enumerate(file, 1):
        if line.isspace():
            continue
        try:
            row = json.loads(line)
        except json.JSONDecodeError as error:
            raise TaskError(f"line {number}: not valid JSON: {error.msg} (column {error.pos + 1})") from None
        except (ValueError, RecursionError) as error:
            raise TaskError(f"line {number}: not readable as JSON: {error}") from None
        yield f"line {number}", row


def _json(file: TextIO) -> Rows:
    """An array of rows, or rows one after another, without holding the whole file."""
    import ijson

    rows = ijson.sendable_list()
    parser, line = None, 1
    try:
        while chunk := file.readline(_CHUNK):
            if parser is None and not chunk.isspace():
                parser = ijson.items_coro(rows, "item" if chunk.lstrip()[0] == "[" else "", multiple_values=True)
            if parser is not None:
                parser.send(chunk.encode())
            yield from ((f"the row that ends on line {line}", row) for row in rows)
            rows.clear()
            line += chunk.endswith("\n")
        if parser is not None:
            parser.close()
    except ijson.JSONError as error:
        raise TaskError(f"line {line}: not valid JSON: {str(error).splitlines()[0]}") from None


def _table(file: TextIO) -> Rows:
    csv.field_size_limit(_LONGEST_CELL)
    first = file.readline()
    reader = csv.reader(chain([first], file), delimiter=max(",;\t", key=first.count), strict=True)
    header: list[str] = []
    line = 1
    try:
        for cells in reader:
            place, line = f"line {line}", reader.line_num + 1
            if not any(cell.strip() for cell in cells):
                continue
            if not header:
                header = [cell.strip() for cell in cells]
                if repeated := [name for name in header if name and header.count(name) > 1]:
                    raise TaskError(f"{place}: two columns are named {repeated[0]!r}")
            elif any(cells[len(header) :]):
                raise TaskError(
                    f"{place}: {len(cells)} cells under {len(header)} column names; "
                    "the names must come first, and a cell that holds the delimiter needs quotes"
                )
            else:
                yield place, {name: cell for name, cell in zip(header, cells, strict=False) if name}
    except csv.Error as error:
        raise TaskError(f"line {line}: not valid CSV: {error}") from None


def _parquet(path: Path) -> Rows:
    import pyarrow
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path, buffer_size=_CHUNK, pre_buffer=False) as file:
            yield from _numbered(chain.from_iterable(batch.to_pylist() for batch in file.iter_batches(256)))
    except pyarrow.ArrowException as error:
        raise TaskError(f"not valid Parquet: {error}") from None


def _data_set(name: str, subset: str | None, split: str | None) -> Rows:
    try:
        import datasets
    except ImportError:
        raise TaskError("no such file; reading a Hugging Face data set needs the `hub` extra") from None
    try:
        splits = datasets.load_dataset(name, subset, streaming=True)
    except Exception as error:  # the library has no common base for its hub, network and format errors
        raise TaskError(f"no such file, and not loadable as a Hugging Face data set: {error}") from None
    if split is None and len(splits) == 1:
        [split] = splits
    if split not in splits:
        raise TaskError(f"choose a split with --split: {', '.join(splits)}")
    yield from _numbered(iter(splits[split]))


def _numbered(rows: Iterator[Any]) -> Rows:
    return ((f"row {number}", row) for number, row in enumerate(rows, 1))


_TEXT_READERS: dict[str, Callable[[TextIO], Rows]] = {
    ".jsonl": _json_lines,
    ".ndjson": _json_lines,
    ".json": _json,
    ".csv": _table,
    ".tsv": _table,
}
