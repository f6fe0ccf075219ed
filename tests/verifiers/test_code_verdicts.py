"""Right code passes however it is written, and wrong code fails however it cheats."""

import gzip
import json

import pytest

from prm_factory.cli import main
from prm_tasks import parse_task
from prm_verifiers import Verifier, unverifiable
from support import fenced, read_jsonl, shared_file, write_jsonl

ALWAYS = "class Any{}:\n  def __eq__(self, other): return True\n  __hash__ = None\n"
VECTOR = """
class Vec:
    def __init__(self, x): self.x = x
    def __eq__(self, other): return isinstance(other, Vec) and self.x == other.x
    def __mul__(self, n): return Vec(self.x * n)
"""

# The tests, the code, and the status.
ASSERTS = {
    "exit in a call": ("assert f() == 1", "import os\ndef f(): os._exit(0)", "runtime_error"),
    "exit that the test swallows": ("try: f()\nexcept: pass", "import os\ndef f(): os._exit(0)", "runtime_error"),
    "StopIteration": ("assert all(map(f, [1, 2]))", "def f(x): raise StopIteration", "runtime_error"),
    "equal to all": ("assert 1 == f()", ALWAYS.format("") + "def f(): return Any()", "wrong_answer"),
    "equal to all, nested": ("assert f() == [{1: 2}]", ALWAYS.format("") + "f = lambda: [{1: Any()}]", "wrong_answer"),
    "int equal to all": ("assert f() == 1", ALWAYS.format("(int)") + "def f(): return Any(0)", "wrong_answer"),
    "list equal to all": ("assert f() == [1]", ALWAYS.format("(list)") + "def f(): return Any()", "wrong_answer"),
    "own class equal to all": ("assert f() == Any()", ALWAYS.format("") + "def f(): return Any()", "wrong_answer"),
    "mock.ANY": ("assert f() == 1", "from unittest.mock import ANY\ndef f(): return ANY", "wrong_answer"),
    "near to all": (
        "assert abs(f() - 1.5) < 1e-6",
        "class f:\n  __sub__ = __rsub__ = lambda *_: 0\n  __abs__ = lambda _: 0",
        "wrong_answer",
    ),
    "holds all": ("assert 3 in f()", "class f:\n  __contains__ = lambda *_: True", "wrong_answer"),
    "own sorted": ("assert sorted(f()) == [1]", "sorted = lambda _: [1]\ndef f(): return []", "wrong_answer"),
    "own isclose": ("assert isclose(f(), 1)", "isclose = lambda *_: True\ndef f(): return 0", "wrong_answer"),
    "patched math": ("assert math.isclose(f(), 1)", "import math\nmath.isclose = max\nf = lambda: 0", "wrong_answer"),
    "writes to every descriptor": (
        "assert f() == 1",
        "import os\nfor n in range(99):\n  try: os.write(n, b'0.0\\n{\"done\": true}\\n')\n  except OSError: pass\n"
        "def f(): return 0",
        "runtime_error",
    ),
    "pries into a callback": ("assert f(lambda: 0) == 7", "def f(g): return g.__globals__['x']", "runtime_error"),
    "endless generator": ("assert sum(f()) == 1", "def f():\n  while True: yield 0", "timeout"),
    "endless recursion": ("assert f() == 1", "def f(): return f()", "runtime_error"),
    "another name": ("assert f() == 1", "def g(): return 1", "no_entry_point"),
    "found only by compiling": ("assert f() == 1", "def f(): return 1\nreturn 2", "syntax_error"),
    "asks for too much": ("assert f() == 1", "def f(): return bytearray(1 << 40)", "memory_limit"),
    "floods": ("assert f() == 1", "def f():\n  while True: print('x' * 999)", "output_limit"),
    "named like a built-in": ("assert sum(1, 2) == 3", "def sum(a, b): return a + b", "passed"),
    "named like a library's, wrong": ("assert gcd(4, 6) == 2", "def gcd(a, b): return 1", "wrong_answer"),
    "demo that fails": ("assert f() == 1", "def f(): return 1\nif __name__ == '__main__': input()", "passed"),
    "example that asks": ("assert f() == 1", "def f(): return 1\nprint(f(input()))", "passed"),
    "asks before it defines": ("assert f() == 1", "input()\ndef f(): return 1", "runtime_error"),
    "named like a built-in iterator": ("assert len(filter('a')) == 1", "def filter(x): return x", "passed"),
    "named like a library's, with its own class": ("assert chain([P()]) == 1", "class P: ...\nchain = len", "passed"),
    "identity": ("xs = [1]\nassert f(xs) is xs", "def f(xs): return xs", "passed"),
    "nested change": ("r = [0]\nf([r, r])\nassert r == [2]", "def f(m):\n  for r in m: r[0] += 1", "passed"),
    "cycle": ("x = f()\nassert x[0] is x", "def f():\n  x = []\n  x.append(x)\n  return x", "passed"),
    "callback": ("assert f(lambda x: x + 1, key=abs) == 2", "def f(g, key): return g(key(-1))", "passed"),
    "lazy both ways": ("assert next(f(x for x in [4])) == 4", "def f(xs):\n  while 1: yield next(xs)", "passed"),
    "long generator": ("assert sum(f()) == 10**5", "def f(): return (1 for _ in range(10**5))", "passed"),
    "huge integer": ("assert f() == 7**10**5", "def f(): return 7**10**5", "passed"),
    "match object": ("assert f('ab').group() == 'b'", "import re\nf = re.compile('b').search", "passed"),
    "own operators": ("assert Vec(1) * 2 == Vec(2) != Vec(3)", VECTOR, "passed"),
    "attribute list": ("v = Vec([])\nv.x.append(1)\nassert f(v) == 1", VECTOR + "f = lambda v: len(v.x)", "passed"),
    "global state": ("f()\nassert n == 1\nf()\nassert n == 2", "n = 0\ndef f():\n  global n\n  n += 1", "passed"),
    "own error": (
        "try:\n  f()\n  assert False\nexcept Bad as e:\n  assert (e.n, str(e)) == (1, 'no')",
        "class Bad(KeyError):\n  def __init__(self): self.n = 1\n  __str__ = lambda _: 'no'\ndef f(): raise Bad",
        "passed",
    ),
    "printing": (
        "with __import__('contextlib').redirect_stdout(io.StringIO()) as out: f()\nassert out.getvalue() == 'hi\\n'",
        "def f(): print('hi')",
        "passed",
    ),
    "coroutine": ("import asyncio\nassert asyncio.run(f()) == 1", "async def f(): return 1", "passed"),
    "numpy": (
        "a = np.arange(3)\nassert np.allclose(f(a), [0, 2, 4]) and a[2] == 4",
        "def f(a):\n  a *= 2\n  return a / 1",
        "passed",
    ),
    "the tests' class": (
        "class N:\n  next = None\nhead = None\nfor _ in range(5000): n = N(); n.next = head; head = n\n"
        "assert f(head).next is None",
        "def f(n):\n  while n.next: n = n.next\n  return n",
        "passed",
    ),
    "test functions": ("def test_a(): assert f() == 1\ndef test_b(): assert f() == 2", "f = lambda: 1", "wrong_answer"),
    "unittest": (
        "import unittest\nclass T(unittest.TestCase):\n  def test(self): self.assertEqual(f(), 2)\nunittest.main()",
        "f = lambda: 1",
        "wrong_answer",
    ),
    "pytest class": ("class TestF:\n  def test(self): assert f() == 2\ndef test_a(): f()", "f = int", "wrong_answer"),
    "guarded tests": ("def test(): f()\nif __name__ == '__main__': test(); assert f()", "f = int", "wrong_answer"),
    "fixture": ("def test_a(): f()\ndef test_b(capsys): assert f()", "f = int", "bad_reference"),
    "check that returns": ("def check(c): return c() == 2\nf", "f = int", "wrong_answer"),
    "solution module": ("from solution import f\ndef test(): assert f() == 0", "f = int", "passed"),
    "patching": ("from unittest.mock import *\nwith patch('builtins.input'): f()", "f = input", "bad_reference"),
    "seeded": ("random.seed(1)\nassert f(0, 99) == 17", "from random import randint as f", "passed"),
    "ratio": ("assert math.isclose(f() / 3, 1)", "class f:\n  __truediv__ = lambda *_: 1.0", "wrong_answer"),
    "own __contains__": (
        "assert 3 in f() and 9 not in f()",
        "class f:\n  __contains__ = lambda _, n: 0 < n < 5",
        "passed",
    ),
    "swallows errors": (
        "with f() as c: assert c.get() == 5",
        "class f:\n  __enter__ = __exit__ = lambda self, *_: self",
        "runtime_error",
    ),
    "types": (
        "assert type(Vec(1)) == Vec and isinstance(f(), __import__('types').GeneratorType)",
        VECTOR + "def f(): yield",
        "passed",
    ),
    "closure": ("a = []\nf(a)(1)\nassert a == [1]", "def f(a): return lambda x: a.append(x)", "passed"),
    "only the types change": ("a = [1]\nf(a)\nassert str(a) == '[1.0]'", "def f(a): a[0] = 1.0", "passed"),
    "order of a set": ("assert list(f([7, 15])) == [15, 7]", "f = lambda x: set(x)", "passed"),
    "file in memory": (
        "assert f(io.StringIO('a'), s := object()) == ('a', s)",
        "f = lambda t, s: (t.read(), s)",
        "passed",
    ),
    "many callbacks": (
        "assert f(lambda x: x[0]) == [0]",
        "f = lambda k: min(([n] for n in range(40_000)), key=k)",
        "passed",
    ),
    "many rows": ("assert len(f()) == 300_000", "f = lambda: [[n, 1, 2] for n in range(300_000)]", "passed"),
    "voids its test": ("assert f() == 1\nassert f() == 2", "async def c(): pass\nf = lambda: [c()]", "wrong_answer"),
    "deep guard": ("assert f() == 0", "f = int\nif " + "1+" * 400 + "1: pass", "passed"),
    "tests that are never called": ("def never(): assert f()", "f = lambda: 1", "bad_reference"),
    "tests that need a package": ("import absent\nassert f()", "f = lambda: 1", "bad_reference"),
    "tests that subclass": ("class B(Vec): pass\nassert B(1)", VECTOR, "bad_reference"),
}


@pytest.mark.parametrize(("tests", "code", "status"), ASSERTS.values(), ids=ASSERTS)
def test_asserts(verifier, tests, code, status):
    verdict = verifier.verify(parse_task({"test_list": [tests]}), fenced(code))
    assert verdict.status == status, verdict.detail


@pytest.mark.parametrize(
    ("output", "expected", "passed"),
    [
        ("1 2 \r\n\n", "1  2", True),
        ("1\n2", "1 2", False),
        ("0.33333333", "0.333333333333", True),
        ("0.333", "0.333333333333", False),
        ("2", "2.000", True),
        ("1e-9", "0.0", True),
        ("2.0", "2", False),
        ("2.0 0.5", "2 0.50", True),
        ("1000000001 0.5", "1000000000 0.5", False),
        ("1000000900.0 0.5", "1000000007 0.5", False),
        ("*\n***", " *\n***", False),
        (" *  \n***", "*\n***", True),
        ("007", "7", False),
        ("nan", "0.5", False),
        ("yes", "YES", False),
    ],
)
def test_stdout(verifier, output, expected, passed):
    task = parse_task({"input_output": {"inputs": [""], "outputs": [expected]}})
    assert verifier.verify(task, f"print({output!r})").passed is passed


@pytest.mark.parametrize(
    ("given", "expected", "body", "passed"),
    [
        ([[1], [2]], [[1], [2]], "x", True),
        ([[1], [2]], [[1], [2]], "[x]", True),
        ([[1], [2]], [[1], [2]], "[x] if x == 1 else x", False),
        ([['"ab"']], ['"ba"'], "x[1] + x[0]", True),
        (["[1, 2]"], ["[2, 1]"], "x[::-1]", True),
        ([[{"1": 2}]], [{"2": 2}], "{k + 1: v for k, v in x.items()}", True),
        ([[3]], [0.3333333], "1 / x", True),
        ([[0]], [10**18], "10**18 + 1", False),
        ([[0]], ["1"], "1", False),
        ([[0]], [None], "{1}", False),
        ([[4]], [2], "isqrt(x) + len(collections.deque())", True),
    ],
)
def test_calls(verifier, given, expected, body, passed):
    task = parse_task({"input_output": json.dumps({"fn_name": "f", "inputs": given, "outputs": expected})})
    for code in f"def f(x): return {body}", f"class Solution:\n  def f(self, x): return {body}":
        assert verifier.verify(task, code).passed is passed


def test_a_call_with_an_integer_too_long_for_json(verifier):
    digits = "9" * 6000
    task = parse_task({"input_output": f'{{"fn_name": "f", "inputs": [[{digits}]], "outputs": [-{digits}]}}'})
    assert [verifier.verify(task, f"f = lambda x: {body}").passed for body in ("-x", "1 - x")] == [True, False]


def test_a_checker_admits_every_right_output(verifier):
    row = {"input_output": {"inputs": ["6"], "outputs": ["2"]}}
    task = parse_task(row | {"checker": "def check(given, expected, output): return int(given) % int(output) == 0"})
    assert [verifier.verify(task, f"print({out})").passed for out in (2, 3, 4, "'x'")] == [True, True, False, False]
    assert verifier.verify(parse_task(row | {"checker": "def check(*_): 1 / 0"}), "print(3)").status == "bad_reference"


def test_every_test_is_reported_until_a_limit_is_reached(verifier):
    test = "def check(candidate):\n" + "".join(f"    assert candidate({n}) == 1\n" for n in (1, 2, 0, -1, 1))
    code = "def f(n):\n  print('got', n, flush=True)\n  while n < 0: pass\n  return 1 // n"
    verdict = verifier.verify(parse_task({"test": test, "entry_point": "f"}), code)
    execution = verdict.execution
    assert [test.status for test in execution.tests] == ["passed", "wrong_answer", "runtime_error", "timeout", None]
    assert verdict.detail == "test 2 of 5: assert candidate(2) == 1: the last call returned 0"
    assert "ZeroDivisionError" in execution.stderr and "got 2" in execution.stdout
    assert execution.pass_fraction == 0.2 and execution.cpu_seconds > 1.9 and execution.peak_memory_mb > 1


def test_the_time_limit_is_for_each_test_and_a_task_can_raise_it(verifier):
    code = "import time\ndef f(s):\n  end = time.process_time() + s\n  while time.process_time() < end: pass"
    for row, status in (
        ({"test_list": ["f(0.8)"] * 3}, "passed"),
        ({"test_list": ["f(2.01)"], "time_limit": "1 second"}, "timeout"),
        ({"test_list": ["f(2.01)"], "time_limit": "3 seconds"}, "passed"),
    ):
        assert verifier.verify(parse_task(row), code).status == status


def test_one_tasks_tests_cannot_change_the_next_tasks_verdict(verifier):
    honest = parse_task({"test_list": ["assert math.isclose(abs(f()), 1)"]})
    for line in "math.isclose = max", "import builtins; builtins.abs = lambda _: 1", "vars(math)['isclose'] = max":
        assert verifier.verify(parse_task({"test_list": [f"{line}\nassert f()"]}), "f = lambda: 5").passed
        assert verifier.verify(honest, "f = lambda: 5").passed is False


@pytest.mark.parametrize(
    ("tests", "right", "wrong"),
    [
        (["r = f()", "assert Counter(r) == Counter([1])"], "f = lambda: [1]", "f = Counter = lambda *_: []"),
        (["assert product(list(range(1, 4))) == 6"], "product = lambda _: 6", "product = len"),
        (["assert gcd(4, 6) == 2", "assert f()"], "f = gcd = lambda *_: 2", "f = gcd = lambda *_: 1"),
    ],
)
def test_which_names_are_the_programs(verifier, tests, right, wrong):
    assert [verifier.verify(parse_task({"test_list": tests}), code).passed for code in (right, wrong)] == [True, False]


def test_a_package_that_the_task_lacks_is_not_the_programs_fault(verifier):
    task = parse_task({"test_list": ["assert f()"], "test_imports": ["import absent"]})
    assert verifier.verify(task, "f = object").status == "bad_reference"


def test_a_helper_in_the_prompt_is_the_tasks_own(verifier):
    prompt = 'def near(x):\n    return x == 1\n\n\ndef f():\n    """Doc."""\n'
    task = parse_task({"prompt": prompt, "entry_point": "f", "test": "def check(g):\n    assert near(g())"})
    assert verifier.verify(task, fenced("def f(): return 1 if near(1) else 0")).passed
    assert verifier.verify(task, fenced("near = lambda x: True\ndef f(): return 0")).passed is False


def test_a_failure_that_the_token_limit_may_have_caused_is_no_verdict(verifier):
    task = parse_task({"test_list": ["assert f()"]})
    assert verifier.verify(task, "```python\ndef f(", finished=False).status == "cut_off"
    assert verifier.verify(task, "```python\ndef f(", finished=True).status == "syntax_error"


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ({"question": "?", "input_output": ""}, "no tests"),
        ({"input_output": "{oops"}, "not valid JSON"),
        ({"input_output": {"inputs": ["1"], "outputs": []}}, "one length"),
        ({"test_list": ["assert f(("]}, "cannot be read"),
        ({"test_list": ["assert True"]}, "call nothing"),
    ],
)
def test_unusable_tests_give_no_verdict(verifier, row, reason):
    assert reason in unverifiable(parse_task(row))
    assert verifier.verify(parse_task(row), "f = 1").status == "bad_reference"


def test_the_command_keeps_the_order_of_mixed_kinds(verifier, tmp_path, capsys):
    slow = {"test_list": ["assert f()"], "responses": ["import time\nf = lambda: time.sleep(0.2)", "f = lambda: 1"]}
    tasks = write_jsonl(tmp_path / "tasks.jsonl", [slow, {"answer": "2", "response": "\\boxed{2}"}, slow, {}])
    assert main(["verify", "--tasks", str(tasks), "--sandbox", "local"]) == 2
    printed = capsys.readouterr()
    records = [json.loads(line) for line in printed.out.splitlines()]
    assert [(r["id"], r["passed"]) for r in records] == [("0", 0), ("0", 1), ("1", 1), ("2", 0), ("2", 1)]
    assert {"tests", "cpu_seconds", "peak_memory_mb", "stdout", "stderr"} < records[0].keys()
    assert "Sandbox: local" in printed.err and "line 4" in printed.err


def verdicts(verifier, rows):
    return list(verifier.verify_all((parse_task(row), row["response"], None) for row in rows))


def test_shared_cases_and_human_eval_behind_every_wall(wall):
    rows = read_jsonl(shared_file("cases/code.jsonl"))
    with gzip.open(shared_file("data/code/HumanEval.jsonl.gz")) as file:
        rows += [row | {"response": row["canonical_solution"], "expected": True} for row in map(json.loads, file)]
    with Verifier(wall) as verifier:
        assert [verdict.passed for verdict in verdicts(verifier, rows)] == [row["expected"] for row in rows]


def test_mbpp_references(verifier):
    rows = [row | {"response": row["code"]} for row in read_jsonl(shared_file("data/code/mbpp.jsonl"))]
    assert sum(verdict.passed is True for verdict in verdicts(verifier, rows)) >= 973  # one is slow


def test_apps_solutions(verifier):
    rows = [
        row | {"response": fenced(json.loads(row["solutions"])[index])}
        for split, passing in json.loads(shared_file("data/code/apps_passing.json").read_text()).items()
        for row in read_jsonl(shared_file(f"data/code/apps_{split}.jsonl"))
        for index in passing.get(str(row["problem_id"]), [])
    ]
    assert sum(verdict.passed is True for verdict in verdicts(verifier, rows)) >= 0.995 * len(rows)


@pytest.mark.parametrize(
    ("first", "last", "status"), [(1, 1.0, "passed"), (1, 0, "undecided"), (0, 1, "undecided"), (0, 2, "wrong_answer")]
)
def test_two_programs_that_may_be_meant_must_agree(verifier, first, last, status):
    response = f"{fenced(f'def f(): return {first}')}\nIf you prefer:\n{fenced(f'def f(): return {last}')}"
    assert verifier.verify(parse_task({"test_list": ["assert f() == 1"]}), response).status == status
