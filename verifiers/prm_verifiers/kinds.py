"""What the verifier of each kind of task provides, and what it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from prm_sandbox import Limits, Sandbox
from prm_verifiers.verdict import Verdict

LONGEST_RESPONSE = 1_000_000  # characters

# A verdict, or the work in a sandbox that is left to do for it.
Prepared = Verdict | Callable[[], Verdict]


@dataclass(frozen=True, slots=True)
class Context:
    sandbox: Callable[[str | None], Sandbox]  # opened on first use; with a folder, one whose runs may read it
    limits: Limits
    databases: str | None
    sql_rules: str
    model_modules: tuple[str, ...]  # from which a task may name a Pydantic model


class KindModule(Protocol):
    def prepare(self, spec: Any, response: str, context: Context) -> Prepared: ...

    def fault(self, spec: Any, context: Context) -> str | None:
        """Why the task cannot be trusted to judge a response. This may run its reference."""

    def request(self, spec: Any, problem: str, context: Context) -> str:
        """The problem with all that a model needs to know."""

    def normal_form(self, spec: Any, answer: str) -> str:
        """Equal for two answers that differ only in how they are written."""


def verdict_of(prepared: Prepared) -> Verdict:
    return prepared if isinstance(prepared, Verdict) else prepared()
