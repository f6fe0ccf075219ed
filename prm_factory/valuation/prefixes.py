"""The token sequences that rollouts start from, and their seeds."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from struct import pack, unpack

from prm_factory.engines.base import Tokens


@dataclass(frozen=True)
class Prefix:
    tokens: Tokens  # the task's prompt, then the start of the assistant's turn
    text: str  # the assistant's part

    def __hash__(self) -> int:
        return hash(self.digest)  # a tuple's hash would be worked out anew each time

    @cached_property
    def digest(self) -> bytes:
        """Equal tokens are one prefix, whichever solution or task they come from."""
        return blake2b(pack_tokens(self.tokens), digest_size=16).digest()

    def seed(self, run_seed: int, sample: int) -> int:
        """Hashed, because engines add to a seed: neighbouring seeds would repeat each other's samples."""
        return int.from_bytes(blake2b(b"%b %d %d" % (self.digest, run_seed, sample), digest_size=8).digest()) >> 1


def pack_tokens(tokens: Tokens) -> bytes:
    return pack(f"<{len(tokens)}I", *tokens)


def unpack_tokens(packed: bytes) -> Tokens:
    return unpack(f"<{len(packed) // 4}I", packed)
