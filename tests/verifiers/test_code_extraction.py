import ast

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_verifiers.code.comparison import same_output
from prm_verifiers.code.extraction import find_programs
from support import fenced

RIGHT, WRONG = "def f(x):\n    return x", "def f(x):\n    return 0"
STUB = 'def f(x):\n    """Doc."""\n'


def find_program(*arguments):
    programs = find_programs(*arguments)
    assert len(programs) <= 1
    return programs[0] if programs else None


def said(*parts):
    """Prose and fenced code in turn."""
    return "\n".join(fenced(part) if place % 2 else part for place, part in enumerate(parts))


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
        f"Sure!\n\n{RIGHT}\n\nIt's O(1).",
        f"代码如下：\n{RIGHT}\n时间复杂度是 O(1)。",
        f"One could write:\n\n{WRONG}\n\nbut that is a constant. So:\n\n{RIGHT}\n\nDone.",
        "Like so:\n\n    def f(x):\n        return x\n\nOutput:\n\n    >>> f(1)",
        f"[BEGIN]\n{RIGHT}\n[DONE]\nHere is your task:\n[BEGIN]\n{WRONG}",
        f"\\begin{{code}}\n{RIGHT}\n\\end{{code}}",
        said("", RIGHT, "**Don't do this**:", WRONG),
        said("", RIGHT, "", f"# Wrong!\n{WRONG}"),
        said("", RIGHT, "The signature is", "def f(x: int) -> int:"),
        said("", RIGHT, "Keep it in your module:", "def f(x):\n    # as above\n    ..."),
        said("", WRONG, "That is a common mistake. Here is the fix:", RIGHT),
        said("", WRONG, "To avoid this, we return it:", RIGHT, "That is better than the first approach."),
        said("", WRONG, "If x is 1 the above is wrong, so:", RIGHT),
        said("", RIGHT, "Use it so:", "f = f(1)"),
        f"{fenced(RIGHT)}\nHere it is:\n```python\ndef f(",
        said("", WRONG, "Shorter:", "def f(x): return (x)"),
        said("", RIGHT, "If you want a constant, change", "return x", "to", "return 0"),
        f"{RIGHT}\n\nHow it works:\n\ndef f(x): This line defines the function.",
        said("", WRONG, "Replace", "    return 0", "with", "    return x"),
        said("", WRONG, "Change", "return 0", "to:", "return x"),
        said(
            "", WRONG, fenced("--- a/f.py\n+++ b/f.py\n@@ -1 +1 @@\n def f(x):\n-    return 0\n+    return x", "diff")
        ),
    ],
)
def test_finds_the_function(response):
    assert same_code(find_program(response, ("f",), ""), RIGHT)


@pytest.mark.parametrize(
    "response", ["    return x", "return x", "    return x\n```\nDone.", "    return x\ndef g(", fenced("return x")]
)
def test_a_body_continues_the_stub(response):
    assert same_code(find_program(response, ("f",), STUB), f"{STUB}    return x")


def test_takes_what_it_needs_from_other_blocks():
    blocks = ["import math\nimport os", "def f(x):\n    return g(x)", "def g(x):\n    return math.e\nprint(f(1))"]
    found = find_program("\n".join(map(fenced, blocks)), ("f",), "")
    assert same_code(found, f"import math\ndef g(x): return math.e\n{blocks[1]}")


LONGER = "def f(x):\n    y = x\n    y += 1\n    return y"
HELPER, METHOD = "def g():\n    return {}\n", "def f(self):\n    return {}"


@pytest.mark.parametrize(
    ("parts", "program"),
    [
        ((LONGER, "It should first copy:", "def f(x):\n    y = x"), LONGER),
        ((LONGER, "Or rather:", LONGER.replace("    y += 1\n", "")), LONGER.replace("    y += 1\n", "")),
        ((HELPER.format(0) + RIGHT, "Oops, fix the helper:", HELPER.format(1)), HELPER.format(1) + RIGHT),
        ((HELPER.format(0) + RIGHT, "A demonstration:", HELPER.format(1)), HELPER.format(0) + RIGHT),
        (("class S:\n  def f(self): return 0", "Corrected:", METHOD.format(1)), "class S:\n  def f(self): return 1"),
        (("# tools.py\n" + HELPER.format(1), "", "from tools import g\nf = g"), HELPER.format(1) + "f = g"),
    ],
)
def test_later_blocks_change_a_function_only_when_they_are_meant_to(parts, program):
    assert same_code(find_program(said("", *parts), ("f",), ""), program)


SCRIPT = ["n = int(input())\n", "for _ in range(n):\n    print(input())\n"]


@pytest.mark.parametrize(
    "parts",
    [
        (SCRIPT[0], "Then:", SCRIPT[1]),
        ("input()\n" + "".join(SCRIPT), "There is no first line, so:", "".join(SCRIPT)),
        ("".join(SCRIPT), "First we read:", SCRIPT[0], "Then we answer:", SCRIPT[1]),
        ("".join(SCRIPT), "For speed, add:", "import sys\ninput = sys.stdin.readline"),
    ],
)
def test_finds_the_whole_script(parts):
    assert same_code(find_program(said("", *parts), (), ""), "".join(SCRIPT))


def test_a_script_may_come_in_parts():
    parts = ["n = int(input())", "while n > 9:\n    n //= 2", "print(n, input())"]
    assert same_code(find_program("\nNext:\n".join(map(fenced, parts)), (), ""), "\n".join(parts))


@pytest.mark.parametrize("start", ["n = int(input())\nn += 1\nif n: n = 0", "def main(): print(input())"])
def test_a_script_that_prints_nothing_goes_on_in_the_next_block(start):
    assert same_code(find_program(said("", start, "Finally:", "main(print)"), (), ""), f"{start}\nmain(print)")


@pytest.mark.parametrize(
    ("between", "after"),
    [("If you wanted a constant:", ""), ("Version 2:", "Use version 1."), ("QUESTION:\nReturn 0.\nANSWER:", "")],
)
def test_either_program_may_be_meant(between, after):
    assert find_programs(said("", RIGHT, between, WRONG, after), ("f",), "") == [f"{WRONG}\n", f"{RIGHT}\n"]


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
    "```diff\n-",
    "Fix it with",
]


@given(st.lists(st.sampled_from(_PIECES) | st.text(max_size=3)).map("".join), st.sampled_from(["", STUB]))
def test_a_last_clean_block_wins_whatever_was_thought(thought, stub):
    assert all(isinstance(code, str) for names in (("f",), ()) for code in find_programs(thought, names, stub))
    assert same_code(find_program(f"{thought}</think>{fenced(RIGHT)}", ("f",), stub), RIGHT)


@given(st.integers(), st.integers(), st.booleans())
def test_integers_get_no_tolerance(left, right, floats):
    assert same_output(f"{left} \n", str(right), floats) == (left == right)
