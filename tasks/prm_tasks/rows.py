"""Stream raw rows from each kind of source, with the place that each came from."""

import gzip
import json
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from prm_tasks.errors import TaskError
from prm_tasks.fields import ANSWER_FIELDS, ID_FIELDS, PROBLEM_FIELDS, Fields, missing
from prm_tasks.tables import LONGEST_ROW, table_rows

Rows = Iterator[tuple[str, Any]]

_CHUNK = 1 << 16
_TABLES = (".csv", ".tsv")
_OPENS_A_DOCUMENT = re.compile(r"\s*(?:\[\s*(?:\{|$)|\{\s*$)")  # an array of rows, or an indented row
_DEPTH_CHANGES = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
# Names for one thing, of which the first is read. A mapped column must not lose to another.
_RANKED = (ID_FIELDS, PROBLEM_FIELDS, (*ANSWER_FIELDS, "solution", "reference"), ("steps", "responses", "response"))
_DEEPEST = 100
_TOO_DEEP = f"the row is nested more than {_DEEPEST} deep"
_TOO_LONG = f"the row has more than {LONGEST_ROW:,} characters"


def read_as[Read](
    source: str | Path,
    parse: Callable[[Any, int], Read],
    what: str,
    subset: str | None = None,
    split: str | None = None,
    fields: Mapping[str, str] | None = None,
) -> Iterator[tuple[str, Read]]:
    """What `parse` makes of each row and its position, with the row's place. A fault names the source and the place.

    `fields` gives the column that each of some fields is in.
    """
    position = -1
    try:
        for position, (place, row) in enumerate(read_rows(source, subset, split, fields)):
            try:
                _check_depth(row)
                parsed = parse(_renamed(row, fields, must=not position) if fields else row, position)
            except TaskError as error:
                raise TaskError(f"{place}: {error}") from None
            yield place, parsed
    except TaskError as error:
        raise TaskError(f"{source}: {error}") from None
    if position < 0:
        raise TaskError(f"{source}: holds no {what}")


def _check_depth(row: Any) -> None:
    level = [row]
    for _ in range(_DEEPEST + 1):
        if not (level := [part for part in level if isinstance(part, dict | list)]):
            return
        level = [inner for part in level for inner in (part.values() if isinstance(part, dict) else part)]
    raise TaskError(_TOO_DEEP)


def _renamed(row: Any, fields: Mapping[str, str], must: bool) -> dict[str, Any]:
    found, renamed = Fields(row), {}
    for name, column in fields.items():
        if column.strip().lower() in found.names:
            renamed[name.strip().lower()] = found.get(column.strip().lower())
        elif must:
            raise TaskError(f"--field {name}={column}: {missing((column,), row)}")
    taken = {*renamed, *(column.strip().lower() for column in fields.values())}
    rivals = {rival for names in _RANKED for name in renamed if name in names for rival in names[: names.index(name)]}
    rest = ((name, name.strip().lower(), value) for name, value in row.items())
    return {
        f"original_{key}" if key in rivals else name: value for name, key, value in rest if key not in taken
    } | renamed


def read_rows(
    source: str | Path, subset: str | None = None, split: str | None = None, fields: Mapping[str, str] | None = None
) -> Rows:
    path = Path(source)
    name = path.name.lower()
    suffix = Path(name.removesuffix(".gz")).suffix
    is_file = path.exists() and not path.is_dir()
    try:
        if suffix in (".xlsx", ".xls", ".ods"):
            raise TaskError("workbooks are not read; save the sheet as CSV, in UTF-8")
        if suffix == ".parquet" and not path.is_dir():
            yield from _parquet(path)
        elif is_file or suffix in (".jsonl", ".ndjson", ".json", *_TABLES):
            opener: Any = gzip.open if name.endswith(".gz") else open
            with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
                yield from (
                    table_rows(_lines(file), fields or {})
                    if suffix in _TABLES
                    else _json(file)
                    if suffix == ".json"
                    else _json_lines(file)
                )
        else:
            yield from _data_set(str(source), subset, split)
    except UnicodeDecodeError as error:
        raise TaskError(f"is not UTF-8 text (byte {error.object[error.start]:#x}); save it as UTF-8") from None
    except (OSError, EOFError, zlib.error) as error:
        raise TaskError(getattr(error, "strerror", None) or str(error)) from None


def _lines(file: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(partial(file.readline, LONGEST_ROW + 1), ""), 1):
        if len(line) > LONGEST_ROW:
            raise TaskError(f"line {number}: {_TOO_LONG}")
        yield line


def _json_lines(file: TextIO) -> Rows:
    for number, line in enumerate(_lines(file), 1):
        if line.isspace():
            continue
        if number == 1 and _OPENS_A_DOCUMENT.match(line):
            yield from _json(file, line)
            return
        try:
            row = json.loads(line)
        except json.JSONDecodeError as error:
            raise TaskError(f"line {number}: not valid JSON: {error.msg} (column {error.pos + 1})") from None
        except RecursionError:
            raise TaskError(f"line {number}: {_TOO_DEEP}") from None
        except ValueError as error:
            raise TaskError(f"line {number}: not readable as JSON: {error}") from None
        yield f"line {number}", row


def _json(file: TextIO, start: str = "") -> Rows:
    """An array of rows, or rows one after another, without holding the whole file. `start` has been read already."""
    import ijson
    from ijson.common import ObjectBuilder

    events, row = ijson.sendable_list(), ObjectBuilder()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    line, size, depth, outermost = 1, 0, 0, None
    try:
        for chunk in chain([start] if start else [], iter(partial(file.readline, _CHUNK), "")):
            parser.send(chunk.encode())
            size += len(chunk)
            for event, value in events:
                outermost = int(event == "start_array") if outermost is None else outermost
                before, depth = depth, depth + _DEPTH_CHANGES.get(event, 0)
                if depth > _DEEPEST + 1:
                    raise TaskError(f"line {line}: {_TOO_DEEP}")
                if min(before, depth) >= outermost:
                    row.event(event, value)
                    if depth == outermost:
                        yield f"the row that ends on line {line}", row.value
                        row, size = ObjectBuilder(), 0
            events.clear()
            if size > LONGEST_ROW:
                raise TaskError(f"line {line}: {_TOO_LONG}")
            line += chunk.endswith("\n")
        if outermost is not None:
            parser.close()
    except ijson.JSONError as error:
        raise TaskError(f"line {line}: not valid JSON: {str(error).splitlines()[0]}") from None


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
