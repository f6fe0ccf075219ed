import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.valuation.change_point import posterior
from prm_factory.valuation.labels import Counts, Label, label_by_any, label_by_drop

SIGNS = {Label.CORRECT: "+", Label.INCORRECT: "-", Label.UNCERTAIN: "?"}


def labelled(rule, outcomes, passed, k=64):
    """An outcome is a number of successes, or (successes, cut off). The first is the bare problem's."""
    pairs = [outcome if isinstance(outcome, tuple) else (outcome, 0) for outcome in outcomes]
    labels = rule([Counts(wins, k - wins - cut, cut) for wins, cut in pairs], passed)
    return "".join(SIGNS[label] for label in labels.steps), labels.first_error


@pytest.mark.parametrize(
    ("outcomes", "passed", "signs", "first_error"),
    [
        ([58, 60, 3, 2], False, "+---", 2),
        ([3, 60, 3], False, "+--", 2),
        ([60, 3, 0], False, "---", 1),
        ([50, 60, 64], False, "++-", 3),
        ([16, 12, 30, 64], True, "++++", None),
        ([4, 3, 5, 40], True, "++++", None),  # low values on a hard problem are no drop
        ([60, 60, 3, 62], True, "+-++", 2),  # a repaired error
        ([0, 0, 0], False, "???", None),
        ([1, 0, 0, 0, 0, 0], False, "?????-", None),
        ([0, 0, 0], True, "??+", None),
        ([0, 40, 0], False, "+--", 2),
        ([58, 60, (0, 60), 0], False, "+?--", None),
        ([58, 60, (0, 2), 0], False, "+---", 2),
        ([(2, 60), 2, 2], False, "??-", None),
        ([(0, 64), (0, 64)], None, "??", None),
        ([58, 60, 0], None, "+-?", 2),
    ],
)
def test_labels_follow_the_drop(outcomes, passed, signs, first_error):
    assert labelled(label_by_drop, outcomes, passed) == (signs, first_error)


def test_without_rollouts_only_the_last_step_is_labelled():
    assert labelled(label_by_drop, [0, 0], False, k=0) == ("?-", None)
    assert labelled(label_by_drop, [0, 0], True, k=0) == ("?+", None)
    assert labelled(label_by_drop, [0], False, k=0) == ("-", 1)


def test_the_hard_estimate_takes_any_success():
    assert labelled(label_by_any, [58, 60, 3, 0], False) == ("++--", 3)
    assert labelled(label_by_any, [0, (0, 1), 0], False) == ("?--", None)


counts = st.builds(Counts, st.integers(0, 2000), st.integers(0, 2000), st.integers(0, 5), st.integers(0, 2))
verdicts = st.sampled_from([True, False, None])


@given(st.lists(counts, min_size=1, max_size=12), verdicts)
def test_the_posterior_is_one(counts, passed):
    successes, failures = np.array(counts, dtype=float).T[:2, None]
    [broken], [first_error] = posterior(successes, failures, passed, 0.12)
    assert ((first_error >= 0) & (first_error <= broken + 1e-6) & (broken <= 1 + 1e-9)).all()
    assert (broken <= first_error.cumsum() + 1e-6).all()
    assert first_error.sum() == pytest.approx(1, abs=1e-6) if passed is False else first_error.sum() <= 1 + 1e-6


@given(st.data(), verdicts, st.sampled_from([label_by_drop, label_by_any]))
def test_no_outcome_of_the_cut_off_rollouts_reverses_a_label(data, passed, rule):
    known = data.draw(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 24)), min_size=1, max_size=6))
    resolved = [wins + data.draw(st.integers(0, cut)) for wins, cut in known]
    before, after = labelled(rule, known, passed)[0], labelled(rule, resolved, passed)[0]
    assert all({old, new} != {"+", "-"} for old, new in zip(before, after, strict=True))


@given(st.lists(counts, min_size=1, max_size=8), verdicts, st.sampled_from([label_by_drop, label_by_any]))
def test_the_first_error_is_the_first_incorrect_step(counts, passed, rule):
    labels = rule(counts, passed)
    assert len(labels.steps) == len(counts)
    assert labels.first_error is None or labels.first_error == labels.steps.index(Label.INCORRECT) + 1
