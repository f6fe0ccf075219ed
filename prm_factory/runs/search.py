"""Spends rollouts on a task's wrong solutions, a round at a time, where the budget's planner asks for them."""

import asyncio
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from operator import add
from typing import NamedTuple

from prm_factory.runs.generator import Generator
from prm_factory.runs.grading import Grader
from prm_factory.runs.records import count_statuses
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Store
from prm_factory.valuation.budgets import PLANNERS, WAVE, Search
from prm_factory.valuation.labels import Counts
from prm_factory.valuation.prefixes import Prefix

_NO_COUNTS = Counts()


class Chain(NamedTuple):
    prefixes: Sequence[Prefix | None]  # before each step; None where no rollout would fit
    tokens: int  # in the prompt and the whole solution


@dataclass(eq=False, slots=True)
class _Tally:
    """A prefix's rollouts so far. Solutions that share a prefix, as all do the bare problem, share its tally."""

    prefix: Prefix
    counts: Counts = _NO_COUNTS
    tokens: int = 0

    def cost(self, chain: Chain) -> float:
        """The rest of the solution counts as one more rollout."""
        return (max(1, chain.tokens - len(self.prefix.tokens)) + self.tokens) / (1 + self.counts.rollouts)


class Searcher:
    def __init__(self, settings: Settings, generator: Generator, store: Store, grader: Grader) -> None:
        self._k, self._plan = settings.k, PLANNERS[settings.budget]
        self._generator, self._store, self._grader = generator, store, grader

    async def settle(self, chains: Sequence[Chain]) -> None:
        tallies = {prefix: _Tally(prefix) for chain in chains for prefix in chain.prefixes if prefix}
        paths = [(chain, [tallies[prefix] if prefix else None for prefix in chain.prefixes]) for chain in chains]
        ids = self._generator.ids(tallies)
        ends = self._store.sample_ends(ids.values(), self._k)
        wanted = {tally: self._whole_waves(ends.get(ids[prefix], 0)) for prefix, tally in tallies.items()}
        while wanted:
            await self._roll_out_all(wanted)
            # A search that has ended goes on only if one of its prefixes got more rollouts for another's sake.
            searching = [(chain, path) for chain, path in paths if not wanted.keys().isdisjoint(filter(None, path))]
            wanted = dict(filter(None, starmap(self._next_probe, searching)))

    def _next_probe(self, chain: Chain, path: Sequence[_Tally | None]) -> tuple[_Tally, int] | None:
        counts = [tally.counts if tally else _NO_COUNTS for tally in path]
        costs = [tally.cost(chain) if tally else math.inf for tally in path]
        probe = self._plan(Search(counts, costs, self._k, self._store.recovery.rate))
        return (probed, probe.rollouts) if probe and (probed := path[probe.prefix]) else None

    def _whole_waves(self, begun: int) -> int:
        """A wave that was interrupted is finished first: the rollouts that ended in time are the short ones."""
        return min(self._k, WAVE * math.ceil(begun / WAVE))

    async def _roll_out_all(self, wanted: Mapping[_Tally, int]) -> None:
        async with asyncio.TaskGroup() as group:
            for tally, rollouts in wanted.items():
                if rollouts:
                    group.create_task(self._roll_out(tally, rollouts))

    async def _roll_out(self, tally: _Tally, rollouts: int) -> None:
        first = tally.counts.rollouts
        generations = await self._generator.fill(tally.prefix, rollouts - first, first)
        verdicts = await self._grader.verdicts([(tally.prefix.text + one.text, one.finished) for one in generations])
        tally.counts = Counts(*map(add, tally.counts, count_statuses(verdict.status for verdict in verdicts)))
        tally.tokens += sum(generation.token_count for generation in generations)
