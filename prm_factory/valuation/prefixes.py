"""The token sequences that rollouts start from, and their seeds."""

from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from struct import pack

from prm_factory.engines.base import Tokens


@dataclass(frozen=True)
class Prefix:
    tokens: Tokens  # the task's prompt, then the start of the assistant's turn
    text: str  # the assistant's part

    @cached_property
    def digest(self) -> bytes:
        """Equal tokens are one prefix, whichever solution or task they come from."""
        return blake2b(pack(f"<{len(self.tokens)}I", *self.tokens), digest_size=16).digest()

    def seed(self, run_seed: int, sample: int) -> int:
        """Hashed, because engines add to a seed: neighbouring seeds would repeat each other's samples."""
        return int.from_bytes(blake2b(b"%b %d %d" % (self.digest, run_seed, sample), digest_size=8).digest()) >> 1
