"""One task's way through the model: solutions, then rollouts from their steps."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import NamedTuple

from prm_factory.engines.base import Tokens, is_room_enough
from prm_factory.errors import UnusablePrompt
from prm_factory.runs.generator import Generator
from prm_factory.runs.grading import Grader
from prm_factory.runs.search import Chain, Searcher
from prm_factory.runs.settings import Settings
from prm_factory.runs.store import Solution, Store
from prm_factory.valuation.prefixes import Prefix
from prm_factory.valuation.steps import Step, given_steps, split_steps, step_ends, up_to_the_code
from prm_tasks import CodeSpec, Kind, Message, Task

_SAMPLING_SHARE = 0.2  # of a task's work, roughly; only the progress bar uses it


class _Draft(NamedTuple):
    solution: Solution
    tokens: Tokens


def lacks_tests(task: Task) -> bool:
    return isinstance(task.spec, CodeSpec) and task.spec.lacks_tests


def settings_for(task: Task, settings: Settings) -> Settings:
    """Nothing could verify an open task's rollouts."""
    return replace(settings, k=0) if task.kind is Kind.OPEN else settings


def needs_model(task: Task, settings: Settings) -> bool:
    return settings_for(task, settings).k > 0 or not task.brings_solutions or lacks_tests(task)


def given_solutions(task: Task, settings: Settings) -> list[Solution]:
    if task.steps:
        return [_unvalued(given_steps(task.steps, settings.separator), task.finished)]
    return [_split(task, response, task.finished, settings) for response in task.responses]


def prompt_prefix(messages: list[Message], settings: Settings, generator: Generator) -> Prefix:
    root = Prefix(generator.codec.prompt(messages), "")
    if not _fits(root, settings, generator):
        raise UnusablePrompt(
            f"the prompt is too long: {len(root.tokens)} tokens, in a context of {generator.engine.context_length}"
        )
    return root


async def value_task(
    grader: Grader,
    root: Prefix,
    settings: Settings,
    generator: Generator,
    store: Store,
    advance: Callable[[float], None],
) -> list[Solution]:
    """Store all the rollouts that the task needs. `advance` hears of each share of the task that gets done."""
    task, share = grader.task, 1.0
    if task.brings_solutions:
        drafts = [_Draft(given, generator.codec.continuation(given.text)) for given in given_solutions(task, settings)]
    else:
        # The solutions are the first of the bare prompt's rollouts, which give the problem's pass rate.
        drawn = await generator.fill(root, settings.n if settings.is_sparse else max(settings.n, settings.k))
        share -= _SAMPLING_SHARE
        advance(_SAMPLING_SHARE)
        samples = drawn[: settings.n]
        drafts = [_Draft(_split(task, sample.text, sample.finished, settings), sample.tokens) for sample in samples]
    if not settings.k:
        return [draft.solution for draft in drafts]

    chains = [_chain(draft, root, settings, generator) for draft in drafts]
    ids = generator.ids([prefix for chain in chains for prefix in chain.prefixes if prefix])
    if settings.is_sparse:
        verdicts = await grader.verdicts([(draft.solution.text, draft.solution.finished) for draft in drafts])
        wrong = [chain for chain, verdict in zip(chains, verdicts, strict=True) if verdict.passed is False]
        await Searcher(settings, generator, store, grader).settle(wrong)
    else:
        await _roll_out_all(ids, settings.k, generator, lambda part: advance(share * part))
    return [
        draft.solution._replace(prefixes=[ids[prefix] if prefix else None for prefix in chain.prefixes])
        for draft, chain in zip(drafts, chains, strict=True)
    ]


def _chain(draft: _Draft, root: Prefix, settings: Settings, generator: Generator) -> Chain:
    text, steps = draft.solution.text, draft.solution.steps
    cuts = (generator.codec.cut(root.tokens, draft.tokens, text, *end) for end in step_ends(steps))
    prefixes = [root, *(Prefix(root.tokens + tokens, start) for tokens, start in cuts)]
    fitting = [prefix if _fits(prefix, settings, generator) else None for prefix in prefixes]
    return Chain(fitting, len(root.tokens) + len(draft.tokens))


async def _roll_out_all(
    prefixes: Collection[Prefix], k: int, generator: Generator, advance: Callable[[float], None]
) -> None:
    async def roll_out(prefix: Prefix) -> None:
        await generator.fill(prefix, k)
        advance(1 / len(prefixes))

    async with asyncio.TaskGroup() as group:
        for prefix in prefixes:
            group.create_task(roll_out(prefix))


def _fits(prefix: Prefix, settings: Settings, generator: Generator) -> bool:
    return is_room_enough(generator.room_after(prefix), settings.max_tokens)


def _split(task: Task, text: str, finished: bool | None, settings: Settings) -> Solution:
    steps = split_steps(text, settings.max_steps, settings.separator)
    return _unvalued(steps if task.kind is Kind.MATH or settings.separator else up_to_the_code(steps), finished)


def _unvalued(steps: list[Step], finished: bool | None) -> Solution:
    return Solution(steps, finished, [None] * len(steps))
