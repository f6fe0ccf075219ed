"""Rows of a CSV or TSV file, as spreadsheets save them."""

import csv
import re
from collections.abc import Iterator, Mapping
from itertools import chain, islice
from typing import Any

from prm_tasks.errors import TaskError
from prm_tasks.fields import ANSWER_FIELDS, structured

LONGEST_ROW = 1 << 27  # characters, in any format

_DELIMITERS = ",;\t"
_HEADER_WITHIN = 20  # lines
_USUAL_COLUMNS = """problem question prompt question_content instruction query messages conversations answer solution
    test_list test_cases tests response responses steps completions chosen response_a response_1""".split()
_VAGUE_COLUMNS = {"text", "description"}  # a title may have these too
_STRUCTURE_STARTS = {
    "prompt": re.compile(r"""\s*\[\s*\{\s*(["'])(?:role|content)\1"""),
    "reward_model": re.compile(r"\s*\{"),
    **dict.fromkeys(ANSWER_FIELDS, re.compile(r"""\s*\[\s*["']""")),
}
# As a spreadsheet writes numbers where the comma is the decimal mark. It ends a decimal in 0 only when told to.
_DECIMAL_COMMA = re.compile(
    r"""[-−+$€£\s]*+
    (?: \d++,(?:\d\d?|\d{4,}) | 0,\d{3} | [1-9]\d{0,2}(?:[.\s]\d{3})++,\d+ | [1-9]\d{0,2}\.\d\d0 )
    (?:[eE][-+]\d+)? (?:\s*[%€£°]\w?|\s+[^\W\d][^\s,]*)? \s*""",
    re.X,
)


def table_rows(lines: Iterator[str], fields: Mapping[str, str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """`fields` gives the column that each of some fields is in."""
    mapped = {column.strip().lower(): name.strip().lower() for name, column in fields.items()}
    csv.field_size_limit(LONGEST_ROW)
    head = list(islice(lines, _HEADER_WITHIN))
    header: list[str] = []
    line = 1
    try:
        skipped, delimiter = _find_header(head, {*_USUAL_COLUMNS, *mapped})
        reader, line = csv.reader(chain(head[skipped:], lines), delimiter=delimiter, strict=True), skipped + 1
        for cells in reader:
            place, line = f"line {line}", skipped + reader.line_num + 1
            if not any(cell.strip() for cell in cells):
                continue
            if not header:
                header = [cell.strip() for cell in cells]
                keys = [name.lower() for name in header]
                if repeated := [name for name in header if name and keys.count(name.lower()) > 1]:
                    raise TaskError(f"{place}: two columns are named {repeated[0]!r}")
                read_as = [mapped.get(key, key) for key in keys]
            elif any(cells[len(header) :]):
                raise TaskError(
                    f"{place}: {len(cells)} cells under {len(header)} column names; "
                    "the names must come first, and a cell that holds the delimiter needs quotes"
                )
            else:
                columns = zip(header, read_as, cells, strict=False)
                yield place, {name: _value(field, cell, delimiter, place) for name, field, cell in columns if name}
    except csv.Error as error:
        raise TaskError(f"line {line}: not valid CSV: {error}") from None


def _value(field: str, cell: str, delimiter: str, place: str) -> Any:
    """Most fields decode their own lists. These may also be text that begins with a bracket, as `[1, 2]` does."""
    if (start := _STRUCTURE_STARTS.get(field)) and start.match(cell):
        return structured(cell)
    if delimiter == ";" and field in ANSWER_FIELDS and _DECIMAL_COMMA.fullmatch(cell):
        raise TaskError(
            f"{place}: {field} {cell!r} may have a decimal comma or a dot between thousands; "
            "write numbers as 2.5 and 1250, and a list as 2, 5"
        )
    return cell


def _find_header(head: list[str], known: set[str]) -> tuple[int, str]:
    """The first line that names a known column, which passes over titles and Excel's `sep=`; else the first of all."""
    found = []
    for delimiter in _DELIMITERS:
        reader, line = csv.reader(head, delimiter=delimiter), 0
        for cells in reader:
            names = [name for cell in cells if (name := cell.strip().lower())]
            if len(names) > 1 and not (known | _VAGUE_COLUMNS).isdisjoint(names):
                found.append((known.isdisjoint(names), line, -len(names), delimiter))
            line = reader.line_num
    return min(found)[1::2] if found else (0, max(_DELIMITERS, key="".join(head[:1]).count))
