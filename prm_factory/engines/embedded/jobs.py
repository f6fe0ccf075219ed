"""What the engine hands to a decoder, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import batched
from random import Random
from typing import NamedTuple, Protocol

from prm_factory.engines.base import Completion, Request

Decode = Callable[[Sequence[int]], str]

_STOP_TEXT_TOKENS = 16


@dataclass(eq=False)
class Job:
    request: Request
    decode: Decode
    number: int = 0
    cancelled: bool = False

    def __post_init__(self) -> None:
        sampling = self.request.sampling
        self.shaping = sampling.temperature, sampling.top_p, sampling.top_k  # jobs alike in this draw in one call
        self._may_stop = _could_complete(self.decode, sampling.stop_texts)

    def batches(self, size: int) -> list[list["Sample"]]:
        samples = (Sample(number, Random(seed)) for number, seed in self.request.seeds.items())
        return [list(batch) for batch in batched(samples, size)]

    def ending(self, tokens: Sequence[int]) -> bool | None:
        """True when these sampled tokens have just stopped, false when they hit the limit, else None."""
        sampling = self.request.sampling
        if tokens[-1] in sampling.stop_tokens:
            return True
        if sampling.stop_texts and self._may_stop(tokens[-1]):
            recent = self.decode(tokens[-_STOP_TEXT_TOKENS:])
            if any(stop in recent for stop in sampling.stop_texts):
                return True
        return False if len(tokens) >= sampling.max_tokens else None


@lru_cache(4)
def _could_complete(decode: Decode, stops: tuple[str, ...]) -> Callable[[int], bool]:
    """Whether a token could be the last of a stop text. Decoding every row's end at every step would starve a GPU."""
    lasts = {stop[-1] for stop in stops}
    if any(last == " " or not last.isascii() for last in lasts):  # a token decoded alone may not show these
        return lambda _: True
    return cache(lambda token: not lasts.isdisjoint(decode((token,))))


class Sample(NamedTuple):
    number: int
    random: Random


Ended = list[tuple[Job, Completion]]


class Decoder(Protocol):
    @property
    def busy(self) -> bool: ...

    def add(self, job: Job) -> None: ...

    def step(self) -> Ended:
        """Advance by one token, and return the samples that ended."""
