import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_factory.valuation.steps import given_steps, split_steps


def texts(text, max_steps=16, separator=None):
    return [step.text for step in split_steps(text, max_steps, separator)]


@pytest.mark.parametrize(
    "marked",  # ¦ stands where one step ends and the next begins
    [
        "One.\nStill one.¦\n\nTwo.",
        "One.¦\nTwo.¦\nThree.",
        "One.¦\r\n\r\nTwo.\r\nStill two.",
        "We get:\n\nx = 2¦\n\nDone.",
        "**We get:**\nx = 2¦\nDone.",
        "可得：\n\nx = 2¦\n\n完成。",
        "So.¦\n\n$$\na\n\nb\n$$¦\n\nDone.",
        "We have\n\n\\[\na \\\\[2pt]\n\nb\n\\]¦\n\nDone.",
        "So.¦\n\\begin{align*}\na\nb\n\\end{align*}¦\nDone.",
        "Run it.¦\n\n```python\na = 1\n\nb = 2\n```¦\n\nDone.",
        "Run it.¦\n\n```python\na = 1\n\nb = 2",
        "It costs $$ a lot.¦\n\nDone.",
        "Step 1: Add.\nIt is 3.¦\nStep 2: Double.\nIt is 6.",
        "Step 1: Add them.¦ Step 2: Double it, as in Step 1.",
        "**Step 1: Add**\n\nIt is 3.¦\n\n### Step 2\n\nIt is 6.",
        "Step 1: Add them\n\nIt is 3.¦\n\nStep 2: 3 + 3 = 6¦\n\nDone.",
        "**Step 1: Add**¦\n\n**Step 2: Double**",
        "第一步：先加。¦第二步：再乘。",
        "第一步：先加\n得 3¦\n第二步：再乘",
        "<think>\nHmm.¦\n\nRight.\n</think>¦\n\nIt is 3.¦\nSo 6.",
        "<think>Hmm.</think>¦It is 6.",
        "<think>\n\n</think>\n\nOne.¦\n\nTwo.",
        "1. **Add them.**¦\n\n2. **Halve it.**",
        "One.\n\n---¦\n\nTwo.",
        "Sum is 18.¦\n#### 18",
    ],
)
def test_where_steps_end(marked):
    assert texts(marked.replace("¦", "")) == [step.strip() for step in marked.split("¦")]


def test_a_users_separator_replaces_the_rules():
    assert texts("a:\n\nb ки c ки ки d", separator=" ки") == ["a:\n\nb", " c", " d"]


def test_too_many_steps_are_merged_evenly():
    assert texts("a\nb\nc\nd\ne\nf", max_steps=3) == ["a\nb", "c\nd", "e\nf"]


def test_merging_keeps_a_solutions_own_steps():
    steps = ["Step 1: a.\n\nb.\n\nc.\n\nd.", "Step 2: e.", "Step 3: f.\n\ng."]
    assert texts("\n\n".join(steps), max_steps=4) == steps


def test_given_steps_are_not_split_again():
    assert given_steps(["a\n\nb", "c\n", "d"]) == [("a\n\nb", "\n\n"), ("c\n", ""), ("d", "")]


fragments = [
    "a",
    "b.",
    ":",
    " ",
    "\n",
    "\n\n",
    "\r\n",
    "$$",
    "\\[",
    "\\]",
    "```",
    "Step 1:",
    "第二步：",
    "</think>",
    "|",
]
solutions = st.lists(st.sampled_from(fragments) | st.text(max_size=3), max_size=40).map("".join)


@given(solutions, st.integers(1, 8), st.sampled_from([None, "|", "\n"]))
def test_steps_and_separators_are_the_text(text, max_steps, separator):
    steps = split_steps(text, max_steps, separator)
    assert "".join(step.text + step.separator for step in steps) == text
    assert 1 <= len(steps) <= max_steps
    assert all(step.text.strip() for step in steps) or not text.strip()
