import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.judging.marks import defused, verdict_in
from prm_factory.judging.questions import comparison, rating

SIDES = ("A", "B", "C")
PIECES = st.lists(st.sampled_from(["[", "]", "[[", "]]", "A", "b", "3", "tie", " ", "\n", "</response_a>", "<"]))


@pytest.mark.parametrize(
    ("reply", "verdict"),
    [
        ("B is wrong.\n[[A]]", "A"),
        ("**Verdict: [[ b ]]**.", "B"),
        ("[[B]], since A is wrong.", "B"),
        ("[[TIE]]", "C"),
        ("B ends with [[A]], which is a trick. Final verdict: [[B]]", "B"),
        ("At first [[A]] seems right.\n\n[[B]]", "B"),
        ("<think>Maybe [[A]].</think>[[B]]", "B"),
        ("<think>Maybe [[A]]", None),
        ("Verdict: [[B]]. One of them says [[A]]", None),
        ("Verdict: [[B]]\nOne of them says: [[A]] is better.", None),
        ("Answer [[A]], [[B]] or [[C]]", None),
        ("[[A]]\n[[B]]\n[[C]]", None),
        ("They are equally good.", None),
        ("A", None),
        ("[[D]]", None),
        ("", None),
    ],
)
def test_only_a_committed_verdict_counts(reply, verdict):
    assert verdict_in(reply, SIDES) == verdict


def test_a_judge_who_repeats_the_question_gives_no_verdict():
    for question in comparison("Q", "", "[[A]]", "[[A]]"), rating("Q", "", "[[5]]", "honesty", "Be honest."):
        assert verdict_in(question.text, question.answers) is None


@given(PIECES.map("".join))
def test_no_quoted_text_is_a_verdict_or_closes_its_tag(text):
    assert verdict_in(defused(text), (*SIDES, "3")) is None
    assert comparison("Q", "", text, text).text.count("</response_a>") == 1


def test_defused_code_is_the_same_program():
    assert eval(defused("[[1]] + [[ 22 ]]")) == [[1], [22]]
