"""A reward function for verl: `reward.custom_reward_function.path=pkg://prm_factory.rewards.verl`."""

from dataclasses import fields
from typing import Any

from prm_factory.rewards.references import task_for
from prm_factory.rewards.scoring import Scoring, Unchecked

_SETTINGS = tuple(field.name for field in fields(Scoring))


def compute_score(
    data_source: str,
    solution_str: str,
    ground_truth: Any,
    extra_info: dict[str, Any] | None = None,
    *,
    partial: bool = False,
    thinking: bool = False,
    unchecked_score: float | None = None,
    **kwargs: Any,
) -> dict[str, float]:
    """verl cannot leave a sample out, so one that cannot be checked raises, unless `unchecked_score` is set."""
    problem = extra_info.get("question") if isinstance(extra_info, dict) else None
    task = task_for(ground_truth, problem if isinstance(problem, str) else "", str(data_source))
    response = f"<think>{solution_str}" if thinking else solution_str
    [score] = Scoring(**{name: kwargs[name] for name in _SETTINGS if name in kwargs}).score([(task, response)])
    if (reward := score.reward(partial)) is None:
        if unchecked_score is None:
            raise Unchecked(
                f"a response could not be checked ({score.status}: {score.detail}). To train on regardless, set "
                "reward.custom_reward_function.reward_kwargs.unchecked_score to a neutral score, such as 0.5"
            )
        return {"score": float(unchecked_score), "acc": float(unchecked_score), "pass_fraction": 0.0, "unchecked": 1.0}
    return {
        "score": reward,
        "acc": float(score.status.passed is True),
        "pass_fraction": score.pass_fraction,
        "unchecked": 0.0,
    }
