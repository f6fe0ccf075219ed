import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.valuation.budgets import PLANNERS, Search
from prm_factory.valuation.change_point import by_first_error, posterior
from prm_factory.valuation.labels import Counts, Label, Labelling, label_by_drop
from prm_factory.valuation.recovery import estimate_recovery

CHANCES = st.lists(st.sampled_from([0, 0.1, 0.5, 1]), min_size=1, max_size=7)


@given(CHANCES, st.integers(1, 9), st.sampled_from([0, 0.3, 1]), st.integers(1, 7), st.sampled_from(list(PLANNERS)))
def test_a_search_ends_within_its_cap_and_its_context(values, k, cut_off, fitting, budget):
    chance, counts = np.random.default_rng(0), [Counts()] * len(values)
    costs = [len(values) - place if place < fitting else math.inf for place in range(len(values))]
    while probe := PLANNERS[budget](Search(counts, costs, k, 0.12)):
        have, value = counts[probe.prefix], values[probe.prefix]
        assert have.rollouts < probe.rollouts <= k and probe.prefix < fitting
        more = chance.multinomial(
            probe.rollouts - have.rollouts, [value * (1 - cut_off), (1 - value) * (1 - cut_off), cut_off]
        )
        counts[probe.prefix] = Counts(*(more + have[:3]).tolist())
    labels = label_by_drop(counts, False, Labelling(k)).steps
    if not any(count.successes for count in counts):
        assert set(labels[:-1]) <= {Label.UNCERTAIN}


@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=1, max_size=6), st.data())
def test_the_planners_forecast_is_the_label_models(counts, data):
    """Updating by the forecast of one more success must give the posterior that the labels would then use."""
    from prm_factory.valuation.change_point import VALUES

    successes, failures = np.array(counts, dtype=float).T
    place = data.draw(st.integers(0, len(counts) - 1))
    [before] = posterior(successes[None], failures[None], False, 0.12).first_error
    chances, values = by_first_error(successes, failures, 0.12)
    np.testing.assert_allclose(chances, before, atol=1e-6)
    updated = before * (values[place] @ VALUES)
    successes[place] += 1
    [after] = posterior(successes[None], failures[None], False, 0.12).first_error
    np.testing.assert_allclose(updated / updated.sum(), after, atol=1e-6)


def test_a_few_solutions_leave_the_usual_recovery_rate():
    fatal = [Counts(60, 4), Counts(60, 4), Counts(0, 64)]
    assert estimate_recovery([]) == estimate_recovery([fatal] * 2) == 0.12
    assert estimate_recovery([fatal] * 40) == 0.01
    assert estimate_recovery([[*fatal[:2], Counts(20, 44)]] * 40) > 0.2
