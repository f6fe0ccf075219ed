"""How a reward model is trained."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class TrainOptions:
    model: str | None = None
    kind: str = "process"
    labels: str = "hard"
    all_steps: bool = False
    consensus: bool = False
    lora: int | None = None  # the rank
    epochs: float = 1.0
    learning_rate: float | None = None
    batch_size: int = 8
    accumulate: int = 1
    max_length: int = 2048
    save_memory: bool = False
    seed: int = 0

    @property
    def rate(self) -> float:
        return self.learning_rate or (2e-4 if self.lora else 2e-5)
