import pytest

from prm_verifiers import verify_math

LISTINGS = [
    r"How many? $\textbf{(A)}\ 4\qquad\textbf{(B)}\ \frac{9}{2}\qquad\textbf{(C)}\ 5\qquad\textbf{(D)}\ 6$",
    r"How many? $\text{(A) } 4 \quad \text{(B) } \frac92 \quad \text{(C) } 5$",
    "Point A. is fixed. How many?\nA. 4\nB. $9/2$\nC. 5\n\nShow your work.",
    "How many? A)4 B)4.5 C)5",
    "How many? a ) 4 , b ) 4.5 , c ) 5",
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
        ("Factor $2x^2 - 18$.", "2(x-3)(x+3)", "2(x^2-9)", None),
        ("Factor $4x^2 - 4x + 1$.", "(2x-1)^2", "(2x-1)(2x-1)", True),
        (r"Write $\sqrt{72}$ in simplest form.", r"6\sqrt2", r"3\sqrt8", None),
        ("Find the line in slope-intercept form.", "y = -2x + 5", "2x + y = 5", None),
        ("Find the line in slope-intercept form.", "y = -2x + 5", "y = 5 - 2x", True),
        ("Write $y = 5 - 2x$ in standard form.", "2x + y = 5", "x + 0.5y = 2.5", None),
        ("Express 4,200 in scientific notation.", r"4.2 \times 10^3", r"42 \cdot 10^2", None),
        ("Express 4,200 in scientific notation.", r"4.2 \times 10^3", r"4.2 \cdot 10^{3}", True),
        ("What is the chance? Express your answer as a common fraction.", r"\frac12", "0.5", True),
        ("Arrange 3, 1.5 and 2 from least to greatest.", "1.5, 2, 3", "1.5 < 2 < 3", True),
        ("Arrange 3, 1.5 and 2 from least to greatest.", "1.5, 2, 3", "2, 1.5, 3", False),
        ("Sort them in increasing order.", "900, 1,100", "900, 1100", True),
        ("Arrange the angles in increasing order.", "30, 45, 60", r"30, 45, 60^\circ", True),
        (r"Write $\frac{1}{4}$ as a decimal.", ".25", "0.250", True),
        ("Which is in lowest terms? (A) 2/4 (B) 1/2 (C) 3/9", "B", "A", False),
        ("Which is in lowest terms? (A) 2/4 (B) 1/2 (C) 3/9", "B", "1/2", True),
        ("Which is in lowest terms? (A) 2/4 (B) 1/2 (C) 3/9", "B", "2/4", None),
        ("Which is larger, $2^{10}$ or $10^3$?", "1024", "2^{10}", True),
        ("Simplify $x + 1$ if you can.", "1 + x", "x+1", True),
        (r"What is $\frac{3}{4}$ of 1?", "0.75", r"\frac{3}{4}", True),
    ],
)
def test_what_is_asked_for_can_be_a_form_or_an_order(problem, reference, answer, expected):
    assert passed(problem, reference, answer) is expected
