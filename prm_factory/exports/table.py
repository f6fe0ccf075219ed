"""One exported file."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from random import Random
from typing import Any

from prm_factory.exports.options import ExportOptions
from prm_factory.files import LINES, Record, write_line
from prm_factory.preferences.options import Pairing

_ROWS_HELD = 20_000


@dataclass(slots=True)
class Selection:
    """What decides which rows are written, and a count of what was left out."""

    options: ExportOptions
    pairing: Pairing
    split: str = ""  # that the current task falls in
    numbers: Iterator[int] = field(default_factory=count)  # for rows that need one of their own
    left_out: Counter[str] = field(default_factory=Counter)
    pending: set[str] = field(default_factory=set)  # tasks that are written, though their run has more to do on them


class Table:
    """Rows are shuffled in large batches. KTO's trainer, which reads in order, needs neighbours of other prompts."""

    def __init__(self, path: Path) -> None:
        self.path, self.count = path, 0
        self._rows: list[Record] = []
        self._chance = Random(0)
        self._file: Any = None

    def add(self, row: Record) -> None:
        self.count += 1
        self._rows.append(row)
        if len(self._rows) == _ROWS_HELD:
            self._flush()

    def close(self) -> None:
        """A table with no rows leaves no file, since loaders refuse an empty one."""
        if self._rows:
            self._flush()
        if self._file:
            self._file.close()

    def _flush(self) -> None:
        self._chance.shuffle(self._rows)
        if self.path.suffix == ".parquet":
            import pyarrow
            import pyarrow.parquet

            batch = pyarrow.Table.from_pylist(self._rows, self._file and self._file.schema)
            self._file = self._file or pyarrow.parquet.ParquetWriter(self.path, batch.schema)
            self._file.write_table(batch)
        else:
            self._file = self._file or self.path.open("w", **LINES)
            for row in self._rows:
                write_line(self._file, row)
        self._rows.clear()
