"""Exported prompts and our rewards, in the real trainers."""

import asyncio
import shlex
from pathlib import Path

import pytest

from prm_factory.cli import main
from support import MODEL, WALLS, fenced, read_jsonl, working

ADD = fenced("def add(a, b):\n    return a + b")
ROWS = {
    "math": {"problem": "What is 2 + 2?", "answer": "4", "responses": ["The answer is 4.", "The answer is 5."]},
    "code": {"text": "Write add(a, b).", "test_list": ["assert add(1, 2) == 3"], "responses": [ADD, "No."]},
}


@pytest.fixture(autouse=True)
def _local(monkeypatch):
    monkeypatch.setenv("PRM_SANDBOX", working(WALLS["local"]).wall)


def export(run, name, *flags):
    assert main(["export", str(run.out), "--format", name, *flags]) == 0
    return run.out / "exports" / name


def test_prompts_that_give_no_gradient_are_dropped_unless_a_band_keeps_them(run):
    def row(passes, failures):
        return {
            "problem": f"{passes}?",
            "answer": "1",
            "responses": ["\\boxed{1}"] * passes + ["\\boxed{0}"] * failures,
        }

    def rates(*flags):
        return sorted(row["pass_rate"] for row in read_jsonl(export(run, "grpo", *flags) / "train.jsonl"))

    run.write([row(passes, 4 - passes) for passes in (0, 1, 3, 4)])
    assert run("--k", 0) == 0
    assert (run.summary["pass_at_k"], run.summary["degenerate_groups"]) == ({"1": 0.5, "2": 0.625, "4": 0.75}, 0.5)
    assert (rates(), rates("--pass-rate", "0.5", "1")) == ([0.25, 0.75], [0.75, 1])


def test_groups_have_advantages_and_the_values_of_valued_steps(run):
    run.write([{"problem": "Count.", "answer": "42"}] * 2)
    assert run("--k", 16, "--n", 1) == 0
    [group] = read_jsonl(export(run, "groups") / "train.jsonl")
    samples = group["completions"]
    assert len(samples) == 16 and sum(sample["advantage"] for sample in samples) == pytest.approx(0)
    assert all((sample["advantage"] > 0) == (sample["reward"] == 1) for sample in samples)
    assert [step["reward"] for step in samples[0]["steps"]] == [step["p_score"] for step in run.records[0]["steps"]]
    assert all("".join(step["text"] for step in sample["steps"]) == sample["text"] for sample in samples)


@pytest.mark.parametrize("kind", ROWS)
def test_trls_grpo_trainer_learns_from_the_reward(run, kind, tmp_path, monkeypatch):
    import trl_grpo

    from prm_factory.rewards.trl import Reward

    run.write([ROWS[kind]])
    assert run("--k", 0) == 0
    verdicts, real = [], Reward.score
    monkeypatch.setattr(Reward, "score", lambda *call: verdicts.extend(found := real(*call)) or found)
    flags = (
        f"--model_name_or_path {MODEL} --output_dir {tmp_path} --max_steps 2 --logging_steps 1 --num_generations 6 "
        "--per_device_train_batch_size 6 --max_completion_length 40 --use_cpu --bf16 false "
        "--gradient_checkpointing false --save_strategy no --report_to none "
        f"--temperature {0.7 if kind == 'math' else 1.1}"  # so that it both passes and fails
    )
    trainer = trl_grpo.main([str(export(run, "grpo")), *flags.split()])
    logged = [entry for entry in trainer.state.log_history if "grad_norm" in entry]
    assert trainer.args.loss_type == "dapo" and len(logged) == 2 and max(entry["grad_norm"] for entry in logged) > 0
    passed = [verdict.status.passed for verdict in verdicts]
    assert len(passed) == 12 and True in passed and None not in passed


def test_verl_loads_the_parquet_file_and_the_reward_with_the_examples_settings(run):
    import torch
    import verl
    from hydra import compose, initialize_config_dir
    from transformers import AutoTokenizer
    from verl.trainer.ppo.reward import load_reward_manager
    from verl.utils.dataset.rl_dataset import RLHFDataset, collate_fn

    run.write(ROWS.values())
    assert run("--k", 0) == 0
    script = (Path(__file__).parents[2] / "examples/verl_dapo.sh").read_text().replace("\\\n", " ")
    script = script.replace("$1", str(export(run, "verl"))).replace("$2", MODEL)
    with initialize_config_dir(str(Path(verl.__file__).parent / "trainer/config"), version_base=None):
        config = compose("ppo_trainer", shlex.split(script.partition("main_ppo")[2])[:-1])
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    rows = RLHFDataset(config.data.train_files, tokenizer, config.data)

    async def score(row, response):
        ids = torch.tensor([tokenizer.encode(response)])
        columns = {name: value for name, value in collate_fn([row]).items() if not torch.is_tensor(value)}
        sample = verl.DataProto.from_dict({"responses": ids, "attention_mask": torch.ones_like(ids)}, columns)
        return (await load_reward_manager(config, tokenizer).run_single(sample))["reward_score"]

    assert len(rows) == 2
    for row in rows[0], rows[1]:
        assert [asyncio.run(score(row, response)) for response in ROWS[row["ability"]]["responses"]] == [1, 0]
