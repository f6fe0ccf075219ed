"""Trains a process model with transformers' Trainer, or an outcome model with TRL's, and saves it as a plain model."""

import shutil
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from functools import partial
from hashlib import blake2b
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits
from torch.nn.utils.rnn import pad_sequence
from transformers import (
    AutoModelForSequenceClassification,
    AutoModelForTokenClassification,
    Trainer,
    TrainingArguments,
    set_seed,
)
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES
from transformers.trainer_utils import get_last_checkpoint
from transformers.utils import logging

from prm_factory.engines.codec import load_tokenizer
from prm_factory.engines.loading import best_dtype, device_for, load_model, positions_of
from prm_factory.errors import UsageError
from prm_factory.files import write_summary
from prm_factory.training.examples import MASKED, Example
from prm_factory.training.options import TrainOptions

Examples = Callable[[Any, TrainOptions, Counter[str]], Iterable[Example]]

_CHECKPOINT_STEPS = 500


def fit(examples_for: Examples, options: TrainOptions, folder: Path) -> dict[str, Any] | None:
    """Returns the summary, in the main process alone."""
    assert options.model
    set_seed(options.seed)
    logging.set_verbosity_error()  # or it reports the new head as a fault
    tokenizer, tally = load_tokenizer(options.model), Counter[str]()
    model = _model(options)
    options = replace(options, max_length=min(options.max_length, positions_of(model) or options.max_length))
    if not (examples := list(examples_for(tokenizer, options, tally))):
        left_out = "".join(f"; {count:,} {name.replace('_', ' ')}" for name, count in tally.items() if count)
        raise UsageError(f"there is nothing to train on{left_out}")
    # Only the same data and settings resume from a checkpoint.
    digest = blake2b(repr(options).encode(), digest_size=8)
    for example in examples:
        digest.update(repr(example).encode())
    checkpoints = folder / f"checkpoints-{digest.hexdigest()}"
    trainer = _trainer(model, tokenizer, Dataset.from_list(examples), options, checkpoints)
    with redirect_stdout(sys.stderr):
        result = trainer.train(checkpoints.is_dir() and get_last_checkpoint(str(checkpoints)))
    if not options.lora:
        trainer.save_model(str(folder))
    if not trainer.is_world_process_zero():
        return None
    if options.lora:
        model.float().merge_and_unload().save_pretrained(folder)  # in 16 bits, small changes would be rounded away
        tokenizer.save_pretrained(folder)
    summary = {
        "command": "train",
        "examples": len(examples),
        **tally,
        "loss": round(result.training_loss, 4),
        "updates": result.global_step,
        "seconds": round(result.metrics["train_runtime"], 1),
        "settings": asdict(options) | {"learning_rate": options.rate},
    }
    write_summary(folder, summary)
    shutil.rmtree(checkpoints)
    return summary


def step_loss(outputs: Any, labels: Tensor, num_items_in_batch: Tensor | None = None) -> Tensor:
    """Cross-entropy over the two classes, which takes a soft target as well as a hard one."""
    logits = outputs.logits[labelled := labels != MASKED].float()
    total = binary_cross_entropy_with_logits(logits[:, 1] - logits[:, 0], labels[labelled], reduction="sum")
    return total / (labelled.sum() if num_items_in_batch is None else num_items_in_batch)


def _model(options: TrainOptions) -> Any:
    """On the CPU: the trainer knows which device is this process's."""
    is_process = options.kind == "process"
    kind = AutoModelForTokenClassification if is_process else AutoModelForSequenceClassification
    names = ("incorrect", "correct") if is_process else ("reward",)
    frozen = options.lora and _has_bfloat16()
    model = load_model(
        kind,
        options.model or "",
        "cpu",
        "bfloat16" if frozen else "float32",
        id2label=dict(enumerate(names)),
        ignore_mismatched_sizes=True,
    )
    if is_process and model.config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES:
        raise UsageError(f"{options.model} is an encoder, and would see later steps; a process model must be causal")
    model.config.use_cache = False
    if options.save_memory:
        model.activation_checkpointing_enable()
    if options.lora:
        task = "TOKEN_CLS" if is_process else "SEQ_CLS"
        lora = LoraConfig(
            task_type=task,
            r=options.lora,
            lora_alpha=2 * options.lora,
            target_modules="all-linear",
            exclude_modules=["score", "classifier"],
        )
        model = get_peft_model(model, lora)
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter.data = parameter.data.float()
    return model


def _trainer(model: Any, tokenizer: Any, data: Dataset, options: TrainOptions, checkpoints: Path) -> Any:
    arguments: dict[str, Any] = {
        "output_dir": str(checkpoints),
        "num_train_epochs": options.epochs,
        "learning_rate": options.rate,
        "warmup_steps": 0.05,
        "per_device_train_batch_size": options.batch_size,
        "gradient_accumulation_steps": options.accumulate,
        "seed": options.seed,
        "bf16": _has_bfloat16(),
        "use_cpu": device_for("auto").type == "cpu",
        "ddp_find_unused_parameters": False,
        "logging_steps": 0.1,
        "save_steps": _CHECKPOINT_STEPS,
        "save_total_limit": 1,
        "disable_tqdm": not sys.stderr.isatty(),
        "report_to": "none",
    }
    if options.kind == "process":
        arguments |= {"remove_unused_columns": False}
        return Trainer(
            model, TrainingArguments(**arguments), _batch, data, processing_class=tokenizer, compute_loss_func=step_loss
        )
    from trl.trainer.reward_config import RewardConfig
    from trl.trainer.reward_trainer import RewardTrainer

    config = RewardConfig(**arguments, max_length=None, pad_to_multiple_of=None)
    return RewardTrainer(model, config, train_dataset=data, processing_class=tokenizer)


def _batch(examples: list[Example]) -> dict[str, Tensor]:
    padded = partial(pad_sequence, batch_first=True)
    tokens = [torch.tensor(example["input_ids"]) for example in examples]
    return {
        "input_ids": padded(tokens),
        "attention_mask": padded([torch.ones_like(row) for row in tokens]),
        "labels": padded([torch.tensor(example["labels"]) for example in examples], padding_value=MASKED),
    }


def _has_bfloat16() -> bool:
    return best_dtype(device_for("auto")) == torch.bfloat16
