"""A reward function for TRL's trainers: `reward_funcs=reward`, or `Reward(...)` with options."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from prm_factory.rewards.references import is_reference_text, task_for
from prm_factory.rewards.scoring import Score, Scoring, Unchecked
from prm_tasks import Task, TaskError, parse_task
from prm_verifiers import Status
from prm_verifiers.fences import opens_thought

_NOT_COLUMNS = ("completion_ids", "environments", "response", "responses", "steps", "finish_reason")


@dataclass(frozen=True, slots=True, kw_only=True)
class Reward(Scoring):
    __name__ = "prm_factory"  # TRL logs under it

    partial: bool = False  # the share of tests passed, in place of 0 or 1
    thinking: bool = False  # the chat template opens a thought, so a completion that never closes it has no answer
    max_length: int | None = None  # in tokens; with `overlong_buffer`, turns DAPO's soft overlong penalty on
    overlong_buffer: int | None = None

    def __post_init__(self) -> None:
        if (self.max_length, self.overlong_buffer) != (None, None) and not (
            0 < (self.overlong_buffer or 0) <= (self.max_length or 0)
        ):
            raise ValueError("the overlong penalty needs both max_length and overlong_buffer, the buffer no larger")

    def __call__(self, prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float | None]:
        tasks = _tasks(prompts, columns)
        responses = (_response(*pair, self.thinking) for pair in zip(prompts, completions, strict=True))
        scores = self.score(list(zip(tasks, responses, strict=True)))
        rewards = [score.reward(self.partial) for score in scores]
        # One task may be faulty, but this is a fault of the set-up, and the job would train on nothing.
        if set(rewards) == {None} and (tasks[0] is not tasks[-1] or scores[0].status is Status.SANDBOX_ERROR):
            raise Unchecked(f"no completion in this batch could be checked: {scores[0].detail}")
        if callable(log_metric := columns.get("log_metric")) and rewards:
            log_metric("unchecked", rewards.count(None) / len(rewards))
        if None in rewards and _has_company(log_metric):
            rewards = _neutral(rewards, tasks, scores)
        if self.max_length and self.overlong_buffer:
            ends = zip(rewards, columns["completion_ids"], strict=True)
            over = self.max_length - self.overlong_buffer
            return [r if r is None else r - min(max(len(ids) - over, 0) / self.overlong_buffer, 1) for r, ids in ends]
        return rewards


_DEFAULT = Reward()


def reward(prompts: Sequence[Any], completions: Sequence[Any], **columns: Any) -> list[float | None]:
    """1 for a pass, 0 for a failure, and None where the check could not be made."""
    return _DEFAULT(prompts, completions, **columns)


def _tasks(prompts: Sequence[Any], columns: dict[str, Any]) -> list[Task]:
    """From an export's `task` column, or from a data set's own columns. A group's rows share one task."""
    cells = {name: values for name, values in columns.items() if isinstance(values, list) and name not in _NOT_COLUMNS}
    tasks: list[Task] = []
    previous = None
    for number, prompt in enumerate(prompts):
        row = {name: values[number] for name, values in cells.items()} | {"prompt": _text(prompt)}
        if row != previous:
            try:
                task = task_for(row["task"]) if is_reference_text(row.get("task")) else parse_task(row)
            except TaskError as error:
                raise TaskError(f"the data set's columns do not say how to check a completion: {error}") from None
        tasks.append(task)
        previous = row
    return tasks


def _response(prompt: Any, completion: Any, thinking: bool) -> str:
    is_split = not isinstance(completion, str) and any("reasoning_content" in turn for turn in completion)
    return ("<think>" if (thinking or opens_thought(_text(prompt))) and not is_split else "") + _text(completion)


def _text(turns: Any) -> str:
    """Of the last message, which leaves out tool calls and any `reasoning_content`."""
    content = turns if isinstance(turns, str) else turns[-1].get("content") or "" if turns else ""
    return content if isinstance(content, str) else "".join(part.get("text") or "" for part in content)


def _has_company(log_metric: Any) -> bool:
    """TRL leaves a sample out only if every reward function gives None. Beside another's score, None counts as 0."""
    return len(getattr(getattr(log_metric, "__self__", None), "reward_funcs", ())) > 1


def _neutral(rewards: list[float | None], tasks: list[Task], scores: list[Score]) -> list[float | None]:
    """The mean of its group gives a sample no advantage and no disadvantage."""
    groups: dict[int, list[float]] = {}
    for task, found in zip(tasks, rewards, strict=True):
        groups.setdefault(id(task), []).extend([] if found is None else [found])
    everyone = [found for group in groups.values() for found in group]
    filled = []
    for task, found, score in zip(tasks, rewards, scores, strict=True):
        # A bad reference leaves its whole group at None, where no sample stands out. A group may span processes.
        if found is None and (groups[id(task)] or score.status is not Status.BAD_REFERENCE):
            if not everyone:
                raise Unchecked(f"no completion in this batch could be checked: {score.detail}")
            found = fmean(groups[id(task)] or everyone)
        filled.append(found)
    return filled
