"""Finds a good next step among the rollouts from the place where a solution went wrong."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from prm_factory.valuation.steps import split_steps

_NO_MERGING = 10_000


class Continuation(NamedTuple):
    text: str
    first_step: str


def better_continuation(
    rollouts: Sequence[tuple[str, bool | None]], bad_step: str, separator: str | None
) -> Continuation | None:
    """A rollout that passed, by the first step that passed most often. One that mostly failed, passed by luck."""
    steps = {text: split_steps(text, _NO_MERGING, separator)[0].text.strip() for text, _ in rollouts}
    margin: Counter[str] = Counter()
    for text, passed in rollouts:
        margin[steps[text]] += 1 if passed else -1 if passed is False else 0
    # A bad step may be several lines that were merged, so one that it begins with says nothing.
    good = [text for text, passed in rollouts if passed and margin[steps[text]] > 0]
    good = [text for text in good if not bad_step.strip().startswith(steps[text])]
    best = max(good, key=lambda text: margin[steps[text]], default=None)
    return None if best is None else Continuation(best, steps[best])
