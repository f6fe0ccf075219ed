"""Finds prompts that overlap an evaluation set."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import regex
from ahocorasick_rs import BytesAhoCorasick

from prm_factory.errors import UsageError
from prm_tasks.conversations import Turn, content_of
from prm_tasks.fields import Fields, missing
from prm_tasks.preferences import parse_preference, prompt_of
from prm_tasks.rows import read_as

_FIELDS = ("problem", "question", "prompt", "instruction", "text", "description", "messages", "input")
_PIECE = 16  # bytes
_FEWEST_PIECES = 3
_SHORTEST_PART = 10  # bytes; a shorter item counts only as a whole line
_IGNORED = b" \t\n\r\f\v.,;:!?'\"`$-()"
_OTHER_IGNORED = regex.compile(r"[[\p{P}\p{Z}\p{Cf}−]--\p{ASCII}]", regex.V1)


class EvaluationSet:
    """Each item is cut into pieces, and a prompt overlaps one if it holds most of those that no other item has.

    So an item is found inside a longer prompt, or with a word changed, but an instruction that all items share is not
    taken for any of them.
    """

    def __init__(self, items: Iterable[str]) -> None:
        texts = {_squeezed(item) for item in items} - {b""}
        self._short = {text for text in texts if len(text) < _SHORTEST_PART}
        long = sorted(texts - self._short)
        cut = [
            {text[max(0, min(start, len(text) - _PIECE)) :][:_PIECE] for start in range(0, len(text), _PIECE)}
            for text in long
        ]
        self._pieces = sorted(set().union(*cut))
        self._finder = BytesAhoCorasick(self._pieces)
        holders = Counter(piece for text in long for piece in self._found_in(text))
        self._items: defaultdict[bytes, list[tuple[set[bytes], set[bytes]]]] = defaultdict(list)
        for pieces in cut:
            # An item with nothing of its own, such as one of two twins, must be there whole.
            own = {piece for piece in pieces if holders[piece] == 1}
            for piece in own or [min(pieces, key=holders.__getitem__)]:
                self._items[piece].append((own, pieces))

    def overlaps(self, prompt: list[Turn]) -> bool:
        texts = [content_of(turn) for turn in prompt]
        if self._short and any(_squeezed(part) in self._short for text in texts for part in (text, *text.split("\n"))):
            return True
        found = self._found_in(_squeezed("".join(texts)))
        return any(
            (2 * len(own & found) > len(own) and len(pieces & found) >= _FEWEST_PIECES) or pieces <= found
            for piece in found
            for own, pieces in self._items.get(piece, ())
        )

    def _found_in(self, text: bytes) -> set[bytes]:
        return {self._pieces[piece] for piece, _, _ in self._finder.find_matches_as_indexes(text, overlapping=True)}


def evaluation_items(source: str) -> Iterator[str]:
    if not source.lower().endswith(".txt"):
        yield from (text for _, texts in read_as(source, lambda row, _: _asked_in(row), "prompts") for text in texts)
        return
    try:
        yield from Path(source).read_text("utf-8-sig").splitlines()
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read {source}: {error}") from None


def _asked_in(row: Any) -> list[str]:
    if isinstance(row, str):
        return [row]
    fields = Fields(row)
    if isinstance(turns := fields.get("turns"), list):  # MT-Bench
        return [str(turn) for turn in turns[:1]]
    if not any(map(fields.has, (*_FIELDS, "chosen"))):
        raise missing(_FIELDS, row)
    turns = prompt_of(fields, _FIELDS) or parse_preference(row).prompt
    # Later turns, such as "Go on", are in many conversations.
    return [content_of(turn) for turn in turns if turn["role"] == "user"][:1]


def _squeezed(text: str) -> bytes:
    """Without case, spacing or punctuation."""
    if not text.isascii():
        text = _OTHER_IGNORED.sub("", unicodedata.normalize("NFKC", text))
    return text.casefold().encode(errors="replace").translate(None, _IGNORED)
