"""Responses to one request, the questions that they raise, and what a panel's answers come to."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from statistics import fmean
from typing import NamedTuple

from prm_factory.judging.options import Judge
from prm_factory.judging.questions import Question, comparison, rating
from prm_factory.judging.replies import Answer
from prm_factory.preferences.ordering import ordered_pairs

OVERALL = "overall"

Hear = Callable[[Judge, Question], Answer]
Places = tuple[int, int]

_FIRST_WINS = {"A": 1, "B": -1, "C": 0}
_PRIOR_WINS = 0.05  # keeps an unbeaten response's strength finite


class Ballot(NamedTuple):
    """What one judge made of two responses."""

    vote: int | None  # 1 for the first, -1 for the second, 0 for a tie; None if it gave no steady verdict
    answers: tuple[Answer, Answer]  # to the two orders, or of the two ratings


class Preferred(NamedTuple):
    chosen: int
    rejected: int
    chosen_score: float
    rejected_score: float


@dataclass(frozen=True, slots=True)
class Finding:
    """The panel's view of one aspect."""

    ballots: dict[Places, dict[str, Ballot]]  # by the two responses, then by judge
    scores: list[float | None]
    preferred: list[Preferred]
    ratings: list[dict[str, Answer]] | None = None  # by response, then by judge; None if they were compared

    def votes_on(self, pair: Preferred) -> dict[str, str]:
        sign = 1 if pair.chosen < pair.rejected else -1
        ballots = self.ballots[min(pair.chosen, pair.rejected), max(pair.chosen, pair.rejected)]
        words = {sign: "chosen", -sign: "rejected", 0: "tie"}
        return {name: words[ballot.vote] for name, ballot in ballots.items() if ballot.vote is not None}


@dataclass(frozen=True, slots=True)
class Contest:
    request: str
    responses: Sequence[str]  # distinct
    reference: str = ""
    rubric: Mapping[str, str] | None = None  # without one, responses are compared two at a time
    opponents: int = 8

    def questions(self) -> Iterator[Question]:
        if self.rubric is None:
            yield from (question for places in self._matches() for question in self._both_orders(*places))
        elif len(self.responses) > 1:
            yield from (question for aspect in self.rubric for question in self._ratings(aspect))

    def findings(self, panel: Sequence[Judge], hear: Hear, which_pairs: str = "all") -> dict[str, Finding]:
        if len(self.responses) < 2:
            return {}
        if self.rubric is None:
            return {OVERALL: self._compared(panel, hear, which_pairs)}
        return {aspect: self._rated(aspect, panel, hear, which_pairs) for aspect in self.rubric}

    def _matches(self) -> list[Places]:
        """Every two, or in a long list those that are near each other on a ring."""
        count, reach = len(self.responses), (self.opponents + 1) // 2
        return [(i, j) for i, j in combinations(range(count), 2) if min(j - i, count - j + i) <= reach]

    def _both_orders(self, one: int, other: int) -> Iterator[Question]:
        for first, second in (one, other), (other, one):
            yield comparison(self.request, self.reference, self.responses[first], self.responses[second])

    def _ratings(self, aspect: str) -> list[Question]:
        criteria = (self.rubric or {})[aspect]
        return [rating(self.request, self.reference, text, aspect, criteria) for text in self.responses]

    def _compared(self, panel: Sequence[Judge], hear: Hear, which_pairs: str) -> Finding:
        ballots, support = {}, {}
        whole = sum(judge.weight for judge in panel)
        for places in self._matches():
            shown, swapped = self._both_orders(*places)
            cast = ballots[places] = {j.name: _steady(hear(j, shown), hear(j, swapped)) for j in panel}
            shares = {v: sum(j.weight for j in panel if cast[j.name].vote == v) / whole for v in (1, -1, 0)}
            support[places], support[places[::-1]] = (shares[1], shares[0]), (shares[-1], shares[0])
        points = tuple((places, won + tied / 2) for places, (won, tied) in support.items())
        scores = list(_strengths(len(self.responses), points))
        # A win needs a majority of the votes cast, and must agree with the ranking, so that no cycle is written.
        wins = [
            Preferred(better, worse, round(won, 4), round(lost, 4))
            for better, worse in ordered_pairs(scores, "all")
            if (better, worse) in support
            and (won := support[better, worse][0])
            > (lost := support[worse, better][0]) + support[better, worse][1] + 1e-9
        ]
        of_the_best = [pair for pair in wins if pair.chosen == wins[0].chosen]
        return Finding(ballots, scores, {"all": wins, "best": of_the_best, "extremes": of_the_best[-1:]}[which_pairs])

    def _rated(self, aspect: str, panel: Sequence[Judge], hear: Hear, which_pairs: str) -> Finding:
        ratings = [{judge.name: hear(judge, question) for judge in panel} for question in self._ratings(aspect)]
        ballots = {
            (i, j): {name: _higher(ratings[i][name], ratings[j][name]) for name in ratings[i]}
            for i, j in combinations(range(len(ratings)), 2)
        }
        scores = [_mean_rating(answers, panel) for answers in ratings]
        preferred = []
        for better, worse in ordered_pairs(scores, which_pairs):
            # Only judges who rated both count, or a strict judge's silence would pass for a preference.
            both = [
                judge for judge in panel if ratings[better][judge.name].verdict and ratings[worse][judge.name].verdict
            ]
            high, low = _mean_rating(ratings[better], both), _mean_rating(ratings[worse], both)
            if high is not None and low is not None and high > low:
                preferred.append(Preferred(better, worse, high, low))
        return Finding(ballots, scores, preferred, ratings)


def _steady(shown: Answer, swapped: Answer) -> Ballot:
    agree = shown.verdict and swapped.verdict and _FIRST_WINS[shown.verdict] == -_FIRST_WINS[swapped.verdict]
    return Ballot(_FIRST_WINS[shown.verdict] if agree and shown.verdict else None, (shown, swapped))


def _higher(one: Answer, other: Answer) -> Ballot:
    gap = int(one.verdict) - int(other.verdict) if one.verdict and other.verdict else None
    return Ballot(None if gap is None else (gap > 0) - (gap < 0), (one, other))


def _mean_rating(answers: Mapping[str, Answer], panel: Sequence[Judge]) -> float | None:
    given = [(int(verdict), judge.weight) for judge in panel if (verdict := answers[judge.name].verdict)]
    return round(fmean(*zip(*given, strict=True)), 4) if given else None


@lru_cache(4096)  # short lists have few outcomes
def _strengths(count: int, wins: tuple[tuple[Places, float], ...]) -> list[float | None]:
    """Bradley-Terry log strengths. A response on which no vote was cast has none."""
    import choix
    import numpy as np

    matrix = np.zeros((count, count))
    for places, won in wins:
        matrix[places] = won
    strengths: list[float | None] = [None] * count
    if len(heard := np.flatnonzero(matrix.sum(0) + matrix.sum(1))):
        fitted = choix.ilsr_pairwise_dense(matrix[np.ix_(heard, heard)], _PRIOR_WINS, max_iter=10_000, tol=1e-7)
        for place, strength in zip(heard, fitted, strict=True):
            strengths[place] = round(float(strength), 4) + 0.0
    return strengths
