"""PRM800K nests a row's problem, steps and ratings."""

from typing import Any

from prm_tasks.errors import TaskError

GIVEN_UP = ("give_up", "bad_problem")  # the labeller did not see the solution to its end


def flattened(row: Any) -> Any:
    """A PRM800K row with `problem`, `answer`, `steps` and `labels`. Any other row as it is."""
    if not (isinstance(row, dict) and isinstance(row.get("question"), dict) and isinstance(row.get("label"), dict)):
        return row
    question, label = row["question"], row["label"]
    try:
        taken = [step for step in map(_taken, label["steps"]) if step]
        steps: list[str] = [step["text"] for step in taken]
        # A neutral rating is no error, and nor is a step that the labeller wrote.
        labels: list[bool | None] = [step.get("rating") != -1 for step in taken]
        whole = question.get("pre_generated_steps") or []
        if whole[: len(steps)] == steps:  # the rating stopped at the first error
            steps, labels = steps + whole[len(steps) :], labels + [None] * (len(whole) - len(steps))
        found = {"problem": question["problem"], "answer": question.get("ground_truth_answer")}
        if label.get("finish_reason") in GIVEN_UP:
            found["finish_reason"] = label["finish_reason"]
    except (AttributeError, LookupError, TypeError) as error:
        raise TaskError(f"fields 'question' and 'label' are not in PRM800K's form: {error!r}") from None
    rest = {name: value for name, value in row.items() if name not in ("question", "label")}
    return rest | found | {"steps": steps or [""], "labels": labels or [None]}


def _taken(step: dict[str, Any]) -> dict[str, Any] | None:
    """The completion that the solution went on with or, where it ended in an error, that error."""
    completions = step.get("completions") or []
    if (chosen := step.get("chosen_completion")) is not None:
        return dict(completions[chosen])
    if written := step.get("human_completion"):
        return {"text": written} if isinstance(written, str) else dict(written)
    return next((found for found in completions if found.get("rating") == -1), None)
