"""The formats for reinforcement learning: prompts that carry their own check, and scored groups."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from prm_factory.exports.table import Selection
from prm_factory.files import Record
from prm_factory.preferences.groups import advantages
from prm_factory.rewards.references import reference_text
from prm_factory.runs.preference_records import origin_of, samples_of
from prm_factory.runs.records import prm_records, reference_of
from prm_factory.runs.results import TaskResult
from prm_tasks import Kind


def grpo(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    if measured := _measured(results, selection):
        first = results[0]
        check = {"task": reference_text(first.task, first.written_tests), "reference": reference_of(first.task)}
        yield {"prompt": first.messages, "kind": str(first.task.kind), **check, **measured}


def verl(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    for row in grpo(results, selection):
        task = results[0].task
        about = {name: row[name] for name in ("task_id", "annotator", "pass_rate", "samples")}
        yield {
            "data_source": f"prm_factory/{task.kind}",
            "prompt": row["prompt"],
            "ability": row["kind"],
            "reward_model": {"style": "rule", "ground_truth": row["reference" if task.kind is Kind.MATH else "task"]},
            "extra_info": {
                "split": selection.split,
                "index": next(selection.numbers),
                "question": task.problem,
                **about,
            },
        }


def groups(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    if not (measured := _measured(results, selection)):
        return
    valued = {}
    for record in (record for result in results for record in prm_records(result)):
        if None not in (values := [step["p_score"] for step in record["steps"]]):
            texts = [step["text"] + step["separator"] for step in record["steps"]]
            valued["".join(texts)] = [
                {"text": text, "reward": value} for text, value in zip(texts, values, strict=True)
            ]
    samples = samples_of(results)
    rewards = [float(sample.passed) for sample in samples]
    completions = [
        {
            "text": sample.text,
            "reward": reward,
            "advantage": advantage,
            "steps": valued.get(sample.text, [{"text": sample.text, "reward": reward}]),
        }
        for sample, reward, advantage in zip(samples, rewards, advantages(rewards), strict=True)
    ]
    yield {"prompt": results[0].messages, "completions": completions, **measured}


def _measured(results: Sequence[TaskResult], selection: Selection) -> Record | None:
    """None if the task is left out."""
    passed = [sample.passed for sample in samples_of(results)]
    rate, band = fmean(passed) if passed else None, selection.options.pass_rate
    if rate is None:
        selection.left_out["tasks with no verdict"] += 1
    elif band[0] <= rate <= band[1] if band else 0 < rate < 1:
        return {"pass_rate": rate, "samples": len(passed), **origin_of(results)}
    else:
        selection.left_out["tasks outside the pass-rate band" if band else "tasks where all passed or all failed"] += 1
    return None
