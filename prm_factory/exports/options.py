"""What to export."""

from collections.abc import Sequence
from dataclasses import dataclass

FORMATS = (
    "stepwise",
    "dpo",
    "kto",
    "math-shepherd",
    "prm800k",
    "processbench",
    "llamafactory",
    "ranked",
    "sft",
    "debug",
    "verl",
    "grpo",
    "groups",
)


@dataclass(frozen=True, slots=True)
class ExportOptions:
    format: str = "dpo"
    parquet: bool = False
    test_share: float = 0.0
    all_steps: bool = False
    consensus: bool = False
    pass_rate: Sequence[float] | None = None  # the lowest and the highest
