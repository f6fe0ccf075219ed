"""Gets samples from the engine into the store, each of them once."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from weakref import WeakValueDictionary

from prm_factory.engines.base import Completion, Engine, Request, Sampling
from prm_factory.engines.codec import Codec
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Generation, Store
from prm_factory.valuation.prefixes import Prefix


class Generator:
    def __init__(
        self, store: Store, engine: Engine, codec: Codec, settings: Settings, on_tokens: Callable[[int], None]
    ) -> None:
        self.engine, self.codec = engine, codec
        self._store, self._seed, self._on_tokens = store, settings.seed, on_tokens
        self._sampling = Sampling(
            settings.temperature,
            settings.top_p,
            settings.top_k,
            settings.max_tokens,
            codec.stop_tokens,
            codec.stop_texts,
        )
        self._turns: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._clock_zero: float | None = None

    def room_after(self, prefix: Prefix) -> int:
        return self.engine.context_length - len(prefix.tokens)

    async def fill(self, prefix: Prefix, count: int, first: int = 0) -> int:
        """See that so many of the prefix's samples are stored, and return its id in the store."""
        prefix_id = self._store.prefix_id(prefix)
        # Whoever shares a prefix waits for the first comer, and then finds nothing missing.
        async with self._turns.setdefault(prefix_id, asyncio.Lock()):
            if missing := sorted(set(range(first, first + count)) - self._store.samples(prefix_id)):
                seeds = {sample: prefix.seed(self._seed, sample) for sample in missing}
                sampling = replace(self._sampling, max_tokens=min(self._sampling.max_tokens, self.room_after(prefix)))
                self._seconds()
                await self.engine.generate(
                    Request(prefix.tokens, seeds, sampling),
                    lambda completions: self._keep(prefix, prefix_id, completions),
                )
        return prefix_id

    def _keep(self, prefix: Prefix, prefix_id: int, completions: Sequence[Completion]) -> None:
        generations = [
            Generation(
                completion.sample,
                *self.codec.read(prefix.tokens, completion),
                len(completion.tokens),
                () if prefix.text else completion.tokens,  # a bare prompt's sample may become a solution
            )
            for completion in completions
        ]
        self._store.add_generations(prefix_id, generations, self._seconds())
        self._on_tokens(sum(generation.token_count for generation in generations))

    def _seconds(self) -> float:
        """Time since the first request, on top of what earlier attempts spent."""
        if self._clock_zero is None:
            self._clock_zero = time.monotonic() - self._store.sampling_seconds
        return time.monotonic() - self._clock_zero
