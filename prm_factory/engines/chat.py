"""Messages in, one reply out: all that a judge needs of a model."""

from typing import NamedTuple, Protocol

from prm_factory.engines.base import Completion, Engine, Request, Sampling, is_room_enough
from prm_factory.engines.codec import Codec
from prm_factory.errors import UnusablePrompt
from prm_tasks import Message


class Reply(NamedTuple):
    text: str
    finished: bool
    token_count: int


class Chat(Protocol):
    capacity: int  # how many replies in flight keep it busy

    async def reply(self, messages: list[Message], seed: int) -> Reply:
        """Raises `UnusablePrompt` if these messages cannot be answered, though others can."""

    async def close(self) -> None: ...


class EngineChat:
    def __init__(self, engine: Engine, codec: Codec, temperature: float, max_tokens: int) -> None:
        self._engine, self._codec, self._temperature, self._max_tokens = engine, codec, temperature, max_tokens
        self.capacity = engine.capacity

    async def reply(self, messages: list[Message], seed: int) -> Reply:
        codec, completions = self._codec, list[Completion]()
        prompt = codec.prompt(messages)
        room = min(self._max_tokens, self._engine.context_length - len(prompt))
        if not is_room_enough(room, self._max_tokens):
            raise UnusablePrompt(f"too long: {len(prompt)} tokens, in a context of {self._engine.context_length}")
        sampling = Sampling(self._temperature, 1.0, 0, room, codec.stop_tokens, codec.stop_texts)
        await self._engine.generate(Request(prompt, {0: seed}, sampling), completions.extend)
        return Reply(*codec.read(prompt, completions[0]), len(completions[0].tokens))

    async def close(self) -> None:
        await self._engine.close()
