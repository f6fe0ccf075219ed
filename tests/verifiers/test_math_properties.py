"""Properties of the math verifier, its limits, and its results on the shared data."""

import json
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from prm_factory.cli import main
from prm_verifiers import Status, verify_math
from prm_verifiers.kinds import LONGEST_RESPONSE
from prm_verifiers.math import limits
from support import read_jsonl, shared_file, write_jsonl


def passes(reference, answer):
    return verify_math(reference, f"\\boxed{{{answer}}}").passed


def latex(value):
    return f"\\frac{{{value.numerator}}}{{{value.denominator}}}"


atoms = st.integers(1, 99).map(str) | st.sampled_from(["x", "y", r"\pi", r"\sqrt{2}", r"\frac{3}{7}", r"\ln 3", "e"])
templates = st.sampled_from(["({}+{})", "({})({})", r"\frac{{{}}}{{{}}}", r"\sqrt{{{}+{}}}", r"({})^2\cdot {}"])
positives = st.recursive(atoms, lambda inner: st.builds(str.format, templates, inner, inner), max_leaves=4)
REWRITES = [
    ("A+B", "B+A"),
    ("A(B+1)", r"A \times B+A"),
    ("A^2-B^2", "(A-B)(A+B)"),
    (r"\frac{1}{A}+\frac{1}{B}", "(A+B)/(A*B)"),
    (r"\ln(A*B)", r"\ln A+\ln B"),
    ("(A,B]", r"\left(A, \; B+0\right]"),
    (r"A\pm B", "A-B, A+B"),
]


@given(st.sampled_from(REWRITES), positives, positives)
def test_equivalent_rewrites_pass(rewrite, a, b):
    table = str.maketrans({"A": f"({a})", "B": f"({b})"})
    assert passes(*(side.translate(table) for side in rewrite))


@given(positives, st.integers(0, 80), st.sampled_from(["{}+10^{{-{}}}", r"({})\cdot(1-10^{{-{}}})"]))
def test_perturbed_values_fail(value, digits, perturbation):
    assert passes(value, perturbation.format(value, digits)) is False


@given(st.fractions(), st.fractions(), st.integers(1, 10**30))
def test_fractions_are_exact(first, second, factor):
    assert passes(latex(first), f"{second.numerator * factor}/{second.denominator * factor}") is (first == second)
    assert passes(latex(first), f"{first.numerator * factor}/{first.denominator * factor}")
    assert passes(latex(first), latex(first + Fraction(1, factor))) is False


NOTATION = r"""
1 0 9 2.5 x n e i \pi \infty + - * / ^ _ ! = < \le \in \pm \cup : , . % ° ( ) [ ] { } \{ \} | & \\ $ \frac
\sqrt \binom \sin \log \ln \max \gcd \lfloor \rfloor \text{cm} \text{or} \approx \begin{pmatrix} \end{pmatrix}
9^{9^{9^9}} (1,2) \{1\} \emptyset \overline{3} A T
"""
PIECES = NOTATION.split()
markers = ["\\boxed{", "}", " The answer is ", "####", "<answer>", "</answer>", '"answer": "', "</think>", "\n", " or "]
notation = st.lists(st.sampled_from(PIECES), max_size=9).map(" ".join)
responses = st.lists(notation | st.sampled_from(markers) | st.text(max_size=6), max_size=8).map("".join)


@settings(max_examples=400)
@given(notation | positives, responses | notation.map("\\boxed{{{}}}".format))
def test_any_text_gets_a_verdict(reference, response):
    verdict = verify_math(reference, response)
    assert verdict.passed or verdict.detail
    assert "the verifier failed" not in verdict.detail


def test_a_check_that_runs_out_of_time_is_undecided(monkeypatch):
    monkeypatch.setattr(limits, "_CPU_SECONDS", -1)
    assert verify_math(r"\sqrt{1234}", r"\boxed{\sqrt{1235}}").status is Status.UNDECIDED


def test_text_past_the_limits_is_undecided():
    assert passes("1", "1+" * limits.LONGEST_ANSWER + "1") is None
    assert verify_math("1", "a" * (LONGEST_RESPONSE + 1)).passed is None
    assert passes("1", "9" * 50_000) is False


def test_threads_do_not_disturb_each_other():
    cases = [(f"10^{{{n}}}\\sqrt{{8}}", f"2\\sqrt2\\cdot10^{{{n}}}+{n % 2}") for n in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(passes, *zip(*cases, strict=True))) == [n % 2 == 0 for n in range(200)]


def verify_command(path, capsys):
    assert main(["verify", "--tasks", str(path)]) == 0
    return [json.loads(line) for line in capsys.readouterr().out.splitlines()]


def test_the_command_prints_verdicts_in_order(tmp_path, capsys):
    rows = [
        {"id": "a", "answer": 4, "responses": ["#### 4", "#### 5"]},
        {"answer": "", "response": "#### 4"},
        {"answer": 4, "response": "The answer is 4", "finish_reason": "length"},
    ]
    verdicts = verify_command(write_jsonl(tmp_path / "rows.jsonl", rows), capsys)
    assert [(v["id"], v["status"], v["passed"], v["reward"]) for v in verdicts] == [
        ("a", "passed", True, 1.0),
        ("a", "wrong_answer", False, 0.0),
        ("1", "bad_reference", None, None),
        ("2", "cut_off", None, None),
    ]


def test_the_command_names_a_row_without_a_response(tmp_path, capsys):
    assert main(["verify", "--tasks", str(write_jsonl(tmp_path / "rows.jsonl", [{"answer": 4}]))]) == 2
    assert "line 1: field 'response'" in capsys.readouterr().err


def test_the_shared_cases(capsys):
    path = shared_file("cases/math.jsonl")
    assert [v["passed"] for v in verify_command(path, capsys)] == [row["expected"] for row in read_jsonl(path)]


@pytest.mark.parametrize("name", ["math500", "gsm8k_test"])
def test_published_solutions_pass_their_own_answers(name):
    rows = read_jsonl(shared_file(f"data/math/{name}.jsonl"))
    assert [
        row["answer"] for row in rows if not verify_math(row["answer"], row.get("solution", row["answer"])).passed
    ] == []
