import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_tasks import TaskError, read_tasks
from prm_tasks.printed import read_printed
from support import write_jsonl

TEXTS = st.text() | st.text("'\" \\\n,[]{}af.") | st.sampled_from(["array(", ", dtype=object)", "..."])
VALUES = st.recursive(
    TEXTS | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.booleans() | st.none(),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(TEXTS, inner, max_size=4),
)
ASKED = [{"role": "system", "content": "Don't guess."}, {"role": "user", "content": 'Half of "1"?\nReally.'}]
ROWS = [
    {"problem": "Half of 1?", "answer": "1/2", "responses": ["It's \\boxed{\\frac12}", "So\n\n2", ""]},
    {"problem": "Roots?", "answer": ["1", "\\frac{1}{2}"], "steps": ["a", "b"]},
    {"prompt": ASKED, "reward_model": {"ground_truth": "72", "style": "rule"}},
    {"text": "Double it.", "test_list": ["f(1) == 2", "f(2) == 4"]},
    {"description": "Echo.", "public_tests": {"input": ["1\n", "2\n"], "output": ["1\n", "2\n"]}},
]


@given(st.lists(VALUES, max_size=4))
def test_a_list_is_read_back(values):
    assert read_printed(str(values)) == values


@given(st.lists(TEXTS, max_size=30))
def test_an_array_is_read_back(texts):
    array = np.array(texts, object)
    assert read_printed(str(array)) == texts
    assert read_printed(str({"inner": array})) == {"inner": texts}


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.parametrize("through_parquet", [False, True])
def test_a_data_frames_csv_gives_the_same_task(tmp_path, row, through_parquet):
    frame = pd.DataFrame([row])
    if through_parquet:  # which turns its lists into arrays
        frame.to_parquet(tmp_path / "a.parquet")
        frame = pd.read_parquet(tmp_path / "a.parquet")
    frame.to_csv(tmp_path / "a.csv", index=False)
    write_jsonl(tmp_path / "a.jsonl", [row])
    [saved], [clean] = read_tasks(tmp_path / "a.csv"), read_tasks(tmp_path / "a.jsonl")
    for part in "problem", "messages", "answer", "spec", "responses", "steps":
        assert repr(getattr(saved, part)) == repr(getattr(clean, part))


@pytest.mark.parametrize("cell", [str(np.array(["a"] * 2000, object)), "['a', 'b", "['\\frac12']", "[open('a')]"])
def test_a_list_that_is_shortened_or_broken_is_refused(tmp_path, cell):
    (file := tmp_path / "a.csv").write_text(f'problem,answer,responses\nQ,1,"{cell}"\n')
    with pytest.raises(TaskError, match="line 2: field 'responses' must be a list"):
        list(read_tasks(file))
