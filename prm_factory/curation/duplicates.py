"""Finds pairs that repeat an earlier one."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from rensa import RMinHash

Mask = NDArray[np.bool_]

SLOTS = 64
_BAND = 2  # slots from each of the first three texts
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3000-\u30ff\u3400-\u9fff\uff00-\uffef"  # scripts without spaces
_HAS_UNSPACED = re.compile(f"[{_UNSPACED}]")
_WORD = re.compile(rf"[{_UNSPACED}]|[^\s{_UNSPACED}]+")
_COMPARED_AT_ONCE = 1 << 16


def sketches_of(texts: Sequence[str]) -> NDArray[np.uint8]:
    """MinHash over each two neighbouring words. One byte of each slot is kept, so 1 in 256 agree by chance."""
    places = {text: place for place, text in enumerate(dict.fromkeys(texts))}
    shingles = [list(map(" ".join, pairwise(["", *_words(text.casefold()), ""]))) for text in places]
    digests = np.array(RMinHash.digests_from_token_sets(shingles, SLOTS, 0), np.uint32)
    return digests.astype(np.uint8)[[places[text] for text in texts]]


def group_ids(*keys: NDArray[Any]) -> NDArray[np.intp]:
    """For each row, the place of the first row that has all the same keys."""
    order = np.lexsort(keys)
    starts = np.ones(len(order), np.bool_)
    starts[1:] = np.any([key[order][1:] != key[order][:-1] for key in keys], 0)
    firsts = np.empty_like(order)
    firsts[order] = order[starts][np.cumsum(starts) - 1]
    return firsts


def exact_duplicates(prompts: NDArray[np.uint64], texts: NDArray[np.uint64]) -> Mask:
    return np.asarray(group_ids(prompts, *texts.T) != np.arange(len(prompts)))


def near_duplicates(sketches: NDArray[np.uint8], aspects: NDArray[np.int32], similarity: float) -> Mask:
    """Each text must be so alike, or a long shared one would hide the difference in another."""
    # Where a pair's own sides are alike, what it teaches is a detail, which a sketch cannot see.
    is_coarse = (sketches[:, 1] == sketches[:, 2]).sum(1) < max(2 * similarity - 1, 0.5) * SLOTS
    repeats = np.zeros(len(sketches), np.bool_)
    for start in range(0, SLOTS, _BAND):
        left = np.flatnonzero(is_coarse & ~repeats)
        band = np.zeros((len(left), 8), np.uint8)
        band[:, : 3 * _BAND] = sketches[left, :3, start : start + _BAND].reshape(-1, 3 * _BAND)
        band.view(np.uint16)[:, -1] = aspects[left]
        firsts = left[group_ids(band.view(np.uint64)[:, 0])]
        later = np.flatnonzero(firsts != left)
        for part in np.array_split(later, len(later) // _COMPARED_AT_ONCE + 1):
            alike = (sketches[left[part]] == sketches[firsts[part]]).sum(2).min(1) >= similarity * SLOTS
            repeats[left[part[alike]]] = True
    return repeats


def _words(text: str) -> list[str]:
    return text.split() if text.isascii() or not _HAS_UNSPACED.search(text) else _WORD.findall(text)
