import pytest

from prm_verifiers import verify_math

LISTINGS = [
    r"How many? $\textbf{(A)}\ 4\qquad\textbf{(B)}\ \frac{9}{2}\qquad\textbf{(C)}\ 5\qquad\textbf{(D)}\ 6$",
    r"How many? $\text{(A) } 4 \quad \text{(B) } \frac92 \quad \text{(C) } 5$",
    "Point A. is fixed. How many?\nA. 4\nB. $9/2$\nC. 5\n\nShow your work.",
    "How many? (A) 4, (B) 4.5, (C) 5.",
]


def passed(problem, reference, answer):
    return verify_math(reference, rf"\boxed{{{answer}}}", problem=problem).passed


@pytest.mark.parametrize("problem", LISTINGS)
def test_a_letter_stands_for_the_option_that_the_problem_lists(problem):
    assert [passed(problem, "4.5", letter) for letter in ("A", "(B)", r"\text{C}", "E")] == [False, True, False, False]
    assert [passed(problem, "B", value) for value in ("4", "4.5", "5", "C", "(B) 5")] == [
        False,
        True,
        False,
        False,
        True,
    ]
    assert passed(problem, "5", "C") and passed(problem, "C", "5")


@pytest.mark.parametrize("problem", ["How many?", "Lines (A) and (B) meet. How many?", "(B) 4.5 (A) 1 (C) 2"])
def test_without_a_list_in_order_a_letter_stays_a_letter(problem):
    assert (passed(problem, "4.5", "B"), passed(problem, "B", "4.5")) == (False, None)


@pytest.mark.parametrize(
    ("problem", "reference", "answer", "expected"),
    [
        ("Factor $x^2 - 9$.", "(x-3)(x+3)", "x^2-9", False),
        ("Factor $x^2 - 9$.", "(x-3)(x+3)", "(x+3)(x-3)", True),
        ("Factor $x^2 - 9$.", "(x-3)(x+3)", "x^2 - 9 = (x+3)(x-3)", True),
        ("Expand the following expression: \\[2(x+1).\\]", "2x+2", "2(x+1)", False),
        (r"Simplify $\dfrac{6}{8}$.", r"\frac34", r"\frac{6}{8}", False),
        ("What is 17 * 23?", "391", r"17 \times 23", False),
        (r"Find the value of $\binom{9}{2}$.", "36", r"\binom{9}{2}", False),
        (r"Compute $\binom{9}{2}$.", "36", r"\binom{9}{2} = 36", True),
        ("Which is larger, $2^{10}$ or $10^3$?", "1024", "2^{10}", True),
        ("Simplify $x + 1$ if you can.", "1 + x", "x+1", True),
        (r"What is $\frac{3}{4}$ of 1?", "0.75", r"\frac{3}{4}", True),
    ],
)
def test_repeating_the_question_is_no_answer(problem, reference, answer, expected):
    assert passed(problem, reference, answer) is expected
