import math
from collections import Counter
from itertools import permutations
from random import Random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.curation import filters
from prm_factory.curation.conflicts import conflicts_in
from prm_factory.curation.overlap import EvaluationSet
from prm_factory.preferences.ordering import ordered_pairs
from prm_factory.stats import Share, kappa
from support import read_jsonl, shared_file

MARGINS = st.lists(st.floats(-50, 50) | st.just(math.nan), min_size=1, max_size=40).map(np.array)


@given(MARGINS, st.floats(0.01, 100))
def test_a_sources_scale_does_not_matter_and_its_sign_does(margins, scale):
    margins = margins.round(3)
    chances = filters.posterior([margins])
    np.testing.assert_allclose(filters.posterior([margins * scale]), chances)
    np.testing.assert_allclose(filters.posterior([-margins]), 1 - chances)


def test_sources_that_agree_beat_one_that_shouts():
    agreed, split, silent = filters.posterior([np.array([1, 3, np.nan]), np.array([100, -200, np.nan])])
    assert agreed > split > 0.5 and math.isnan(silent)


@given(MARGINS, st.floats(0.01, 1))
def test_the_top_share_is_the_top(chances, share):
    out, known = filters.below_top_share(chances, share), ~np.isnan(chances)
    assert not out[~known].any() and 0 <= (known & ~out).sum() - share * known.sum() + 1e-6 < 1 + 1e-6
    assert chances[out].max(initial=-99) <= chances[known & ~out].min(initial=99)


@given(st.tuples(*[st.integers(1, 300)] * 3))
def test_a_mix_is_as_large_as_its_scarcest_band_allows(sizes):
    bands = np.repeat([0, 1, 2, -1], [*sizes, 5])
    kept = Counter(bands[~filters.beyond_mix(bands, (30, 50, 20))].tolist())
    unit = min(size / share for size, share in zip(sizes, (30, 50, 20), strict=True))
    assert kept[-1] == 5 and [kept[band] for band in range(3)] == pytest.approx(
        [30 * unit, 50 * unit, 20 * unit], abs=0.51
    )


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), max_size=9))
def test_conflicts_match_a_search_by_hand(edges):
    texts = np.array(edges, np.uint64).reshape(-1, 2)
    found = conflicts_in(np.zeros(len(edges), np.uint64), texts, np.zeros(len(edges), bool))
    one_way = {(a, b) for a, b in edges if (b, a) not in edges}
    circles = [set(zip(c, c[1:] + c[:1], strict=True)) for size in (3, 4) for c in permutations(range(4), size)]
    assert found.contradictory.tolist() == [a != b and (b, a) in edges for a, b in edges]
    assert found.cyclic.tolist() == [any(edge in circle <= one_way for circle in circles) for edge in edges]


@given(st.lists(st.none() | st.integers(0, 3), max_size=6), st.sampled_from(["all", "best", "extremes"]))
def test_pairs_are_strictly_ordered(standings, which):
    pairs, known = ordered_pairs(standings, which), {s for s in standings if s is not None}
    assert all(standings[better] > standings[worse] for better, worse in pairs)
    assert bool(pairs) == (len(known) > 1)


def test_known_statistics():
    assert Share(8, 10).interval == pytest.approx((0.4902, 0.9433), abs=1e-4)
    assert kappa({(1, 1): 40, (1, -1): 10, (-1, 1): 10, (-1, -1): 40}) == 0.6
    assert (kappa({(1, 1): 9}), kappa({(0, 0): 9}), kappa({})) == (1, None, None)


def asks(evaluation, text):
    return evaluation.overlaps([{"role": "user", "content": text}])


def test_overlap_ignores_case_spacing_and_shared_instructions():
    instruction = " Think step by step, check each of your results, and put the final answer in a box at the very end."
    items = [
        "What is 12 + 30 * 7, rounded down?",
        "小明有五个苹果，又买了三个，一共有几个？",
        "Name a prime number above fifty.",
    ]
    evaluation = EvaluationSet([*(item + instruction for item in items), "Hi there"])
    assert asks(evaluation, f"WHAT  is 12+30*7,\nrounded down{instruction}")
    assert asks(evaluation, "请回答： 小明有五个苹果, 又买了三个, 一共有几个?")
    assert asks(evaluation, "hi  THERE!\n\nBe brief.")
    assert not asks(evaluation, f"What is the capital of Peru?{instruction}")
    assert asks(EvaluationSet(["What is 17*23?"]), "Question: what is 17 * 23?")
    assert asks(EvaluationSet(["《State-of-the-art》 means what?"]), "State of the art means what")
    assert not asks(evaluation, "Hi there, how do magnets work?")


@pytest.mark.parametrize(("name", "field"), [("gsm8k_test", "question"), ("math500", "problem")])
def test_overlap_on_real_problems(name, field):
    problems = [row[field] for row in read_jsonl(shared_file(f"data/math/{name}.jsonl"))]
    Random(0).shuffle(problems)
    evaluation = EvaluationSet(problems[::2])
    assert all(asks(evaluation, f"Solve this.\n{'  '.join(text.upper().split())} Thanks!") for text in problems[::2])
    assert sum(asks(evaluation, text) for text in problems[1::2]) <= 1
