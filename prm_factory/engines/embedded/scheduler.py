"""Continuous batching over shared prefixes."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np
import torch

from prm_factory.engines.base import Completion
from prm_factory.engines.embedded.cache import PAGE, Context, Trunk
from prm_factory.engines.embedded.jobs import Ended, Job, Sample
from prm_factory.engines.embedded.model import SharedPrefixModel
from prm_factory.engines.embedded.trunks import Trunks

_TRUNK_SHARE = 0.25  # of the memory budget
_GUESSED_LENGTH, _GUESS_WEIGHT = 256, 64  # tokens in a sample, and how many real samples that guess counts for


@dataclass(eq=False, slots=True)
class Row(Context):
    """Samples that have drawn the same tokens so far. They are decoded once, and part when their draws differ."""

    job: Job
    samples: list[Sample]
    tokens: list[int]


class Batch(NamedTuple):
    rows: list[Row]
    drawn: Callable[[], list[int]]  # waits for the token of each row's each sample


class Scheduler:
    """A row waits, is seated with a trunk and pages, and then goes from batch to batch.

    One that cannot get a page waits again, and comes back with its tail as part of its prompt.
    """

    def __init__(self, model: SharedPrefixModel, batch_size: int, budget_bytes: int) -> None:
        self._model, self._batch_size = model, batch_size
        self._pool = model.reserve(int(budget_bytes * (1 - _TRUNK_SHARE)))
        self._trunks = Trunks(model, int(budget_bytes * _TRUNK_SHARE) // model.shape.token_bytes)
        self._no_trunk = Trunk((), model.shape.new_states(0))
        self._waiting: deque[Row] = deque()
        self._ready: list[Row] = []
        self._batches: deque[Batch] = deque()
        self._seated_samples = 0
        self._tokens_drawn, self._samples_ended = _GUESSED_LENGTH * _GUESS_WEIGHT, _GUESS_WEIGHT

    @property
    def busy(self) -> bool:
        return bool(self._waiting or self._ready or self._batches)

    def add(self, job: Job) -> None:
        for samples in job.batches(min(self._batch_size, self._pool.size)):
            self._waiting.append(Row(self._no_trunk, 0, [], 0, job, samples, []))

    @torch.inference_mode()
    def step(self) -> Ended:
        self._admit()
        batches = 1 if self._width < self._model.two_batches_from else 2
        size = math.ceil(self._width / batches)
        while self._ready and len(self._batches) < batches:
            self._batches.append(self._launch(sorted(self._ready[:size], key=attrgetter("trunk.number"))))
            del self._ready[:size]
        return self._land(self._batches.popleft()) if self._batches else []

    @property
    def _width(self) -> int:
        return len(self._ready) + sum(len(batch.rows) for batch in self._batches)

    def _launch(self, rows: list[Row]) -> Batch:
        logits = self._model.decode([(row.tokens or row.job.request.prompt)[-1] for row in rows], rows)
        runs = [list(run) for _, run in groupby(rows, attrgetter("job.shaping"))]
        drawn = []
        for alike, part in zip(runs, logits.split([len(run) for run in runs]), strict=True):
            owners = np.repeat(np.arange(len(alike)), [len(row.samples) for row in alike])
            uniforms = np.array([sample.random.random() for row in alike for sample in row.samples])
            draws = torch.from_numpy(owners), torch.from_numpy(uniforms)
            drawn.append(self._model.draw(part, *draws, alike[0].job.request.sampling))
        return Batch(rows, self._model.fetch(torch.cat(drawn)))

    def _land(self, batch: Batch) -> Ended:
        drawn = iter(tokens := batch.drawn())
        ended: Ended = []
        for row in batch.rows:
            self._advance(row, self._part(row, drawn, ended) if len(row.samples) > 1 else next(drawn), ended)
        self._tokens_drawn += len(tokens)
        self._samples_ended += len(ended)
        return ended

    def _part(self, row: Row, drawn: Iterator[int], ended: Ended) -> int:
        """Samples that drew another token than the first go on in rows of their own. Returns the first's token."""
        branches = defaultdict(list)
        for sample in row.samples:
            branches[next(drawn)].append(sample)
        (first, row.samples), *others = branches.items()
        for token, samples in others:
            pages = self._pool.fork(row.pages) if self._pool.free else []
            self._advance(Row(row.trunk, row.shared, pages, row.own, row.job, samples, [*row.tokens]), token, ended)
        return first

    def _advance(self, row: Row, token: int, ended: Ended) -> None:
        row.tokens.append(token)
        row.own += 1
        if row.job.cancelled:
            self._unseat(row)
        elif (finished := row.job.ending(row.tokens)) is not None:
            ended += [(row.job, Completion(sample.number, tuple(row.tokens), finished)) for sample in row.samples]
            self._unseat(row)
        elif row.own <= PAGE * len(row.pages):
            self._ready.append(row)
        elif row.pages and self._pool.free:
            row.pages.append(self._pool.take())
            self._ready.append(row)
        else:
            self._unseat(row)
            self._waiting.appendleft(row)

    def _admit(self) -> None:
        while self._waiting:
            row = self._waiting[0]
            if not row.job.cancelled and not (self._has_room_for(row) and self._seat(row)):
                return
            self._waiting.popleft()

    def _has_room_for(self, row: Row) -> bool:
        """Rows multiply as samples part, so samples are counted too. Each needs a page now, and more as it grows."""
        samples = self._seated_samples + len(row.samples)
        # Tokens of samples that are still running count, or the first to end would make the mean too short.
        length = min(row.job.request.sampling.max_tokens, self._tokens_drawn / self._samples_ended)
        most = min(2 * self._batch_size, self._pool.free, self._pool.size // math.ceil(length / PAGE))
        return not self._seated_samples or (self._width < self._batch_size and samples <= most)

    def _seat(self, row: Row) -> bool:
        # The last token is left for the decoding step, which then gives the first logits.
        past, samples = (*row.job.request.prompt, *row.tokens)[:-1], len(row.samples)
        if (trunk := self._trunks.open(past, samples, must=not self._seated_samples)) is None:
            return False
        if pages := self._model.copy_to_pages(trunk, len(past), samples):
            self._trunks.close(trunk, samples)
            row.shared, row.pages, row.own = 0, pages, len(past) + 1
        else:
            row.trunk, row.shared, row.pages, row.own = trunk, len(past), [self._pool.take()], 1
        self._seated_samples += samples
        self._ready.append(row)
        return True

    def _unseat(self, row: Row) -> None:
        self._pool.release(row.pages)
        self._seated_samples -= len(row.samples)
        if row.trunk is not self._no_trunk:
            self._trunks.close(row.trunk, len(row.samples))
            row.trunk = self._no_trunk
