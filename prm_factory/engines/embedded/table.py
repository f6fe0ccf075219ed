"""All that differs from one pass to the next, as a table for the kernels to read.

A token of a prompt is a row like any other: it has no pages, and sees its trunk up to itself. Each layer stores every
row's key and value before any row attends, so a prompt and the rows that go on from it can share a pass.
"""

from collections.abc import Sequence
from enum import IntEnum
from itertools import groupby
from operator import attrgetter

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from prm_factory.engines.embedded.cache import Context, Trunk

Table = NDArray[np.int64]


class Column(IntEnum):
    """A row of zeros is padding."""

    TOKEN = 0
    TRUNK = 1  # the address of its states
    TRUNK_LENGTH = 2
    SHARED = 3
    OWN = 4
    PAGES = 5  # the address of its pages' numbers
    # Adjacent rows that read one trunk together are a tile. In these columns, line n is about tile n.
    TILE_START = 6
    TILE_ROWS = 7
    TILES = 8  # how many there are


def prompt_rows(trunk: Trunk) -> Table:
    """For the tokens whose states the trunk lacks."""
    rows = _blank(len(trunk.tokens) - trunk.filled)
    rows[:, Column.TOKEN] = trunk.tokens[trunk.filled :]
    rows[:, Column.TRUNK], rows[:, Column.TRUNK_LENGTH] = trunk.states.data_ptr(), len(trunk.tokens)
    rows[:, Column.SHARED] = np.arange(trunk.filled, len(trunk.tokens)) + 1
    return rows


def decoding_rows(tokens: Sequence[int], contexts: Sequence[Context], pages: Tensor) -> Table:
    """`pages` has the contexts' pages, one context after another."""
    rows = _blank(len(contexts))
    runs = [(trunk, len(list(run))) for trunk, run in groupby(map(attrgetter("trunk"), contexts))]
    places = [(trunk.states.data_ptr(), len(trunk.tokens)) for trunk, _ in runs]
    rows[:, [Column.TRUNK, Column.TRUNK_LENGTH]] = np.repeat(places, [count for _, count in runs], 0)
    rows[:, Column.TOKEN] = tokens
    rows[:, Column.SHARED] = [context.shared for context in contexts]
    rows[:, Column.OWN] = [context.own for context in contexts]
    counts = np.array([len(context.pages) for context in contexts])
    rows[:, Column.PAGES] = pages.data_ptr() + pages.itemsize * (counts.cumsum() - counts)
    return rows


def tile_starts(rows: Table, tile_rows: int) -> Table:
    lines = np.arange(len(rows))
    run_starts = np.maximum.accumulate(lines * (np.diff(rows[:, Column.TRUNK], prepend=0) != 0))
    return np.flatnonzero((lines - run_starts) % tile_rows == 0)


def one_pass(rows: Table, length: int, tile_rows: int) -> Table:
    """`rows` with their tiles, padded to `length`."""
    table, starts = _blank(length), tile_starts(rows, tile_rows)
    table[: len(rows)] = rows
    table[: len(starts), Column.TILE_START] = starts
    table[: len(starts), Column.TILE_ROWS] = np.diff(starts, append=len(rows))
    table[:, Column.TILES] = len(starts)
    return table


def _blank(length: int) -> Table:
    return np.zeros((length, len(Column)), np.int64)
