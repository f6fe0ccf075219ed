"""A few of a file's rows, chosen evenly at random as all of them go by."""

import json
from collections.abc import Iterator
from pathlib import Path
from random import Random

from prm_factory.files import Record


class Sample:
    def __init__(self, size: int) -> None:
        self.seen, self._size, self._chance = 0, size, Random(0)
        self._kept: list[tuple[int, str]] = []

    def lines_of(self, path: Path) -> Iterator[str]:
        with path.open(encoding="utf-8") as file:
            for line in file:
                if self.seen < self._size:
                    self._kept.append((self.seen, line))
                elif (place := self._chance.randrange(self.seen + 1)) < self._size:
                    self._kept[place] = self.seen, line
                self.seen += 1
                yield line

    @property
    def rows(self) -> list[Record]:
        return [json.loads(line) for _, line in sorted(self._kept)]
