import json

import datasets
import pytest

from prm_factory.cli import main
from prm_factory.exports.export import TABLES
from prm_factory.exports.options import FORMATS
from runs_support import Run
from support import MODEL, WALLS, ScriptedServer, fenced, read_jsonl, working

SOUND, SLIP = "This is sound.", "I slip here."
RIGHT_STEPS, WRONG_STEPS = [SOUND, SOUND, "The answer is 42."], [SOUND, SLIP, SOUND, "The answer is 7."]
CODE = {"text": "Halve it.", "test_list": ["assert half(4) == 2"]}
HALF, BROKEN = fenced("def half(x): return x // 2"), fenced("def half(x): return x // 0")


@pytest.fixture(scope="module")
def stored(tmp_path_factory, codec):
    working(WALLS["local"])
    with ScriptedServer(codec) as server:
        run = Run(tmp_path_factory.mktemp("run"), server.url)
        responses = ["\n\n".join(RIGHT_STEPS), "\n\n".join(WRONG_STEPS)]
        rows = [{"problem": f"Problem {n}?", "answer": "42", "responses": responses} for n in range(8)]
        unsolved = {"problem": "Never solved?", "answer": "1", "responses": responses}
        run.write([*rows, unsolved, CODE | {"responses": [HALF, BROKEN]}])
        assert run("--k", 32) == 0
    return run.out


def exported(folders, out, *flags):
    assert main(["export", *map(str, folders), "--out", str(out), *flags]) == 0
    return read_jsonl(out / "train.jsonl") if (out / "train.jsonl").exists() else None


@pytest.mark.parametrize("flags", [[], ["--parquet"]])
@pytest.mark.parametrize("name", FORMATS)
def test_every_format_loads_by_its_card(stored, tmp_path, name, flags):
    exported([stored], out := tmp_path / "out", "--format", name, *flags)
    for start in TABLES[name]:
        assert len(datasets.load_dataset(str(out), start[:-1] or None, cache_dir=str(tmp_path))["train"]) > 0
    assert MODEL in (out / "README.md").read_text()


def test_stepwise_rows_end_at_the_first_error_and_hold_no_uncertain_step(stored, tmp_path):
    def shapes(*flags):
        rows = exported([stored], tmp_path, "--format", "stepwise", *flags)
        assert not any("Never" in row["prompt"] for row in rows)
        return {(*row["completions"], *row["labels"]) for row in rows if "Problem" in row["prompt"]}

    assert shapes() == {(*RIGHT_STEPS, True, True, True), (SOUND, SLIP, True, False)}
    assert (*WRONG_STEPS, True, False, False, False) in shapes("--all-steps")


def test_the_other_step_formats(stored, tmp_path):
    row = {"input": f"Problem 0? {SOUND} ки\n{SLIP} ки", "label": f"Problem 0? {SOUND} +\n{SLIP} -", "task": "math"}
    assert row in exported([stored], tmp_path, "--format", "math-shepherd")
    rows = [row for row in exported([stored], tmp_path, "--format", "processbench") if row["problem"] == "Problem 0?"]
    assert sorted((row["label"], row["steps"]) for row in rows) == [(-1, RIGHT_STEPS), (1, WRONG_STEPS)]
    rows = [row["label"] for row in exported([stored], tmp_path, "--format", "prm800k") if "0?" in str(row["question"])]
    ratings = {(row["finish_reason"], *(step["completions"][0]["rating"] for step in row["steps"])) for row in rows}
    assert ratings == {("solution", 1, 1, 1), ("found_error", 1, -1)}


def test_debugging_rows_show_the_real_stderr(stored, tmp_path):
    [row] = exported([stored], tmp_path, "--format", "debug")
    _, attempt, complaint = (message["content"] for message in row["prompt"])
    assert (attempt, row["completion"][0]["content"]) == (BROKEN, HALF)
    assert "Traceback" in complaint and "ZeroDivisionError" in complaint


def test_sft_and_ranked_lists(stored, tmp_path):
    assert {row["completion"][0]["content"] for row in exported([stored], tmp_path, "--format", "sft")} == {
        HALF,
        "\n\n".join(RIGHT_STEPS),
    }
    for row in exported([stored], tmp_path, "--format", "ranked"):
        assert [(response["rank"], response["score"]) for response in row["responses"]] == [(1, 1), (2, 0)]


def test_llamafactory_is_told_what_each_file_holds(stored, tmp_path):
    exported([stored], tmp_path, "--format", "llamafactory")
    info = json.loads((tmp_path / "dataset_info.json").read_text())
    assert info["dpo_train"]["ranking"] is True
    for described in info.values():
        assert set(described["columns"].values()) == read_jsonl(tmp_path / described["file_name"])[0].keys()
    assert {row["label"] for row in read_jsonl(tmp_path / "kto_train.jsonl")} == {True, False}


def test_splits_go_by_problem_and_a_new_export_replaces_the_old_whole(stored, tmp_path):
    train = exported([stored], tmp_path, "--format", "kto", "--test-share", "0.5")
    test = read_jsonl(tmp_path / "test.jsonl")
    assert train and test and {row["task_id"] for row in train}.isdisjoint(row["task_id"] for row in test)
    assert len(exported([stored], tmp_path, "--format", "kto")) == len(train) + len(test)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["README.md", "train.jsonl"]


def test_the_loaders_cache_does_not_hide_a_new_export(stored, tmp_path):
    for share in "0", "0.5":
        rows = exported([stored], out := tmp_path / "out", "--format", "kto", "--test-share", share)
        assert len(datasets.load_dataset(str(out), cache_dir=str(tmp_path))["train"]) == len(rows)


def test_a_users_own_files_are_not_replaced(stored, tmp_path):
    (tmp_path / "README.md").write_text("Mine")
    assert main(["export", str(stored), "--format", "dpo", "--out", str(tmp_path)]) == 2
    assert (tmp_path / "README.md").read_text() == "Mine"


def test_a_file_added_to_an_earlier_export_is_not_deleted(stored, tmp_path):
    exported([stored], tmp_path, "--format", "dpo")
    (tmp_path / "test.jsonl").write_text("Mine")
    assert main(["export", str(stored), "--format", "dpo", "--out", str(tmp_path)]) == 2
    assert (tmp_path / "test.jsonl").read_text() == "Mine"


def test_runs_are_merged_by_task(run, server, tmp_path):
    folders = []
    for answer, rows in (42, ["A?", "B?"]), (7, ["C?", "A?"]):
        server.policy = lambda *_, answer=answer: (f"The answer is {answer}.", "stop")
        run.out = tmp_path / str(answer)
        run.write([{"problem": problem, "answer": "42"} for problem in rows])
        assert run("--k", 0) == 0 and run.rows("pairs") == []
        folders.append(run.out)
    [pair] = exported(folders, tmp_path / "out", "--format", "dpo")
    assert pair["prompt"][0]["content"].startswith("A?")


@pytest.mark.parametrize("name", ["dpo", "kto"])
def test_trl_trains_on_the_export_untouched(stored, tmp_path, name):
    import trl

    exported([stored], out := tmp_path / "out", "--format", name)
    steps = {
        "max_length": 96,
        "max_steps": 3,
        "per_device_train_batch_size": 2,
        "learning_rate": 1e-5,
        "logging_steps": 1,
    }
    plain = {"use_cpu": True, "bf16": False, "report_to": [], "save_strategy": "no", "gradient_checkpointing": False}
    config = getattr(trl, f"{name.upper()}Config")(str(tmp_path / "model"), **steps, **plain)
    rows = datasets.load_dataset(str(out), cache_dir=str(tmp_path))["train"]
    trainer = getattr(trl, f"{name.upper()}Trainer")(MODEL, args=config, train_dataset=rows)
    trainer.train()
    logged = [entry for entry in trainer.state.log_history if "grad_norm" in entry]
    assert len(logged) == 3 and all(entry["grad_norm"] > 0 for entry in logged)
    assert logged[-1]["loss"] != logged[0]["loss"]
