"""How responses are paired."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Pairing:
    max_pairs: int = 4
    rejected: str = "near"
    soft_pairs: bool = False
    step_pairs: bool = False
