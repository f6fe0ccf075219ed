"""Rules that turn rollout counts into step labels."""

from collections.abc import Callable, Sequence
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from prm_factory.valuation.change_point import USUAL_RECOVERY, Floats, posterior

_SURE = 0.8


class Label(StrEnum):
    CORRECT = "correct"
    INCORRECT = "incorrect"
    UNCERTAIN = "uncertain"


class Counts(NamedTuple):
    """The outcomes of one prefix's rollouts."""

    successes: int = 0
    failures: int = 0
    cut_off: int = 0
    unchecked: int = 0  # finished, but the verifier could not decide

    @property
    def rollouts(self) -> int:
        return sum(self)

    @property
    def unknown(self) -> int:
        return self.cut_off + self.unchecked

    @property
    def value(self) -> float | None:
        return self.successes / self.rollouts if self.rollouts else None


class Labels(NamedTuple):
    steps: list[Label]
    first_error: int | None  # counted from 1; None when there is none or its place is not known


class Labelling(NamedTuple):
    """What a rule knows of the run."""

    cap: int = 0  # a search's k. It leaves steps with few rollouts or none, and their neighbours label them
    recovery: float = USUAL_RECOVERY


# `counts` holds the bare problem's rollouts and then each step's but the last, so it is as long as the steps.
Rule = Callable[[Sequence[Counts], bool | None, Labelling], Labels]

_BY_VERDICT = {True: Label.CORRECT, False: Label.INCORRECT, None: Label.UNCERTAIN}


def label_by_drop(counts: Sequence[Counts], passed: bool | None, run: Labelling = Labelling()) -> Labels:
    """A step is incorrect where the value has dropped, under every reading of the unknown rollouts."""
    chances = posterior(*readings(counts), passed, run.recovery)
    least, most = chances.broken.min(0), chances.broken.max(0)
    labels = []
    solved, enough = counts[0].successes, successes_needed(counts)
    for step, count in enumerate(counts[1:]):
        leads_on = count.successes or (run.cap and (passed or any(c.successes for c in counts[step + 1 :])))
        if (count.rollouts or run.cap) and solved >= enough and least[step] >= _SURE:
            labels.append(Label.INCORRECT)
        elif leads_on and most[step] <= 1 - _SURE:
            labels.append(Label.CORRECT)
        else:
            labels.append(Label.UNCERTAIN)
        solved += count.successes
    # When every rollout fails, the reference is as suspect as the solution.
    never_solved = any(count.rollouts for count in counts) and not solved and not passed
    labels.append(Label.UNCERTAIN if never_solved else _BY_VERDICT[passed])
    if Label.INCORRECT not in labels:
        return Labels(labels, None)
    first = labels.index(Label.INCORRECT)
    located = all(label is Label.CORRECT for label in labels[:first]) or chances.first_error[:, first].min() > 0.6
    return Labels(labels, first + 1 if located else None)


def label_by_any(counts: Sequence[Counts], passed: bool | None, run: Labelling = Labelling()) -> Labels:
    """Math-Shepherd's hard estimate: a step is correct when any rollout from it succeeds."""
    verdicts = [True if c.successes else False if c.failures and not c.unknown else None for c in counts[1:]] + [passed]
    if run.cap:  # as in a bisection: sound up to the last success, and wrong from the first k failures after it
        sound = max((step for step, verdict in enumerate(verdicts, 1) if verdict), default=0)
        dead = [
            verdict is False and count.rollouts >= run.cap for verdict, count in zip(verdicts, counts[1:], strict=False)
        ]
        verdicts[:-1] = [
            True if step < sound else False if any(dead[sound : step + 1]) else None for step in range(len(dead))
        ]
    labels = [_BY_VERDICT[verdict] for verdict in verdicts]
    doubted = [number for number, label in enumerate(labels, 1) if label is not Label.CORRECT]
    return Labels(labels, doubted[0] if doubted and labels[doubted[0] - 1] is Label.INCORRECT else None)


RULES: dict[str, Rule] = {"drop": label_by_drop, "any": label_by_any}


def successes_needed(counts: Sequence[Counts]) -> int:
    """Without a few before a step there is nothing to drop from: 1 of 64 and then 0 of 64 is chance."""
    return min(3, max(1, counts[0].rollouts // 4))


def readings(counts: Sequence[Counts]) -> tuple[Floats, Floats]:
    """Successes and failures by [reading, prefix].

    A drop is steepest when the unknown rollouts succeed before some step and fail from there on, and flattest
    the other way round. A lone dip or peak is the extreme for a step that is later repaired.
    """
    successes, failures, cut_off, unchecked = np.array(counts, dtype=float).T[:, None]
    if not (unknown := cut_off + unchecked).any():
        return successes, failures
    succeed = np.vstack([np.tri(len(counts)), np.eye(len(counts))])
    lucky = np.vstack([succeed, 1 - succeed]) * unknown
    return successes + lucky, failures + unknown - lucky
