"""Tokens a second on step valuation, with nothing to download: random weights in the shape of Qwen2.5-1.5B.

Each problem has four nested prefixes, and every rollout has the same length. Each contender runs in a process of its
own, after a warm-up. Without a GPU, try it with `--layers 1 --problems 1 --k 4`.
"""

import argparse
import asyncio
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from random import Random
from types import SimpleNamespace

import torch
from transformers import AutoModelForCausalLM, ContinuousBatchingConfig, GenerationConfig, Qwen2Config

sys.path[:0] = [
    str(Path(__file__).parents[1] / part) for part in ("", "tasks")
]  # it may run where nothing is installed

from prm_factory.engines.base import Request, Sampling  # noqa: E402
from prm_factory.engines.options import EngineOptions  # noqa: E402

SHAPE = {"hidden_size": 1536, "intermediate_size": 8960, "num_attention_heads": 12, "num_key_value_heads": 2}
VOCABULARY, PREFIXES, TEMPERATURE = 151_936, (128, 256, 384, 512), 0.8
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def prompts(problems, seed):
    wholes = (Random(seed + number).choices(range(VOCABULARY), k=PREFIXES[-1]) for number in range(problems))
    return [whole[:length] for whole in wholes for length in PREFIXES]


def engine_sampler(engine, args):
    sampling = Sampling(TEMPERATURE, 1.0, 0, args.tokens)

    async def sample(batch):
        found = []
        requests = (
            Request(tuple(p), {i: n * args.k + i for i in range(args.k)}, sampling) for n, p in enumerate(batch)
        )
        await asyncio.gather(*(engine.generate(request, found.extend) for request in requests))
        return sum(len(completion.tokens) for completion in found)

    return sample


def transformers_sampler(args):
    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.bfloat16).to(DEVICE)
    how = {"do_sample": True, "temperature": TEMPERATURE, "top_k": 0, "max_new_tokens": args.tokens}

    async def sample(batch):
        if args.only == "continuous batching":
            memory = ContinuousBatchingConfig(max_memory_percent=0.8 if DEVICE == "cuda" else 0.1)
            config = GenerationConfig(**how, eos_token_id=-1)
            outputs = model.generate_batch([prompt for prompt in batch for _ in range(args.k)], config, memory)
            return sum(len(output.generated_tokens) for output in outputs.values())
        outputs = (model.generate(torch.tensor([p], device=DEVICE), num_return_sequences=args.k, **how) for p in batch)
        return sum(output[:, len(prompt) :].numel() for prompt, output in zip(batch, outputs, strict=True))

    return sample


async def measure(args):
    options, engine = EngineOptions(dtype="bfloat16", batch_size=args.batch_size, context_length=2048), None
    if args.only == "torch engine":
        from prm_factory.engines.embedded.engine import TorchEngine

        engine = TorchEngine(args.model, SimpleNamespace(decode=str, context_length=2048), options)
    elif args.only == "vllm":
        from prm_factory.engines.vllm import VllmEngine

        engine = VllmEngine(args.model, options, skip_tokenizer_init=True)
    sample = engine_sampler(engine, args) if engine else transformers_sampler(args)
    await sample(prompts(1, -1)[:1])
    start = time.perf_counter()
    # `generate` takes one prefix at a time, so more problems would only repeat its figure.
    tokens = await sample(prompts(1 if args.only == "generate" else args.problems, 2))
    print(f"{tokens / (time.perf_counter() - start):,.0f}")
    if engine:
        await engine.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"layers": 28, "problems": 16, "k": 64, "tokens": 128, "batch-size": 1024}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--only", help=argparse.SUPPRESS)
    parser.add_argument("--model", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.only:
        asyncio.run(measure(args))
        return
    print(torch.cuda.get_device_name() if DEVICE == "cuda" else "CPU", "\n| engine | tokens/s |", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        config = Qwen2Config(vocab_size=VOCABULARY, num_hidden_layers=args.layers, tie_word_embeddings=True, **SHAPE)
        AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
        for name in ["torch engine", "generate", "continuous batching", *["vllm"] * bool(find_spec("vllm"))]:
            command = [sys.executable, *sys.argv, "--only", name, "--model", folder]
            run = subprocess.run(command, capture_output=True, text=True, check=False)
            print(f"| {name} | {(run.stderr if run.returncode else run.stdout).splitlines()[-1]} |", flush=True)


if __name__ == "__main__":
    main()
