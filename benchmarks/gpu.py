"""Tokens a second on step valuation, with nothing to download: random weights in the shape of Qwen2.5-1.5B.

Each problem has four nested prefixes, and every rollout has the same length. Each contender runs in a process of its
own, after a warm-up. Without a GPU, try it with `--layers 1 --rollouts 256 --tokens 4 --workloads k2`.
"""

import argparse
import asyncio
import gc
import json
import subprocess
import sys
import tempfile
import time
from contextlib import AsyncExitStack, redirect_stdout
from functools import partial
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from random import Random
from string import ascii_lowercase, digits
from types import SimpleNamespace
from typing import NamedTuple

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    AutoModelForCausalLM,
    ContinuousBatchingConfig,
    GenerationConfig,
    PreTrainedTokenizerFast,
    Qwen2Config,
)
from transformers.utils import logging

# It may run where nothing is installed.
sys.path[:0] = [str(Path(__file__).parents[1] / part) for part in ("", "tasks", "verifiers", "sandbox")]

from prm_factory.engines.base import Request, Sampling  # noqa: E402
from prm_factory.engines.options import EngineOptions  # noqa: E402

SHAPE = {"hidden_size": 1536, "intermediate_size": 8960, "num_attention_heads": 12, "num_key_value_heads": 2}
VOCABULARY, CONTEXT, STEPS, TEMPERATURE = 151_936, 4096, 4, 0.8
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PRODUCT_ROWS = 4096
GENERATE_TOKENS = 1 << 19  # of prompts in one call, which is about what 80 GB hold


class Workload(NamedTuple):
    k: int
    step: int  # tokens
    top_p: float = 1.0

    def prompts(self, rollouts, seed):
        random, problems = Random(seed), max(1, rollouts // (STEPS * self.k))
        wholes = [random.choices(range(VOCABULARY), k=STEPS * self.step) for _ in range(problems)]
        return [whole[: count * self.step] for whole in wholes for count in range(1, STEPS + 1)]


WORKLOADS = {
    "k64": Workload(64, 128),
    "long": Workload(64, 512),
    "k8": Workload(8, 128),
    "k2": Workload(2, 128),
    "top-p": Workload(64, 128, 0.95),
}


def through(engine, stack):
    stack.push_async_callback(engine.close)

    async def sample(prompts, k, sampling):
        found = []
        requests = (Request(tuple(p), {i: n * k + i for i in range(k)}, sampling) for n, p in enumerate(prompts))
        await asyncio.gather(*(engine.generate(request, found.extend) for request in requests))
        return sum(len(completion.tokens) for completion in found)

    return sample


def torch_engine(folder, stack, fused=True):
    from prm_factory.engines.embedded.engine import TorchEngine

    codec = SimpleNamespace(decode=str, context_length=CONTEXT)
    return through(TorchEngine(folder, codec, EngineOptions(dtype="bfloat16", fused_kernels=fused)), stack)


def products_alone(folder, _):
    """No engine, but a ceiling for all of them: each token's products with the weights, in large batches."""
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(DEVICE)
    groups = [[model.lm_head]]
    for layer in model.model.layers:
        heads, mlp = layer.self_attn, layer.mlp
        groups += (
            [heads.q_proj, heads.k_proj, heads.v_proj],
            [heads.o_proj],
            [mlp.gate_proj, mlp.up_proj],
            [mlp.down_proj],
        )
    weights = [torch.cat([part.weight.detach() for part in group]) for group in groups]
    inputs = {weight.shape[1]: weight.new_empty(PRODUCT_ROWS, weight.shape[1]).normal_() for weight in weights}

    async def sample(prompts, k, sampling):
        tokens = len(prompts) * k * sampling.max_tokens
        for done in range(0, tokens, PRODUCT_ROWS):
            for weight in weights:
                inputs[weight.shape[1]][: tokens - done] @ weight.T
        torch.get_device_module(DEVICE).synchronize()
        return tokens

    return sample


def vllm(folder, stack):
    from prm_factory.engines.vllm import VllmEngine

    options = EngineOptions(dtype="bfloat16", batch_size=1024, context_length=CONTEXT)
    return through(VllmEngine(folder, options, skip_tokenizer_init=True), stack)


def configured(sampling):
    how = {"temperature": sampling.temperature, "top_p": sampling.top_p, "max_new_tokens": sampling.max_tokens}
    return GenerationConfig(do_sample=True, top_k=0, eos_token_id=VOCABULARY, pad_token_id=0, **how)


def generate(folder, _):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(DEVICE)

    async def sample(prompts, k, sampling):
        """Prompts of one length go together, so that nothing is padded."""
        tokens = 0
        for length, alike in groupby(sorted(prompts, key=len), len):
            rows = torch.tensor(list(alike), device=DEVICE).repeat_interleave(k, 0)
            for batch in rows.split(GENERATE_TOKENS // length):
                outputs = model.generate(batch, configured(sampling), attention_mask=torch.ones_like(batch))
                tokens += outputs[:, length:].numel()
        return tokens

    return sample


def continuous_batching(folder, _):
    model = AutoModelForCausalLM.from_pretrained(folder, dtype=torch.bfloat16).to(DEVICE)
    memory = ContinuousBatchingConfig(max_memory_percent=0.7 if DEVICE == "cuda" else 0.1)

    async def sample(prompts, k, sampling):
        rows = [prompt for prompt in prompts for _ in range(k)]
        outputs = model.generate_batch(rows, configured(sampling), memory)
        return sum(len(output.generated_tokens) for output in outputs.values())

    return sample


# Name: how it starts, and its share of the rollouts. More would only repeat a slow contender's figure.
CONTENDERS = {
    "torch": (torch_engine, 1),
    "unfused": (partial(torch_engine, fused=False), 1 / 32),
    "products-alone": (products_alone, 1 / 4),
    "generate": (generate, 1 / 4),
    "continuous-batching": (continuous_batching, 1 / 16),
    "vllm": (vllm, 1),
}

COMMANDS = {"rollout": "", "rollout-own-process": "--own-process"}


async def measure(args):
    gc.set_threshold(100_000)  # as the command does
    [name] = args.only
    start, share = CONTENDERS[name]
    async with AsyncExitStack() as stack:
        sample = start(args.model, stack)
        for seed, title in enumerate(args.workloads):
            workload = WORKLOADS[title]
            await sample(workload.prompts(1, f"warm {seed}")[:1], 2, Sampling(TEMPERATURE, workload.top_p, 0, 4))
            prompts, began = workload.prompts(int(args.rollouts * share), seed), time.perf_counter()
            tokens = await sample(prompts, workload.k, Sampling(TEMPERATURE, workload.top_p, 0, args.tokens))
            print(f"| {name} | {title} | {tokens / (time.perf_counter() - began):,.0f} |", flush=True)


def through_the_command(args):
    """`rollout`, with verification and storage. Here lengths vary, around a mean of `--tokens`."""
    from prm_factory.cli import main

    with tempfile.TemporaryDirectory() as name:
        folder, random, (k, step, _) = Path(name), Random(0), WORKLOADS["k64"]
        save_tokenizer(folder / "tokenizer", stops=VOCABULARY // args.tokens)
        with (folder / "tasks.jsonl").open("w") as file:
            for _ in range(max(1, args.rollouts // (STEPS * k))):
                problem, *steps = ("".join(random.choices(ascii_lowercase, k=step)) for _ in range(1 + STEPS))
                print(json.dumps({"problem": problem, "answer": "7", "steps": steps}), file=file)
        flags = f"--tasks {folder}/tasks.jsonl --tokenizer {folder}/tokenizer --out {folder}/run --k {k}"
        flags += f" {COMMANDS[args.only[0]]}"
        with redirect_stdout(sys.stderr):
            assert not main(["rollout", "--model", args.model, "--engine", "torch", *flags.split()])
        summary = json.loads((folder / "run/summary.json").read_text())
    print(f"| {args.only[0]} | k64 | {summary['tokens_sampled'] / summary['sampling_seconds']:,.0f} |", flush=True)


def word(number):
    """With some answers and full stops, a random text takes about as long to verify as a GSM8K solution."""
    letters = str(number).translate(str.maketrans(digits, ascii_lowercase[:10]))
    endings = {0: r"=\boxed{7}.", 1: r"=\boxed{\frac12}.", 2: ".", 3: ".", 4: ".", 5: "."}
    return letters + endings.get(number % 64, "")


def save_tokenizer(folder, stops):
    """A token for each byte, and then words, of which the last `stops` end a sample."""
    names = sorted(pre_tokenizers.ByteLevel.alphabet())
    names += (f"Ġ{word(number)}" for number in range(VOCABULARY - len(names)))
    tokenizer = Tokenizer(models.BPE({name: number for number, name in enumerate(names)}, []))
    tokenizer.pre_tokenizer, tokenizer.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    PreTrainedTokenizerFast(tokenizer_object=tokenizer).save_pretrained(folder)
    GenerationConfig(eos_token_id=list(range(VOCABULARY - stops, VOCABULARY))).save_pretrained(folder)


def save_model(folder, layers):
    config = Qwen2Config(vocab_size=VOCABULARY, num_hidden_layers=layers, tie_word_embeddings=True, **SHAPE)
    with torch.device(DEVICE):
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    torch.cuda.empty_cache()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"layers": 28, "rollouts": 16_384, "tokens": 128}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    installed = [name for name in [*COMMANDS, *CONTENDERS] if name != "vllm" or find_spec(name)]
    parser.add_argument("--only", nargs="+", choices=installed, default=installed)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--model", help=argparse.SUPPRESS)
    args = parser.parse_args()
    logging.disable_progress_bar()
    if args.model:
        through_the_command(args) if args.only[0] in COMMANDS else asyncio.run(measure(args))
        return
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU", "\n| engine | workload | tokens/s |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        save_model(folder, args.layers)
        for name in args.only:
            subprocess.run([sys.executable, *sys.argv, "--only", name, "--model", folder], check=False)


if __name__ == "__main__":
    main()
