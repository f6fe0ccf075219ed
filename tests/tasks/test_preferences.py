import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_tasks import TaskError
from prm_tasks.conversations import said
from prm_tasks.preferences import parse_preference, read_preferences

USER, GOOD, BAD = (
    {"role": r, "content": c} for r, c in [("user", "Why?"), ("assistant", "Good."), ("assistant", "Bad.")]
)
HH = "\n\nHuman: Why?\n\nAssistant:"


def rated(text, rating):
    aspects = {"honesty": {"Rating": rating, "Rationale": "."}, "helpfulness": {"Rating": "N/A"}}
    return {"response": text, "annotations": aspects, "overall_score": 10 - int(rating)}


SHAPES = {
    "trl": {"prompt": "Why?", "chosen": "Good.", "rejected": "Bad."},
    "trl messages": {"prompt": [USER], "chosen": [GOOD], "rejected": [BAD]},
    "trl implicit": {"chosen": [USER, GOOD], "rejected": [USER, BAD]},
    "binarized": {"prompt": "Why?", "chosen": [USER, GOOD], "rejected": [USER, BAD], "messages": [USER, GOOD]},
    "sharegpt": {
        "conversations": [{"from": "human", "value": "Why?"}],
        "chosen": [{"from": "gpt", "value": "Good."}],
        "rejected": [BAD],
    },
    "printed": {"chosen": str([USER, GOOD]), "rejected": str([USER | {"content": "Why? "}, BAD])},
    "numbered": {"prompt": "Why?", "response_1": "Bad.", "response_2": "Good.", "winner": 2},
    "capitals": {"Question": "Why?", "Chosen": "Good.", "REJECTED": "Bad."},
    "hh": {"chosen": f"{HH} Good.", "rejected": f"{HH} Bad."},
    "ultrafeedback": {"instruction": "Why?", "completions": [rated("Bad.", "2"), rated("Good.", "4")]},
    "nectar": {"prompt": f"{HH} ", "answers": [{"answer": "Bad.", "rank": 2}, {"answer": "Good.", "rank": 1}]},
    "scored": {"prompt": "Why?", "responses": ["Bad.", "Good."], "scores": [-1, "0.5"]},
    "distilabel": {"instruction": "Why?", "generations": ["Good.", "Bad."], "ratings": [5, 1]},
    "arena": {"prompt": "Why?", "response_a": "Bad.", "response_b": "Good.", "winner": "model_b"},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_preference_even_from_a_csv(shape, tmp_path):
    row = SHAPES[shape]
    with (tmp_path / "rows.csv").open("w", newline="") as file:
        csv.writer(file).writerows(
            [row, [value if isinstance(value, str) else json.dumps(value) for value in row.values()]]
        )
    for found in parse_preference(row), next(read_preferences(tmp_path / "rows.csv"))[1]:
        ranked = sorted(zip(found.standings, found.responses, strict=True), key=lambda item: -item[0])
        assert (found.prompt, [response.turns for _, response in ranked]) == ([USER], [[GOOD], [BAD]])


def test_transcripts_share_every_turn_before_they_part():
    start = f"{HH} So.\n\nHuman: And?\n\nAssistant:"
    found = parse_preference({"chosen": f"{start} Yes.\n\nHuman: Ok\n\nAssistant: Bye.", "rejected": start})
    assert [turn["content"] for turn in found.prompt] == ["Why?", "So.", "And?"]
    assert [[turn["content"] for turn in r.turns] for r in found.responses] == [["Yes.", "Ok", "Bye."], [""]]


def test_every_part_of_a_prompt_is_read():
    found = parse_preference(SHAPES["trl"] | {"context": "A story.", "input": "Briefly.", "history": [["Hi", "Hello"]]})
    assert [turn["content"] for turn in found.prompt] == ["Hi", "Hello", "A story.\n\nWhy?\n\nBriefly."]
    assert parse_preference({"chosen": [USER, GOOD], "rejected": [USER | {"content": "How?"}, BAD]}).prompt == []


def test_plain_texts_part_at_a_word():
    found = parse_preference({"chosen": "The sky is blue.", "rejected": "The sky is black."})
    assert [said(found.prompt), *(response.text for response in found.responses)] == ["The sky is", " blue.", " black."]


def test_a_response_that_quotes_a_transcript_stays_whole():
    found = parse_preference({"prompt": "Write a chat.", "chosen": f"{HH} Good.", "rejected": "No."})
    assert found.responses[0].text == f"{HH} Good."


def test_margins_come_from_every_source():
    scores = {"score_chosen": 8, "score_rejected": 5, "rm_chosen_reward": 1.5, "rm_rejected_reward": 2}
    found = parse_preference(SHAPES["trl"] | scores | {"implicit_margin": 0.2, "margins": {"x": 3, "y": None}})
    assert [response.score for response in found.responses] == [8, 5]
    assert found.margins == {"x": 3, "implicit_margin": 0.2, "rm_chosen_reward": -0.5}


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"prompt": "Q", "chosen": "A"}, "'rejected'"),
        ({"prompt": "Q", "answer": "A"}, "'chosen'"),
        ({"responses": ["A", "B"]}, "'prompt'"),
        ({"asked": "Q", "chosen": "A", "rejected": "B"}, "'prompt'"),
        ({"prompt": "Q", "responses": ["A", "B"], "scores": [1]}, "1 values for 2"),
        (SHAPES["trl"] | {"chosen_score": "high", "rejected_score": 1}, "'chosen_score' must be a number"),
        (SHAPES["trl"] | {"votes": ["left"]}, "a vote is"),
        (SHAPES["trl"] | {"chosen": [{"text": "A"}]}, "'role' and 'content'"),
    ],
)
def test_a_fault_names_its_line_and_field(row, message, tmp_path):
    (file := tmp_path / "rows.jsonl").write_text(f"{json.dumps(SHAPES['trl'])}\n{json.dumps(row)}\n")
    with pytest.raises(TaskError, match=f"line 2: .*{message}"):
        list(read_preferences(file))


NAMES = st.sampled_from(
    sorted({name for row in SHAPES.values() for name in row} | {"role", "content", "votes", "margins"})
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from(["", "user", "Good.", HH]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=3),
    max_leaves=6,
)


@given(st.sampled_from(list(SHAPES.values())), st.dictionaries(NAMES, VALUES, max_size=2))
def test_any_row_is_read_or_refused_with_a_reason(row, changes):
    try:
        found = parse_preference(row | changes)
    except TaskError as error:
        assert "field" in str(error)
    else:
        assert all(isinstance(response.text, str) for response in found.responses)
