"""What to keep."""

from collections.abc import Sequence
from dataclasses import dataclass

from prm_factory.errors import UsageError


@dataclass(frozen=True, slots=True)
class CurateOptions:
    pairs: str = "best"
    by_aspect: bool = False
    against: Sequence[str] | None = None
    gap: Sequence[float] | None = None
    length_ratio: Sequence[float] | None = None
    normalise_length: bool = False
    similarity: float = 0.8
    top: float | None = None
    mix: Sequence[float] | None = None  # large, medium, small
    margin_edges: Sequence[float] | None = None
    cap: Sequence[tuple[str | None, int]] | None = None  # None stands for each domain that is not named
    domain_field: str | None = None
    reference_model: str | None = None
    perplexity_sample: int = 1000

    def __post_init__(self) -> None:
        for name in ("gap", "length_ratio", "margin_edges"):
            if (window := getattr(self, name)) and window[0] > window[1]:
                raise UsageError(f"--{name.replace('_', '-')} takes the lower end first")
        if self.mix and self.top:
            raise UsageError("--top and --mix are two ways to select by margin; give one")
        if self.mix and not any(self.mix):
            raise UsageError("--mix needs a share above 0")
