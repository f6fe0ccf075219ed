"""Gets samples from the engine into the store, each of them once."""

import asyncio
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from weakref import WeakValueDictionary

from prm_factory.engines.base import Completion, Engine, Request, Sampling
from prm_factory.engines.codec import Codec
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Generation, Store
from prm_factory.valuation.prefixes import Prefix, pack_tokens


class Ledger:
    """What the generators of all replicas share."""

    def __init__(self, store: Store, on_tokens: Callable[[int], None]) -> None:
        self.store, self._on_tokens = store, on_tokens
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._clock_zero: float | None = None
        self._unsaved: dict[int, list[Generation]] = {}

    def turn(self, prefix_id: int) -> asyncio.Lock:
        """Whoever shares a prefix waits for the first comer, and then finds nothing missing."""
        return self._turns.setdefault(prefix_id, asyncio.Lock())

    def add(self, prefix_id: int, generations: Iterable[Generation]) -> None:
        """All that arrives in one turn of the event loop is saved in one transaction, as that turn ends."""
        if not self._unsaved:
            asyncio.get_running_loop().call_soon(self._try_saving)
        self._unsaved.setdefault(prefix_id, []).extend(generations)

    def ensure_saved(self, prefix_id: int) -> None:
        if prefix_id in self._unsaved:
            self._save()

    def _save(self) -> None:
        if rows := [(prefix_id, one) for prefix_id, generations in self._unsaved.items() for one in generations]:
            self.store.add_generations(rows, self.seconds())
        self._unsaved = {}
        self._on_tokens(sum(generation.token_count for _, generation in rows))

    def _try_saving(self) -> None:
        with suppress(sqlite3.Error):  # it comes up again in `ensure_saved`, where a task can hear of it
            self._save()

    def seconds(self) -> float:
        """Time since the first request, on top of what earlier attempts spent."""
        if self._clock_zero is None:
            self._clock_zero = time.monotonic() - self.store.sampling_seconds
        return time.monotonic() - self._clock_zero


class Generator:
    def __init__(self, ledger: Ledger, engine: Engine, codec: Codec, settings: Settings) -> None:
        self.engine, self.codec = engine, codec
        self._ledger, self._store, self._seed = ledger, ledger.store, settings.seed
        self._ids: dict[Prefix, int] = {}
        self._sampling = Sampling(
            settings.temperature,
            settings.top_p,
            settings.top_k,
            settings.max_tokens,
            codec.stop_tokens,
            codec.stop_texts,
        )

    def room_after(self, prefix: Prefix) -> int:
        return self.engine.context_length - len(prefix.tokens)

    def ids(self, prefixes: Collection[Prefix]) -> dict[Prefix, int]:
        """Their ids in the store."""
        if new := [prefix for prefix in prefixes if prefix not in self._ids]:
            self._ids |= self._store.prefix_ids(new)
        return {prefix: self._ids[prefix] for prefix in prefixes}

    async def fill(self, prefix: Prefix, count: int, first: int = 0) -> list[Generation]:
        """So many of the prefix's samples. Those that the store lacks are drawn and stored."""
        prefix_id, wanted = self.ids([prefix])[prefix], range(first, first + count)
        async with self._ledger.turn(prefix_id):
            found = {generation.sample: generation for generation in self._store.generations(prefix_id, count, first)}

            def keep(completions: Sequence[Completion]) -> None:
                found.update(new := {completion.sample: self._read(prefix, completion) for completion in completions})
                self._ledger.add(prefix_id, new.values())

            if seeds := {sample: prefix.seed(self._seed, sample) for sample in wanted if sample not in found}:
                sampling = self._sampling
                if self.room_after(prefix) < sampling.max_tokens:
                    sampling = replace(sampling, max_tokens=self.room_after(prefix))
                self._ledger.seconds()  # starts the clock
                try:
                    await self.engine.generate(Request(prefix.tokens, seeds, sampling), keep)
                    await asyncio.sleep(0)  # other samples of this turn join the transaction
                finally:
                    self._ledger.ensure_saved(prefix_id)  # or the next comer would find them missing
        return [found[sample] for sample in wanted]

    def _read(self, prefix: Prefix, completion: Completion) -> Generation:
        packed = None if prefix.text else pack_tokens(completion.tokens)  # a bare prompt's may become a solution
        return Generation(
            completion.sample, *self.codec.read(prefix.tokens, completion), len(completion.tokens), packed
        )
