"""The class balance of KTO labels, and the weights that correct it."""

from dataclasses import dataclass

# TRL wants the weighted desirable rows to come to between 1 and 4/3 of the weighted undesirable ones.
_LOWEST, _HIGHEST = 1.0, 4 / 3


@dataclass(slots=True)
class KtoBalance:
    desirable: int = 0
    undesirable: int = 0

    def add(self, label: bool) -> None:
        self.desirable += label
        self.undesirable += not label

    def as_record(self) -> dict[str, float]:
        """The smaller class is weighted up, to the middle of that range."""
        weight = 1.0
        if self.desirable and self.undesirable and not _LOWEST <= self.desirable / self.undesirable <= _HIGHEST:
            weight = (_LOWEST + _HIGHEST) / 2 * self.undesirable / self.desirable
        weights = {"desirable_weight": round(max(weight, 1), 3), "undesirable_weight": round(max(1 / weight, 1), 3)}
        return {"desirable": self.desirable, "undesirable": self.undesirable, **weights}
