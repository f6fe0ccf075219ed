import pytest

from prm_tasks import TaskError, read_tasks
from prm_tasks.labelled import read_labelled
from support import shared_file, write_jsonl


def prm800k(steps, reason="solution", **question):
    return {
        "question": {"problem": "Q", "ground_truth_answer": "1", **question},
        "label": {"steps": steps, "finish_reason": reason},
    }


def rated(text, rating, chosen=0, **more):
    return {"completions": [{"text": text, "rating": rating}], "chosen_completion": chosen, **more}


@pytest.mark.parametrize(
    ("row", "labels", "first_error"),
    [
        ({"problem": "Q", "steps": ["a", "b", "c"], "label": 1}, [True, False, None], 2),
        ({"problem": "Q", "steps": ["a", "b"], "label": "-1"}, [True, True], 0),
        ({"prompt": "Q", "completions": ["a", "b"], "labels": [False, True]}, [False, True], 1),
        (prm800k([rated("a", 0), rated("b", 1)]), [True, True], 0),
        (
            prm800k([rated("a", 1), rated("x", -1, None, human_completion={"text": "b", "rating": None})]),
            [True, True],
            0,
        ),
        (
            prm800k([rated("a", 1), rated("b", -1, None)], "found_error", pre_generated_steps=[*"abc"]),
            [True, False, None],
            2,
        ),
        (prm800k([rated("a", 1), rated("b", 1)], "give_up"), [True, True], None),
    ],
)
def test_formats(tmp_path, row, labels, first_error):
    [found] = read_labelled(write_jsonl(tmp_path / "rows.jsonl", [row]))
    assert (found.problem, found.steps, found.labels, found.first_error) == (
        "Q",
        [*"abc"][: len(labels)],
        labels,
        first_error,
    )


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"problem": "Q", "steps": ["a"], "label": 1}, "from 0 to 0"),
        ({"problem": "Q", "steps": ["a"]}, "'label'"),
        ({"prompt": "Q", "completions": ["a"], "labels": [0.9]}, "true, false or null"),
        (prm800k([rated("a", 1, chosen=4)]), "PRM800K"),
    ],
)
def test_faults_are_named(tmp_path, row, message):
    with pytest.raises(TaskError, match=f"line 1: .*{message}"):
        list(read_labelled(write_jsonl(tmp_path / "rows.jsonl", [row])))


@pytest.mark.parametrize("name", ["formats/prm800k", "math/processbench"])
def test_a_labelled_file_is_also_a_task_file(name):
    file = shared_file(f"data/{name}.jsonl")
    assert [(s.problem, s.steps) for s in read_labelled(file)] == [(t.problem, t.steps) for t in read_tasks(file)]
