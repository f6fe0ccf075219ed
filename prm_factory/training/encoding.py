"""A solution as a reward model reads it, in training and in use."""

from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

_END = "\n\n"


class Encoded(NamedTuple):
    tokens: list[int]
    ends: list[int]  # the position of each step's last token, for the steps that fit


def encode(tokenizer: Any, problem: str, steps: Sequence[str], max_length: int) -> Encoded:
    """Each part is encoded alone, so a step's end is known by counting, whatever its text holds."""
    how = {"split_special_tokens": True, "verbose": False}
    parts = [
        tokenizer.encode(text.strip() + _END, add_special_tokens=not place, **how)
        for place, text in enumerate([problem, *steps])
    ]
    ends = [end - 1 for end in accumulate(map(len, parts)) if end <= max_length][1:]
    return Encoded([token for part in parts[: len(ends) + 1] for token in part] if ends else [], ends)


def encode_whole(tokenizer: Any, problem: str, response: str, max_length: int) -> list[int]:
    """For an outcome model, which is read at the last token. Empty if it does not fit."""
    return encode(tokenizer, problem, [response], max_length).tokens
