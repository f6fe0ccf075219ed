import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.preferences.candidate import Candidate, distinct
from prm_factory.preferences.kto import KtoBalance
from prm_factory.preferences.options import Pairing
from prm_factory.preferences.pairs import best_first, hard_pairs, soft_pairs
from prm_factory.preferences.step_pairs import better_continuation
from prm_tasks import parse_task
from prm_verifiers import Check, Execution, Findings, Status, Verdict, normal_form


def candidate(status=Status.PASSED, length=10, form=None, cpu=0.01, memory=15.0, lint=0, naming=0, tests_passed=0):
    tests = (Check(Status.PASSED),) * tests_passed + (Check(status),)
    findings = Findings(lint, naming) if status is Status.PASSED else None
    verdict = Verdict(status, str(length % 2), "", Execution(tests, cpu, memory, "", ""), findings)
    return Candidate("x" * length, verdict, object() if form is None else form, "model")


_CANDIDATES = st.lists(
    st.builds(
        candidate,
        st.just(Status.PASSED) | st.sampled_from(Status),
        *(st.integers(0, 60), st.integers(0, 15), st.floats(0, 2), st.floats(10, 400)),
        *(st.integers(0, 3), st.integers(0, 2), st.integers(0, 2)),
    ),
    max_size=14,
)
_PAIRINGS = st.builds(Pairing, st.integers(1, 5), st.sampled_from(["near", "any"]))


@given(_CANDIDATES, _PAIRINGS)
def test_the_best_pass_is_chosen_over_real_and_distinct_failures(candidates, pairing):
    kept = distinct(candidates)
    pairs, scores = hard_pairs(kept, pairing), best_first(kept)
    assert len(pairs) <= pairing.max_pairs
    assert bool(pairs) == ({one.verdict.passed for one in kept} == {True, False})
    assert len({pair.rejected.form for pair in pairs}) == len(pairs)
    for pair in pairs:
        assert (pair.chosen.verdict.passed, pair.rejected.verdict.passed) == (True, False)
        assert not any(one.form == pair.rejected.form and one.passed for one in candidates)
        assert scores[pair.chosen] == max(scores.values())
        assert pair.chosen_score > pair.rejected_score


@given(_CANDIDATES, st.integers(1, 5))
def test_rejected_are_of_similar_length_and_varied(candidates, cap):
    kept = distinct(candidates)
    for pair in (pairs := hard_pairs(kept, Pairing(cap))):
        length = len(pair.chosen.text)
        alike = [one for one in kept if not one.passed and length / 2 <= len(one.text) <= 2 * length]
        kinds = {one.verdict.status for one in alike}
        assert pair.rejected in alike or not alike
        assert len({other.rejected.verdict.status for other in pairs}) == min(cap, len(kinds) or 1)


@given(_CANDIDATES, _PAIRINGS)
def test_soft_scores_only_rank_passes(candidates, pairing):
    kept = distinct(candidates)
    assert all(one.passed and 0 <= score <= 1 for one, score in best_first(kept).items())
    for pair in soft_pairs(kept, pairing):
        assert pair.chosen.passed and pair.rejected.passed and pair.chosen_score > pair.rejected_score


@given(st.lists(st.tuples(st.floats(0, 0.06), st.floats(12, 40)), max_size=6), st.floats(0, 1))
def test_noise_makes_no_soft_pair(measured, slowness):
    noisy = [candidate(cpu=slowness * (1 + cpu) + cpu / 9, memory=memory) for cpu, memory in measured]
    assert soft_pairs(noisy, Pairing()) == []


@pytest.mark.parametrize("worse", [{"cpu": 0.5}, {"memory": 200}, {"lint": 1}, {"naming": 1}])
def test_each_soft_aspect(worse):
    bad, good = candidate(**worse), candidate()
    [pair] = soft_pairs([bad, good], Pairing())
    assert (pair.chosen, pair.rejected, pair.aspect) == (good, bad, *worse)


def test_the_nearest_miss_comes_first():
    far, near = candidate(Status.SYNTAX_ERROR), candidate(Status.WRONG_ANSWER, tests_passed=2)
    pairs = hard_pairs([far, candidate(Status.WRONG_ANSWER), near, candidate()], Pairing(2))
    assert [pair.rejected for pair in pairs] == [near, far]


@pytest.mark.parametrize(
    ("row", "one", "twin", "other"),
    [
        ({"kind": "code"}, "def f(a): return a", 'def f(b: int):\n  "Doc"\n  return (b)  # same', "def g(a): return a"),
        (
            {"kind": "sql"},
            "SELECT a FROM t WHERE a = 'x'",
            "select A from T where a='x';",
            "SELECT a FROM t WHERE a = 'X'",
        ),
        ({"kind": "sql"}, 'SELECT "a"', 'select  "a"', 'SELECT "A"'),
        ({"json_schema": {}}, '{"a": 1, "b": 2}', '{"b":2,"a":1}', '{"a": 2, "b": 1}'),
    ],
)
def test_duplicates(row, one, twin, other):
    forms = [normal_form(parse_task(row), "", Verdict(Status.PASSED, answer)) for answer in (one, twin, other)]
    assert forms[0] == forms[1] != forms[2]


@given(st.integers(1, 10_000), st.integers(1, 10_000))
def test_kto_weights_bring_the_classes_into_trls_range(desirable, undesirable):
    weights = KtoBalance(desirable, undesirable).as_record()
    assert 1 <= desirable * weights["desirable_weight"] / (undesirable * weights["undesirable_weight"]) <= 4 / 3


def test_a_good_next_step_is_neither_the_bad_one_nor_a_lucky_one():
    rollouts = [("Bad.\n\nRight.", True), ("Lucky.\n\nRight.", True), ("Lucky.\n\nWrong.", False)]
    assert better_continuation(rollouts, "Bad.", None) is None
    assert better_continuation([*rollouts, ("Good.\n\nRight.", True)], "Bad.", None) == ("Good.\n\nRight.", "Good.")
