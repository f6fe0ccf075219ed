"""Has the model write asserts for a code task that has none, and keeps those that hold up."""

import ast
import asyncio
from collections.abc import Iterable

from prm_factory.replicas.base import Replica
from prm_factory.runs.generator import Generator
from prm_factory.runs.grading import with_tests
from prm_factory.runs.settings import Settings
from prm_factory.runs.valuer import prompt_prefix
from prm_factory.valuation.prefixes import Prefix
from prm_tasks import CodeSpec, Task
from prm_verifiers import Status, Verdict, normal_form

_ATTEMPTS = 4
_NOT_ROLLOUTS = 1 << 30  # the first sample's number: beyond any k, so that these are not counted as rollouts
_MOST_TRIED, _MOST_KEPT, _FEWEST_KEPT = 24, 10, 2
_VOTERS, _FEWEST_AGREEING = 16, 2
_LONGEST_LINE = 400
_RAN = (Status.PASSED, Status.WRONG_ANSWER, Status.RUNTIME_ERROR, Status.TIMEOUT)
_REQUEST = (
    "{problem}\n\nDo not solve this. Write 5 to 10 tests for `{name}`, one on each line, in the form "
    "`assert {name}(...) == ...`. Give them in one ```python block."
)


class NoTests(Exception):
    """No usable tests could be written. The task is skipped."""


async def write_tests(
    task: Task, root: Prefix, settings: Settings, generator: Generator, replica: Replica
) -> list[str]:
    """`root` is the prompt for solutions, whose samples vote where there is no reference."""
    assert isinstance(task.spec, CodeSpec)
    if not (name := task.spec.entry_point).isidentifier():
        raise NoTests("the task has no tests, and no `entry_point` to write some for")
    request = [{"role": "user", "content": _REQUEST.format(problem=task.problem.strip(), name=name)}]
    attempts = await generator.fill(prompt_prefix(request, settings, generator), _ATTEMPTS, first=_NOT_ROLLOUTS)
    written = asserts_in((attempt.text for attempt in attempts), name)
    voters = list(task.spec.references[:1]) or task.given_texts
    needed = 1 if task.spec.references else _FEWEST_AGREEING
    if not voters and written:
        voters = [sample.text for sample in await generator.fill(root, _VOTERS) if sample.finished]

    async def verdicts(test: str, responses: Iterable[str]) -> list[Verdict]:
        found = await replica.verdicts(with_tests(task, [test]), [(response, None) for response in responses])
        if failed := next((verdict for verdict in found if verdict.status is Status.SANDBOX_ERROR), None):
            raise NoTests(f"the sandbox failed while tests were being tried: {failed.detail}")
        return found

    async def holds_up(test: str) -> bool:
        [idle] = await verdicts(test, [f"def {name}(*arguments, **named):\n    pass"])
        if idle.passed is not False:
            return False
        # A program that was written many times is still one opinion.
        ran = (found for found in await verdicts(test, dict.fromkeys(voters[:_VOTERS])) if found.status in _RAN)
        votes = list({normal_form(task, "", found): found.passed for found in ran}.values())
        return votes.count(True) >= max(needed, len(votes) // 2 + 1)

    held = await asyncio.gather(*map(holds_up, written))
    kept = [test for test, holds in zip(written, held, strict=True) if holds][:_MOST_KEPT]
    if len(kept) < _FEWEST_KEPT:
        raise NoTests(f"the task has no tests, and only {len(kept)} of the {len(written)} that the model wrote hold up")
    return kept


def asserts_in(texts: Iterable[str], name: str) -> list[str]:
    """The distinct one-line asserts that call the function."""
    from prm_verifiers.code.syntax import parsed

    found: dict[str, None] = {}
    for line in (line.strip() for text in texts for line in text.splitlines()):
        if line.startswith("assert") and len(line) < _LONGEST_LINE and (tree := parsed(line)) and len(tree.body) == 1:
            calls = [
                node for node in ast.walk(tree) if isinstance(node, ast.Call) and getattr(node.func, "id", "") == name
            ]
            # A test that calls it twice may only compare it with itself.
            if isinstance(statement := tree.body[0], ast.Assert) and len(calls) == 1:
                found[ast.unparse(ast.Assert(statement.test))] = None
    return list(found)[:_MOST_TRIED]
