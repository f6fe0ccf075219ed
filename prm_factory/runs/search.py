"""Spends rollouts on a task's wrong solutions, a round at a time, where the budget's planner asks for them."""

import asyncio
import math
from collections.abc import Sequence
from typing import NamedTuple

from prm_factory.runs.generator import Generator
from prm_factory.runs.grading import Grader, whole_texts
from prm_factory.runs.records import count_statuses
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Store
from prm_factory.valuation.budgets import PLANNERS, WAVE, Search
from prm_factory.valuation.labels import Counts
from prm_factory.valuation.prefixes import Prefix


class Chain(NamedTuple):
    prefixes: Sequence[Prefix | None]  # before each step; None where no rollout would fit
    tokens: int  # in the prompt and the whole solution


class Searcher:
    """A prefix that several solutions share, as all do the bare problem, has one count for all of them."""

    def __init__(self, settings: Settings, generator: Generator, store: Store, grader: Grader) -> None:
        self._k, self._plan = settings.k, PLANNERS[settings.budget]
        self._generator, self._store, self._grader = generator, store, grader
        self._counts: dict[Prefix | None, Counts] = {}
        self._tokens: dict[Prefix, int] = {}

    async def settle(self, chains: Sequence[Chain]) -> None:
        wanted = {prefix: self._begun(prefix) for chain in chains for prefix in chain.prefixes if prefix}
        recovery = self._store.recovery.rate
        while wanted:
            async with asyncio.TaskGroup() as group:
                for prefix, rollouts in wanted.items():
                    if rollouts:
                        group.create_task(self._roll_out(prefix, rollouts))
            wanted = {}
            for chain in chains:
                counts = [self._counts.get(prefix, Counts()) for prefix in chain.prefixes]
                costs = [self._cost(prefix, chain) for prefix in chain.prefixes]
                probe = self._plan(Search(counts, costs, self._k, recovery))
                if probe and (probed := chain.prefixes[probe.prefix]):
                    wanted[probed] = probe.rollouts

    def _begun(self, prefix: Prefix) -> int:
        """A wave that was interrupted is finished first: the rollouts that ended in time are the short ones."""
        stored = [sample for sample in self._store.samples(self._store.prefix_id(prefix)) if sample < self._k]
        return min(self._k, WAVE * math.ceil((max(stored, default=-1) + 1) / WAVE))

    async def _roll_out(self, prefix: Prefix, rollouts: int) -> None:
        prefix_id = await self._generator.fill(prefix, rollouts)
        generations = self._store.generations(prefix_id, rollouts)
        verdicts = await self._grader.verdicts(whole_texts(prefix.text, generations).values())
        self._counts[prefix] = count_statuses(verdict.status for verdict in verdicts)
        self._tokens[prefix] = sum(generation.token_count for generation in generations)

    def _cost(self, prefix: Prefix | None, chain: Chain) -> float:
        """The rest of the solution counts as one more rollout."""
        if prefix is None:
            return math.inf
        rest = max(1, chain.tokens - len(prefix.tokens))
        return (rest + self._tokens.get(prefix, 0)) / (1 + self._counts.get(prefix, Counts()).rollouts)
