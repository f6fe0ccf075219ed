"""The one call that every engine answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

Tokens = tuple[int, ...]


@dataclass(frozen=True, slots=True)
class Sampling:
    """All that shapes the distribution. Engines switch every other filter and penalty off."""

    temperature: float
    top_p: float
    top_k: int  # 0 keeps every token
    max_tokens: int
    stop_tokens: frozenset[int] = frozenset()
    stop_texts: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    prompt: Tokens
    seeds: Mapping[int, int]  # sample number -> seed; one completion is drawn for each
    sampling: Sampling


@dataclass(frozen=True, slots=True)
class Completion:
    sample: int
    tokens: Tokens  # as sampled, so a stop token or stop text may end them
    finished: bool  # false when the token limit cut it off


Deliver = Callable[[Sequence[Completion]], None]


class Engine(ABC):
    context_length: int  # the most tokens that a prompt and its completion may have together
    capacity: int  # how many samples in flight keep the engine busy

    @abstractmethod
    async def generate(self, request: Request, deliver: Deliver) -> None:
        """Hand each completion to `deliver` once, as soon as it ends, and return after the last.

        Many calls may run at once. `deliver` runs on the event loop, so that a completion can be stored
        before its siblings end. Cancelling the call drops the samples that are still running.
        """

    @abstractmethod
    async def close(self) -> None:
        """Release the model or the connections."""


def is_room_enough(room: int, max_tokens: int) -> bool:
    """With less of the context left, a sample would only be cut off."""
    return room >= min(32, max_tokens)
