import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_verifiers.code.comparison import same_output
from prm_verifiers.code.extraction import find_program
from support import fenced

RIGHT, WRONG = "def f(x):\n    return x", "def f(x):\n    return 0"
STUB = 'def f(x):\n    """Doc."""\n'


def same_code(left, right):
    return ast.dump(ast.parse(left)) == ast.dump(ast.parse(right))


@pytest.mark.parametrize(
    "response",
    [
        RIGHT,
        f"Here it is:\n\n{RIGHT}\n\nThis returns its argument.",
        f"Sure! ```py\r\n{RIGHT}```",
        f"```python\n{RIGHT}",
        f"~~~Python3\n{RIGHT}\n~~~",
        f"<answer>\n{RIGHT}\n</answer>",
        "1. Write it:\n   ```python\n   def f(x):\n       return x\n   ```",
        f"{fenced(WRONG)}\nNo, rather:\n{fenced(RIGHT)}",
        f"{fenced(WRONG)}</think>{RIGHT}",
        "\n".join([fenced(RIGHT), fenced("x = 3\nprint(f(x))"), fenced("3", ""), fenced("python f.py", "bash")]),
    ],
)
def test_finds_the_function(response):
    assert same_code(find_program(response, ("f",), ""), RIGHT)


@pytest.mark.parametrize("response", ["    return x", "return x", "    return x\n```\nDone.", fenced("return x")])
def test_a_body_continues_the_stub(response):
    assert same_code(find_program(response, ("f",), STUB), f"{STUB}    return x")


def test_takes_what_it_needs_from_other_blocks():
    blocks = ["import math\nimport os", "def f(x):\n    return g(x)", "def g(x):\n    return math.e\nprint(f(1))"]
    found = find_program("\n".join(map(fenced, blocks)), ("f",), "")
    assert same_code(found, f"import math\ndef g(x): return math.e\n{blocks[1]}")


def test_a_fence_inside_a_string_does_not_end_the_block():
    code = 'def f():\n    return """\n```\n"""'
    assert same_code(find_program(fenced(code), ("f",), ""), code)


def test_a_script_is_the_last_block_that_reads_input():
    response = "\n".join([fenced("print(input())"), fenced("print('for example')"), fenced("1 2", "")])
    assert find_program(response, (), "") == "print(input())\n"


@pytest.mark.parametrize("response", ["", "I would add one.", f"<think>{fenced(RIGHT)}", fenced("int f();", "c")])
def test_no_code(response):
    assert find_program(response, ("f",), "") is None


_PIECES = [
    "```",
    "```python\n",
    "\n",
    "    ",
    "def f(x):",
    "return x",
    '"""',
    "</think>",
    "<think>",
    "x = 1",
    "\0",
    "~~~",
]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3)).map("".join), st.sampled_from(["", STUB]))
def test_a_last_clean_block_wins_whatever_was_thought(thought, stub):
    assert isinstance(find_program(thought, ("f",), stub), str | None)
    assert same_code(find_program(f"{thought}</think>{fenced(RIGHT)}", ("f",), stub), RIGHT)


@given(st.integers(), st.integers(), st.booleans())
def test_integers_get_no_tolerance(left, right, floats):
    assert same_output(f"{left} \n", str(right), floats) == (left == right)
