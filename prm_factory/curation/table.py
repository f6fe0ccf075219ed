"""What the filters need to know of every pair, in columns. The texts are not kept."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from hashlib import blake2b
from itertools import batched, count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prm_factory.curation.duplicates import SLOTS, sketches_of
from prm_factory.curation.overlap import EvaluationSet
from prm_factory.curation.pairs import Pair
from prm_factory.preferences.length import length_of
from prm_tasks.conversations import said

# Each begins with plain text, which a search finds quickly. They are matched against a line break and the text.
FORMATS = {
    "lists": re.compile(r"\n[ \t]{0,8}(?:[-*•]|\d{1,3}[.)、])\s"),
    "headings": re.compile(r"\n#{1,6} "),
    "bold": re.compile(r"\*\*[^\s*][^*\n]{0,200}\*\*"),
    "code_blocks": re.compile("```"),
}
SCORE = "score"  # the margin that comes from a pair's own two scores

_BATCH = 256
_SIDES = (2,)  # chosen, rejected
_COLUMNS = np.dtype(
    [
        ("prompt", np.uint64),  # a hash, with the aspect: opinions on two aspects neither repeat nor contradict
        ("texts", np.uint64, _SIDES),
        ("scores", np.float64, _SIDES),
        ("lengths", np.int64, _SIDES),
        ("formats", np.bool_, (*_SIDES, len(FORMATS))),
        ("has_prompt", np.bool_),
        ("evaluated", np.bool_),
        ("verified", np.bool_),
        ("aspect", np.int32),
        ("annotator", np.int32),
        ("domain", np.int32),
    ]
)


@dataclass(frozen=True, slots=True)
class PairTable:
    columns: NDArray[Any]
    sketches: NDArray[np.uint8]  # [pair, text, slot]: the last turn, chosen, rejected, the earlier turns
    margins: dict[str, NDArray[np.float64]]  # by source; NaN where it says nothing, as of every verified pair
    names: list[str]  # of the aspects, annotators and domains, by their numbers

    def __getitem__(self, column: str) -> NDArray[Any]:
        return self.columns[column]

    def __len__(self) -> int:
        return len(self.columns)


def table_of(pairs: Iterable[Pair], evaluation: EvaluationSet | None = None) -> PairTable:
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    given: defaultdict[str, tuple[array[int], array[float]]] = defaultdict(lambda: (array("q"), array("d")))
    columns, sketches = [np.empty(0, _COLUMNS)], [np.empty((0, 4, SLOTS), np.uint8)]
    for batch in batched(enumerate(pairs), _BATCH):
        rows, texts = [], []
        for position, (record, verified, margins, domain) in batch:
            prompt, *sides = (said(record[part]).strip() for part in ("prompt", "chosen", "rejected"))
            texts += [said(record["prompt"][-1:]), *sides, said(record["prompt"][:-1])]
            rows.append(
                (
                    _hash(f"{record['aspect']}\0{' '.join(prompt.casefold().split())}"),
                    [_hash(side) for side in sides],
                    [np.nan if record[name] is None else record[name] for name in ("chosen_score", "rejected_score")],
                    [length_of(side) for side in sides],
                    [[bool(mark.search(text)) for mark in FORMATS.values()] for text in (f"\n{s}" for s in sides)],
                    bool(prompt),
                    evaluation is not None and evaluation.overlaps(record["prompt"]),
                    verified,
                    *(numbers[name] for name in (record["aspect"], record["annotator"], domain)),
                )
            )
            for source, margin in margins.items():
                given[source][0].append(position)
                given[source][1].append(margin)
        columns.append(np.array(rows, _COLUMNS))
        sketches.append(sketches_of(texts).reshape(-1, 4, SLOTS))
    whole = np.concatenate(columns)
    by_source = {SCORE: np.round(whole["scores"][:, 0] - whole["scores"][:, 1], 9)}  # 4.1 less 3.1 is 1
    for source, (positions, values) in given.items():
        by_source.setdefault(source, np.full(len(whole), np.nan))[positions] = values
    judged = {source: np.where(whole["verified"], np.nan, values) for source, values in by_source.items()}
    return PairTable(whole, np.concatenate(sketches), judged, list(numbers))


def _hash(text: str) -> int:
    return int.from_bytes(blake2b(text.encode(errors="replace"), digest_size=8).digest())
