import csv
import gzip
import json

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from prm_tasks import STARTER_TASKS, TaskError, parse_task, read_tasks
from prm_verifiers import unverifiable
from support import shared_file, write_jsonl

ROWS = [{"problem": "Half of 1, é?\nReally.", "answer": "1/2"}, {"problem": "Bond, James", "answer": "007"}]
LINES = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TABLE = 'problem,answer\n"Half of 1, é?\nReally.",1/2\n"Bond, James",007\n'


def read(source, **options):
    return [{"problem": task.problem, "answer": task.answer} for task in read_tasks(source, **options)]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.jsonl", LINES),
        ("a.jsonl", "\ufeff" + LINES.replace("\n", "\r\n\r\n").replace('"answer"', '"Answer"')),
        ("a.jsonl.gz", LINES),
        ("a.json", LINES),
        ("a.json", "\n" + json.dumps(ROWS, indent=2)),
        ("a.json.gz", json.dumps(ROWS)),
        ("a.jsonl", json.dumps(ROWS, indent=2)),
        ("a.jsonl", json.dumps(ROWS)),
        ("a.csv", "sep=,\nSums; as of May, 2026\n,\n" + TABLE),
        ("a.csv", "Description,Week 3\n" + TABLE),
        ("a.csv", TABLE),
        ("a.CSV", "\ufeff" + TABLE.replace('",', '";').replace("problem,", "Problem; ") + ";\n"),
    ],
)
def test_text_formats_agree(tmp_path, name, text):
    (tmp_path / name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    assert read(tmp_path / name) == ROWS


def test_verl_rows_in_parquet(tmp_path):
    prompt = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "2 + 2?"}]
    row = {"data_source": "sums", "prompt": prompt, "reward_model": {"style": "rule", "ground_truth": "4"}}
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist([row]), tmp_path / "a.parquet")
    [task] = read_tasks(tmp_path / "a.parquet")
    assert (task.problem, task.messages, task.answer) == ("2 + 2?", prompt, "4")
    assert task.metadata["data_source"] == "sums"


def test_a_hugging_face_data_set(tmp_path):
    write_jsonl(tmp_path / "train.jsonl", ROWS[:1])
    write_jsonl(tmp_path / "test.jsonl", ROWS)
    assert read(tmp_path, split="test") == ROWS
    with pytest.raises(TaskError, match="--split: train, test"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", LINES + '\n{"problem": "x",\n', "a.jsonl: line 4: not valid JSON"),
        ("a.jsonl", LINES + '{"problem": "x"}', "line 3: field 'answer'.* has 'problem'"),
        ("a.jsonl", '{"answer": 1, "text": "x"}', "line 1: field 'problem'"),
        ("a.jsonl", '{"problem": "x", "answer": 1, "steps": ["a", 2]}', r"line 1: field 'steps\[1\]' must be text"),
        ("a.jsonl", '{"problem": "x", "answer": 1, "kind": "poem"}', "field 'kind'"),
        ("a.jsonl", "[1]", "line 1: a row must be an object"),
        ("a.jsonl", "[" * 100_000, "line 1"),
        ("a.json", "[" * 1_000_000, "line 1: the row is nested more than 100"),
        ("a.jsonl", '{"a": ' * 101 + "1" + "}" * 101, "line 1: the row is nested more than 100"),
        ("a.csv", "Title\nproblem,answer\nx,1,000\n", "line 3: 3 cells under 2"),
        ("a.csv", "problem;answer\nx;1,000\ny;2,5\n", "line 3: answer '2,5' may have a decimal comma"),
        ("a.csv", "problem,answer,Answer\nx,1,2\n", "line 1: two columns"),
        ("a.jsonl", "\n", "no tasks"),
        ("a.jsonl", b"\xff\xfe{\x00", "not UTF-8"),
        ("a.json", '[\n{"problem": "x", "answer": 1},\n{oops}]', "line 3: not valid JSON"),
        ("a.json", '[{"problem": "x", "answer": 1},', "not valid JSON"),
        ("a.csv", "problem,answer\nx,1,000\n", "line 2: 3 cells under 2"),
        ("a.csv", 'problem,answer\n"x,1\ny,2\n', "line 2: not valid CSV"),
        ("a.jsonl.gz", gzip.compress(LINES.encode(), mtime=0)[:-12], "ended before"),
        ("a.parquet", "text", "not valid Parquet"),
    ],
    ids=lambda value: repr(value)[:24],
)
def test_faults_name_their_place(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(TaskError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["a.jsonl", "a.json", "a.csv"])
def test_a_row_past_the_limit_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr("prm_tasks.rows.LONGEST_ROW", 100_000)
    (tmp_path / name).write_text(json.dumps({"problem": "x" * 300_000, "answer": 1}))
    with pytest.raises(TaskError, match="line 1: the row has more than"):
        list(read_tasks(tmp_path / name))


def test_unusual_columns_are_mapped(tmp_path):
    (file := tmp_path / "a.csv").write_text("Übungen\nAufgabe;Lösung;Note\nx;007;1/2\n")
    [task] = read_tasks(file, fields={"problem": "aufgabe", "answer": "Lösung"})
    assert (task.problem, task.answer, task.metadata) == ("x", "007", {"Note": "1/2"})
    with pytest.raises(TaskError, match="line 3: --field answer=Antwort: field 'Antwort' is missing"):
        list(read_tasks(file, fields={"problem": "Aufgabe", "answer": "Antwort"}))
    file.write_text("Aufgabe;Antwort\nx;2,5\n")
    with pytest.raises(TaskError, match="decimal comma"):
        list(read_tasks(file, fields={"problem": "Aufgabe", "answer": "Antwort"}))


def test_between_semicolons_only_numbers_that_could_be_misread_are_refused(tmp_path):
    file = tmp_path / "a.csv"
    for answer in "1.250", "12.000 km", "0,125", "1.250,5", "1\u00a0250,50 €", "-2,5 %", "€ 2,50", "1,5E+07", "21,5°C":
        file.write_text(f"problem;answer\nx;{answer}\n")
        with pytest.raises(TaskError, match=r"line 2: .* decimal comma"):
            list(read_tasks(file))
    for answer in "3.125", "0.500", "2,125", "2.50", "2, 5", "(2,5)", "1,2,3", "1,2x":
        file.write_text(f"problem;answer\nx;{answer}\n")
        assert [task.answer for task in read_tasks(file)] == [answer]


def test_zero_is_an_answer_and_an_id():
    task = parse_task({"id": 0, "question": "1 - 1?", "answer": 0, "level": 3}, position=5)
    assert (task.id, task.answer, task.metadata) == ("0", "0", {"level": 3})


values = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["role", "content"]), inner),
    max_leaves=4,
)
names = st.sampled_from(["id", "prompt", "problem", "answer", "solution", "steps", "response", "reward_model"])


@given(st.dictionaries(names, values))
def test_any_row_is_a_task_or_a_clear_error(row):
    try:
        task = parse_task(row)
    except TaskError as error:
        assert "field" in str(error)
    else:
        assert all(isinstance(text, str) for text in (task.id, task.problem, task.answer, *task.steps, *task.responses))


@pytest.mark.parametrize(
    ("name", "count"), [("gsm8k_test", 1319), ("math500", 500), ("aime24", 30), ("processbench", 1662)]
)
def test_public_sets_load_as_published(name, count):
    tasks = list(read_tasks(shared_file(f"data/math/{name}.jsonl")))
    assert len(tasks) == count
    # Some of Omni-MATH's references are whole sentences.
    assert [task.id for task in tasks if unverifiable(task) and not task.id.startswith("omnimath")] == []


def test_the_starter_tasks_can_be_verified():
    assert [unverifiable(task) for task in read_tasks(STARTER_TASKS)] == [None] * 5


def test_a_quoted_cell_is_never_the_header(tmp_path):
    text = "Parse lines such as\nquestion, answer\nproblem; solution"
    (file := tmp_path / "a.csv").write_text(f'Title\ntext,test_list\n"{text}","[""assert f()""]"\n')
    assert [task.problem for task in read_tasks(file)] == [text]


def test_verl_rows_in_csv(tmp_path):
    prompt = [{"role": "user", "content": "2 + 2?"}]
    with (tmp_path / "a.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["prompt", "reward_model"], map(json.dumps, [prompt, {"ground_truth": "4"}])])
    [task] = read_tasks(tmp_path / "a.csv")
    assert (task.messages, task.answer) == (prompt, "4")


def test_a_mapped_column_beats_one_with_a_usual_name(tmp_path):
    write_jsonl(tmp_path / "a.jsonl", [{"problem": "?", "answer": 9, "gold": 5, "responses": ["old"], "out": "new"}])
    [task] = read_tasks(tmp_path / "a.jsonl", fields={"ground_truth": "gold", "response": "out"})
    assert (task.answer, task.responses, task.metadata["original_answer"]) == ("5", ["new"], 9)
