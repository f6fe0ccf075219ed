"""Chosen and rejected pairs among one task's distinct candidates."""

import math
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest
from typing import NamedTuple
from zlib import crc32

from prm_factory.preferences.candidate import Candidate
from prm_factory.preferences.options import Pairing
from prm_factory.preferences.soft import beats, gaps, soft_scores
from prm_verifiers import Status

_LENGTH_RATIO = 2
# Nearest to a right answer first. Any other failure comes between the two ends.
_NEAR = (Status.WRONG_ANSWER, Status.TIMEOUT, Status.RUNTIME_ERROR)
_FAR = (Status.NO_ENTRY_POINT, Status.SYNTAX_ERROR, Status.NO_ANSWER)


class Pair(NamedTuple):
    chosen: Candidate
    rejected: Candidate
    chosen_score: float
    rejected_score: float
    aspect: str
    shared_prefix: str = ""
    steps: tuple[str, str] = ("", "")  # where a step pair's two sides part
    judges: str = ""  # who decided it, if no verifier did


def best_first(candidates: Sequence[Candidate]) -> dict[Candidate, float]:
    """Those that pass, with their soft scores."""
    scores = soft_scores([candidate for candidate in candidates if candidate.passed])
    return dict(sorted(scores.items(), key=lambda item: -item[1]))


def tied_for_best(candidates: Sequence[Candidate]) -> list[Candidate]:
    scores = best_first(candidates)
    top = max(scores.values(), default=0)
    return [candidate for candidate, score in scores.items() if score == top]


def hard_pairs(candidates: Sequence[Candidate], pairing: Pairing, favoured: Collection[str] = ()) -> list[Pair]:
    """`favoured` has the forms of the candidates that a judge put first."""
    failing = [candidate for candidate in candidates if not candidate.passed]
    if not failing or not (best := tied_for_best(candidates)):
        return []
    best = [candidate for candidate in best if candidate.form in favoured] or best
    if pairing.rejected == "any":
        chosen, rejected = best[0], sorted(failing, key=lambda candidate: crc32(candidate.text.encode()))
    else:
        # Among equals, one for which length gives least away.
        chosen = max(best, key=lambda one: min(pairing.max_pairs, sum(_is_alike(one, other) for other in failing)))
        alike = [candidate for candidate in failing if _is_alike(chosen, candidate)]
        rejected = _varied(alike, chosen) if alike else [min(failing, key=lambda other: _length_gap(chosen, other))]
    return [Pair(chosen, candidate, 1.0, 0.0, "correctness") for candidate in rejected[: pairing.max_pairs]]


def soft_pairs(candidates: Sequence[Candidate], pairing: Pairing) -> list[Pair]:
    scores = best_first(candidates)
    pairs = []
    for rejected in reversed(scores):
        if chosen := next((one for one in scores if scores[one] > scores[rejected] and beats(one, rejected)), None):
            aspect = max((found := gaps(chosen, rejected)), key=found.__getitem__)
            pairs.append(Pair(chosen, rejected, scores[chosen], scores[rejected], aspect))
    return pairs[: pairing.max_pairs]


def _varied(failing: Sequence[Candidate], chosen: Candidate) -> list[Candidate]:
    """The nearest miss of each kind of failure, then the second nearest of each, and so on."""
    by_kind: dict[Status, list[Candidate]] = {}
    for candidate in sorted(failing, key=lambda c: (-c.verdict.pass_fraction, _distance(c), _length_gap(chosen, c))):
        by_kind.setdefault(candidate.verdict.status, []).append(candidate)
    return [candidate for candidate in chain.from_iterable(zip_longest(*by_kind.values())) if candidate]


def _distance(candidate: Candidate) -> int:
    order = (*_NEAR, None, *_FAR)
    return order.index(candidate.verdict.status if candidate.verdict.status in order else None)


def _is_alike(one: Candidate, other: Candidate) -> bool:
    return len(one.text) <= _LENGTH_RATIO * len(other.text) and len(other.text) <= _LENGTH_RATIO * len(one.text)


def _length_gap(one: Candidate, other: Candidate) -> float:
    return abs(math.log((len(one.text) + 1) / (len(other.text) + 1)))
