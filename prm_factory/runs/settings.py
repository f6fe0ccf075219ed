"""What decides a run's results, and which of it may change when the run is resumed."""

from dataclasses import dataclass

from prm_factory.errors import UsageError
from prm_sandbox import Limits

DEFAULT_INSTRUCTION = 'Solve the problem step by step, then end with "The answer is:" and the final answer.'

_FIXED = ("model", "tokenizer", "temperature", "top_p", "top_k", "max_tokens", "seed", "instruction", "chat_template")
_GROWING = ("k", "n")
_PLACING = ("separator", "max_steps", "budget")
_CHECKING = ("cpu_seconds", "memory_mb", "output_mb", "databases", "sql_rules")


@dataclass(frozen=True, slots=True)
class Settings:
    """Stored by field name, so a new field needs a default that describes older runs."""

    model: str | None = None
    tokenizer: str | None = None
    k: int = 64
    n: int = 2
    temperature: float = 0.8
    top_p: float = 1.0
    top_k: int = 0
    max_tokens: int = 1024
    seed: int = 0
    instruction: str = DEFAULT_INSTRUCTION
    chat_template: bool = True
    separator: str | None = None
    max_steps: int = 16
    budget: str = "full"
    rule: str = "drop"
    cpu_seconds: float = Limits().cpu_seconds
    memory_mb: float = Limits().memory_mb
    output_mb: float = Limits().output_mb
    databases: str | None = None
    sql_rules: str = "default"

    @property
    def is_sparse(self) -> bool:
        """Whether k is only a cap."""
        return self.k > 0 and self.budget != "full"

    def check_resumes(self, stored: "Settings") -> None:
        """Refuse to mix samples from two distributions, or to replace labels with worse ones."""
        refused = [name for name in _FIXED if getattr(self, name) != getattr(stored, name)]
        refused += [name for name in _GROWING if getattr(self, name) < getattr(stored, name)]
        if refused:
            changes = [
                f"--{name.replace('_', '-')} {getattr(stored, name)!r} (now {getattr(self, name)!r})"
                for name in refused
            ]
            raise UsageError(f"this run was sampled with {', '.join(changes)}; keep that, or use another --out")

    def checking_only(self) -> "Settings":
        """A resumed run keeps these unless they are given, since losing one would cost it its verdicts."""
        return Settings(**{name: getattr(self, name) for name in _CHECKING})

    def values_like(self, stored: "Settings") -> bool:
        return all(getattr(self, name) == getattr(stored, name) for name in (*_FIXED, *_GROWING, *_PLACING, *_CHECKING))
