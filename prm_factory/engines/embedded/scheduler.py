"""Continuous batching over shared prefixes."""

from collections import defaultdict, deque
from dataclasses import dataclass, field, replace
from itertools import groupby

import torch

from prm_factory.engines.base import Completion, Tokens
from prm_factory.engines.embedded.attention import Context
from prm_factory.engines.embedded.cache import PAGE, PagePool, Trunk
from prm_factory.engines.embedded.jobs import Ended, Job, Sample
from prm_factory.engines.embedded.model import SharedPrefixModel
from prm_factory.engines.embedded.sampler import draw

_TRUNK_SHARE = 0.25  # of the memory budget
_IDLE_TRUNKS = 512  # kept, while memory lasts, because a task's next rollouts start where its last ones did
_WORTH_A_TRUNK = 3000  # samples times tokens; measured on a CPU
_SAMPLER_ROWS = 8  # rows of logits that stay in a CPU's cache from one pass to the next


@dataclass(eq=False, slots=True)
class Row:
    """Samples that have drawn the same tokens so far. They are decoded once, and part when their draws differ."""

    job: Job
    samples: list[Sample]
    tokens: list[int] = field(default_factory=list)
    shared: int = 0  # how many tokens of prompt and `tokens` are in the trunk; the rest are in `pages`
    pages: list[int] = field(default_factory=list)

    @property
    def own(self) -> int:
        return len(self.job.request.prompt) + len(self.tokens) - self.shared

    @property
    def last_token(self) -> int:
        return (self.tokens or self.job.request.prompt)[-1]


class Scheduler:
    """A row that cannot get a page waits again, and comes back with its tail as part of its prompt."""

    def __init__(self, model: SharedPrefixModel, batch_size: int, budget_bytes: int) -> None:
        self._model, self._batch_size = model, batch_size
        self._pool = PagePool(model.shape, int(budget_bytes * (1 - _TRUNK_SHARE)))
        self._trunk_budget = int(budget_bytes * _TRUNK_SHARE) // model.shape.token_bytes
        self._no_trunk = model.prefill(())
        self._waiting: deque[Row] = deque()
        self._running: dict[Trunk, list[Row]] = {}  # least lately used first; an idle trunk has no rows

    @property
    def busy(self) -> bool:
        return bool(self._waiting) or any(self._running.values())

    def add(self, job: Job) -> None:
        self._waiting += (Row(job, samples) for samples in job.batches(min(self._batch_size, self._pool.size)))

    @torch.inference_mode()
    def step(self) -> Ended:
        self._admit()
        batch = [(trunk, row) for trunk, rows in self._running.items() for row in rows]
        if not batch:
            return []
        contexts = [Context(trunk, row.shared, row.pages, row.own) for trunk, row in batch]
        logits = self._model.decode([row.last_token for _, row in batch], contexts, self._pool)
        drawn = iter(self._draw([row for _, row in batch], logits))
        for rows in self._running.values():
            rows.clear()
        ended: Ended = []
        for trunk, row in batch:
            branches = defaultdict(list)
            for sample in row.samples:
                branches[next(drawn)].append(sample)
            self._running[trunk] += self._advance(row, branches, ended)
        return ended

    def _draw(self, rows: list[Row], logits: torch.Tensor) -> list[int]:
        size = _SAMPLER_ROWS if logits.is_cpu else len(rows)
        tokens = []
        for (_, sampling), run in groupby(range(len(rows)), lambda i: (i // size, rows[i].job.request.sampling)):
            indices = list(run)
            draws = [(i - indices[0], sample.random.random()) for i in indices for sample in rows[i].samples]
            owners, uniforms = torch.tensor(draws, dtype=torch.float64, device=logits.device).unbind(1)
            tokens.append(draw(logits[indices[0] : indices[-1] + 1], owners.long(), uniforms, sampling))
        return torch.cat(tokens).tolist()

    def _advance(self, row: Row, branches: dict[int, list[Sample]], ended: Ended) -> list[Row]:
        """The rows that go on from `row`, one for each token that its samples drew."""
        children: list[Row] = []
        for token, samples in branches.items() if not row.job.cancelled else ():
            child = replace(row, samples=samples, tokens=[*row.tokens, token], pages=[])
            if (finished := row.job.ending(child.tokens)) is not None:
                ended += [(row.job, Completion(sample.number, tuple(child.tokens), finished)) for sample in samples]
                continue
            grows = child.own > PAGE * len(row.pages)
            if self._pool.free < grows + bool(children):
                self._waiting.appendleft(child)
                continue
            child.pages = self._pool.fork(row.pages) if children else list(row.pages)
            if grows:
                child.pages.append(self._pool.take())
            children.append(child)
        if not children:
            self._pool.release(row.pages)
        return children

    def _admit(self) -> None:
        rows = [row for rows in self._running.values() for row in rows]
        width, samples = len(rows), sum(len(row.samples) for row in rows)
        while self._waiting:
            row = self._waiting[0]
            if not row.job.cancelled:
                samples += len(row.samples)
                # Rows multiply as samples part, so the samples are bounded too, and each has a page to spare.
                if width and (width >= self._batch_size or samples > min(2 * self._batch_size, self._pool.free)):
                    return
                # The last token is left for the decoding step, which then gives the first logits.
                shared = (*row.job.request.prompt, *row.tokens)[:-1]
                if (trunk := self._trunk_for(shared, must=not width)) is None:
                    return
                self._seat(row, trunk, len(shared))
                width += 1
            self._waiting.popleft()

    def _seat(self, row: Row, trunk: Trunk, length: int) -> None:
        """Each trunk costs several calls in every layer, so one that few rows would read is copied into pages."""
        if len(row.samples) * length < _WORTH_A_TRUNK and length // PAGE < self._pool.free // 2:
            row.shared, row.pages = 0, self._pool.hold(trunk.states[..., :length, :])
            self._running.setdefault(self._no_trunk, []).append(row)
        else:
            row.shared, row.pages = length, [self._pool.take()]
            self._running[trunk].append(row)

    def _trunk_for(self, tokens: Tokens, must: bool) -> Trunk | None:
        """Reuse, extend or branch off the trunk that is most like `tokens`. None when memory is short."""
        overlaps = {trunk: trunk.overlap(tokens) for trunk in self._running}
        donor = max(overlaps, key=lambda trunk: (overlaps[trunk], -len(trunk.tokens)), default=None)
        reused = overlaps[donor] if donor else 0
        if donor and reused == len(tokens):
            self._running[donor] = self._running.pop(donor)
            return donor
        extends = donor is not None and reused == len(donor.tokens)
        if not self._make_room(len(tokens) - reused * extends, keep=donor if extends else None) and not must:
            return None
        trunk = self._model.prefill(tokens, donor, reused)
        self._running[trunk] = self._running.pop(donor) if donor and extends else []
        return trunk

    def _make_room(self, tokens: int, keep: Trunk | None) -> bool:
        idle = deque(trunk for trunk, rows in self._running.items() if not rows and trunk is not keep)
        excess = sum(len(trunk.tokens) for trunk in self._running) + tokens - self._trunk_budget
        while idle and (excess > 0 or len(idle) > _IDLE_TRUNKS):
            excess -= len(idle[0].tokens)
            del self._running[idle.popleft()]
        return excess <= 0
