from itertools import combinations
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.evaluation.best_of import Entrant, best_of, majority, pass_at
from prm_factory.evaluation.first_errors import evaluation, first_below, step_auc
from prm_tasks.labelled import Labelled

ANSWERS = st.none() | st.integers(0, 2)
ENTRANTS = st.lists(
    st.builds(lambda score, answer: Entrant(score, answer == 0, answer), st.integers(0, 3), ANSWERS),
    min_size=1,
    max_size=6,
)


@given(ENTRANTS, st.data())
def test_best_of_n_is_the_mean_over_all_subsets_and_nothing_beats_pass_at_n(entrants, data):
    n = data.draw(st.integers(1, len(entrants)))
    picks = [
        fmean(e.passed for e in subset if e.score == max(subset).score)
        for subset in combinations([e._replace(answer=0) for e in entrants], n)
    ]
    assert best_of(entrants, n) == pytest.approx(fmean(picks))
    assert max(best_of(entrants, n), majority(entrants, n)) <= pass_at(entrants, n) + 1e-9
    assert majority(entrants, 1) == pytest.approx(pass_at(entrants, 1))


def test_a_tied_vote_is_shared_and_no_answer_has_no_vote():
    assert majority([Entrant(0, answer == 0, answer) for answer in (0, 1, None, None)], 4) == 0.5


def test_the_first_low_score_is_the_first_error():
    assert [first_below(scores, 0.5) for scores in ([0.9, 0.2, 0.1], [0.9, 0.5], [0.9, None], [0.1, None])] == [
        2,
        0,
        None,
        1,
    ]


def test_f1_is_processbenchs():
    def solution(name, error):
        return Labelled(f"{name}-1", "Q", [*"abcd"], [], error)

    outcomes = [(solution("gsm8k", 2), found) for found in (2, 2, 2, 1)] + [
        (solution("math", 0), found) for found in (0, None)
    ]
    found = evaluation(outcomes)
    assert (found["f1"], found["no_opinion"], found["guessing_f1"]) == (0.6, 1, 0.2222)
    assert [(name, subset["solutions"], subset["f1"]) for name, subset in found["subsets"].items()] == [
        ("gsm8k", 4, None),
        ("math", 2, None),
    ]
    assert step_auc([solution("a", 2), solution("a", 0)], [[0.9, 0.5, 0, 0], [0.8, 0.7, 0.4, None]]) == 0.75
