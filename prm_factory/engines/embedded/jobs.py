"""What the engine hands to a decoder, and what it gets back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import NamedTuple, Protocol

from prm_factory.engines.base import Completion, Request

_STOP_TEXT_TOKENS = 16


@dataclass(eq=False)
class Job:
    request: Request
    decode: Callable[[Sequence[int]], str]
    cancelled: bool = False

    def batches(self, size: int) -> list[list["Sample"]]:
        samples = [Sample(number, Random(seed)) for number, seed in self.request.seeds.items()]
        return [samples[start : start + size] for start in range(0, len(samples), size)]

    def ending(self, tokens: Sequence[int]) -> bool | None:
        """True when these sampled tokens have just stopped, false when they hit the limit, else None."""
        sampling = self.request.sampling
        if tokens[-1] in sampling.stop_tokens:
            return True
        if sampling.stop_texts:
            recent = self.decode(tokens[-_STOP_TEXT_TOKENS:])
            if any(stop in recent for stop in sampling.stop_texts):
                return True
        return False if len(tokens) >= sampling.max_tokens else None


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
