"""Real trainers on a very small Llama, with a slip that it can learn to see."""

import json
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from random import Random

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoModelForTokenClassification, AutoTokenizer, LlamaConfig, LlamaForCausalLM

from prm_factory.cli import main
from prm_factory.training import fitting
from prm_factory.training.encoding import encode
from prm_factory.training.examples import MASKED, process_examples, step_targets
from prm_factory.training.options import TrainOptions
from prm_tasks.labelled import Labelled
from support import MODEL, read_jsonl, write_jsonl

QUICK = ("--learning-rate", 0.01, "--batch-size", 16, "--epochs", 12)


@pytest.fixture(scope="module")
def tokenizer():
    return AutoTokenizer.from_pretrained(MODEL)


@pytest.fixture(scope="module")
def base(tmp_path_factory, tokenizer):
    folder = tmp_path_factory.mktemp("base")
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    LlamaForCausalLM(LlamaConfig(vocab_size=len(tokenizer), max_position_embeddings=128, **sizes)).save_pretrained(
        folder
    )
    tokenizer.save_pretrained(folder)
    return folder


def solutions(seed, count=64):
    random = Random(seed)
    for number in range(count):
        error = random.randrange(-3, 3)
        steps = ["I slip here." if n == error else "This is sound." for n in range(3)]
        yield {"problem": f"Problem {number}?", "steps": steps, "label": max(error, -1)}


def command(*words, status=0):
    assert main([*map(str, words)]) == status


@pytest.fixture(scope="module", params=[(), ("--lora", 8, "--save-memory")], ids=["full", "lora"])
def prm(request, base, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prm")
    command(
        "train",
        write_jsonl(folder / "rows.jsonl", solutions(0)),
        "--model",
        base,
        "--out",
        folder / "m",
        *QUICK,
        *request.param,
    )
    return folder / "m"


def test_a_prm_learns_and_is_evaluated(prm, tmp_path, capsys):
    command("evaluate", write_jsonl(tmp_path / "held_out.jsonl", solutions(1)), "--prm", prm)
    found = json.loads(capsys.readouterr().out)
    assert found["f1"] > 0.9 and found["step_auc"] > 0.95
    assert not list(prm.glob("checkpoint*")) and not list(prm.glob("adapter*"))


def test_score_agrees_with_plain_transformers(prm, tmp_path, capsys):
    steps = ["This is sound.", "I slip here."]
    command("score", write_jsonl(tmp_path / "new.jsonl", [{"problem": "Q?", "steps": steps}]), "--prm", prm)
    record = json.loads(capsys.readouterr().out)
    tokenizer, model = AutoTokenizer.from_pretrained(prm), AutoModelForTokenClassification.from_pretrained(prm)
    tokens, scores = tokenizer.encode("Q?\n\n"), []
    for step in steps:
        tokens += tokenizer.encode(step + "\n\n", add_special_tokens=False)
        scores.append(model(torch.tensor([tokens])).logits[0, -1].softmax(-1)[1].item())
    assert [step["score"] for step in record["steps"]] == pytest.approx(scores, abs=0.02)
    assert (record["passed"], record["score"]) == (None, record["steps"][1]["score"])


def test_best_of_n_stands_beside_majority_vote(prm, tmp_path):
    slips = [f"I slip here.\n\nThe answer is {wrong}." for wrong in ("1/2", "0.5")]
    row = {"problem": "Q?", "answer": 42, "responses": [*slips, "This is sound.\n\nThe answer is 42.", "long " * 200]}
    command("score", write_jsonl(tmp_path / "new.jsonl", [row]), "--prm", prm, "--out", tmp_path, "--aggregate", "mean")
    assert [record["best"] for record in read_jsonl(tmp_path / "scores.jsonl")] == [False, False, True, False]
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [summary["by_n"][-1][name] for name in ("n", "best_of_n", "majority", "pass_at_n")] == [4, 1, 0, 1]
    assert summary["without_score"] == 1


def test_a_run_trains_soft_and_outcome_models(run, base, tmp_path):
    assert run("--n", 16, "--k", 16) == 0
    for name, flags in {"soft": ("--labels", "soft"), "outcome": ("--kind", "outcome", "--lora")}.items():
        command("train", run.out, "--model", base, "--out", tmp_path / name, *QUICK, "--epochs", 30, *flags)
        command("score", run.out, "--prm", tmp_path / name, "--out", tmp_path / "scored")
        rates = json.loads((tmp_path / "scored/summary.json").read_text())["by_n"]
        assert rates[0]["best_of_n"] < 0.7 and rates[-1]["best_of_n"] == 1
        if name == "soft":  # a sound first step leaves two chances of 0.8
            firsts = [r["steps"][0] for r in read_jsonl(tmp_path / "scored/scores.jsonl") if r["passed"]]
            assert all(0.4 < step["score"] < 0.9 for step in firsts)
    command("evaluate", run.out, "--prm", tmp_path / "outcome", status=2)


def test_training_resumes_from_its_checkpoint(base, tmp_path, monkeypatch):
    words = ["train", write_jsonl(tmp_path / "rows.jsonl", solutions(0)), "--model", base, "--out", tmp_path / "m"]
    calls, loss = [], fitting.step_loss

    def failing(*arguments, **named):
        calls.append(None)
        if len(calls) == 6:
            raise KeyboardInterrupt
        return loss(*arguments, **named)

    monkeypatch.setattr(fitting, "_CHECKPOINT_STEPS", 4)
    monkeypatch.setattr(fitting, "step_loss", failing)
    command(*words, status=130)
    command(*words)
    assert len(calls) == 6 + 4


def test_two_processes_train_one_model(base, tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    launch = [
        "torch.distributed.run",
        "--nproc-per-node",
        2,
        "--rdzv-backend",
        "c10d",
        "--rdzv-endpoint",
        "127.0.0.1:0",
    ]
    words = [
        "prm_factory",
        "train",
        write_jsonl(tmp_path / "rows.jsonl", solutions(0)),
        "--model",
        base,
        "--out",
        tmp_path / "m",
    ]
    subprocess.run(
        [sys.executable, "-m", *map(str, [*launch, "--local-addr", "127.0.0.1", "-m", *words])],
        check=True,
        capture_output=True,
    )
    assert json.loads((tmp_path / "m/summary.json").read_text())["updates"] == 64 / 8 / 2


def test_bad_usage_is_named(base, tmp_path, capsys):
    rows = write_jsonl(tmp_path / "rows.jsonl", solutions(0, 4))
    train = ("train", rows, "--model", base, "--out", tmp_path / "m")
    for words, message in {
        ("score", rows, "--prm", base): "not a reward model",
        ("train", rows, "--model", base, "--out", base): "would be replaced",
        (*train, "--labels", "soft"): "prm.jsonl",
        (*train, "--consensus"): "4 solutions without consensus",
        (*train, "--max-length", 3): "past max length",
        ("evaluate", rows): "--run, --prm or --judge",
    }.items():
        command(*words, status=2)
        assert message in capsys.readouterr().err


def test_uncertain_steps_are_masked_and_training_stops_at_the_first_error():
    solution = Labelled("0", "Q", [*"abcde"], [True, None, True, False, False], None, [0.9, 0.4, None, 0.1, 0.0])
    assert step_targets(solution, hard := TrainOptions()) == [1, None, 1, 0]
    assert step_targets(solution, replace(hard, labels="soft", all_steps=True)) == [0.9, None, None, 0.1, 0]


@given(
    st.lists(st.sampled_from(["", "ки +", "a\n\nb", "<|im_end|>", "中文。", "x = 1 "]), min_size=1, max_size=5),
    st.integers(1, 30),
)
def test_each_label_sits_on_the_last_token_of_its_step(tokenizer, steps, max_length):
    tally, solution = Counter(), Labelled("0", "Q", steps, [True] * len(steps), 0)
    for example in process_examples([solution], tokenizer, TrainOptions(max_length=max_length), tally):
        ends = [place for place, label in enumerate(example["labels"]) if label != MASKED]
        for count, end in enumerate(ends, 1):
            assert tokenizer.decode(example["input_ids"][: end + 1]) == "".join(
                f"{t.strip()}\n\n" for t in ["Q", *steps[:count]]
            )
    assert tally["steps"] + tally["steps_past_max_length"] == len(steps)
    assert tokenizer.eos_token_id not in encode(tokenizer, "Q", steps, 99).tokens
