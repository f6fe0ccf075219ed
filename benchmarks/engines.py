"""Tokens a second on step valuation: the torch engine beside vLLM and transformers' `generate`.

The workload is the four step prefixes of one GSM8K solution, with k rollouts from each, and then those of
several solutions at once. Every contender runs in a process of its own, after a warm-up on another problem, and
is timed from first request to last token.
"""

import argparse
import asyncio
import os
import re
import subprocess
import sys
import time
from ctypes.util import find_library
from dataclasses import replace
from itertools import islice
from pathlib import Path

from prm_factory.engines.base import Request, Sampling
from prm_factory.engines.choice import start_engine
from prm_factory.engines.codec import Codec
from prm_factory.engines.options import EngineOptions
from prm_factory.runs.settings import Settings
from prm_factory.runs.valuer import messages_for
from prm_factory.valuation.prefixes import Prefix
from prm_tasks import read_tasks

STEPS = 4
VLLM_TUNING = {"vllm, defaults": {}, "vllm, tuned": {"block_size": 32}}
CONTENDERS = ["torch engine", *VLLM_TUNING, "transformers generate"]


def workloads(args, codec):
    """Each problem's requests."""
    sampling = Sampling(0.8, 1.0, 0, args.max_tokens, codec.stop_tokens)
    suitable = (task for task in read_tasks(args.gsm8k) if task.answer.count("\n") == STEPS + 1)
    for task in suitable:
        prompt = codec.prompt(messages_for(task, Settings()))
        lines = re.sub("<<.*?>>", "", task.answer).splitlines(keepends=True)
        prefixes = [Prefix(prompt + codec.encode("".join(lines[:n])), "") for n in range(1, STEPS + 1)]
        yield [Request(p.tokens, {i: p.seed(0, i) for i in range(args.k)}, sampling) for p in prefixes]


def generate_sampler(args):
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(args.model, dtype=getattr(torch, args.dtype))
    model.to("cuda" if torch.cuda.is_available() else "cpu")
    torch.manual_seed(0)

    async def sample(request):
        output = model.generate(
            torch.tensor([request.prompt], device=model.device),
            do_sample=True,
            temperature=request.sampling.temperature,
            top_k=0,
            max_new_tokens=request.sampling.max_tokens,
            num_return_sequences=len(request.seeds),
        )
        ends = request.sampling.stop_tokens
        tails = output[:, len(request.prompt) :].tolist()
        return sum(next((n for n, token in enumerate(tail, 1) if token in ends), len(tail)) for tail in tails)

    return sample


async def measure(args):
    codec = Codec.load(args.model)
    options = EngineOptions("torch", dtype=args.dtype, context_length=2048)
    engine = None
    if args.only in VLLM_TUNING:
        from prm_factory.engines.vllm import VllmEngine

        engine = VllmEngine(args.model, options, **VLLM_TUNING[args.only])
    elif args.only == "torch engine":
        engine = await start_engine(args.model, codec, options)

    async def engine_sample(request):
        completions = []
        await engine.generate(request, completions.extend)
        return sum(len(completion.tokens) for completion in completions)

    sample = engine_sample if engine else generate_sampler(args)

    async def speed(requests):
        start = time.perf_counter()
        tokens = sum(await asyncio.gather(*map(sample, requests)))
        return f"{tokens / (time.perf_counter() - start):.0f}"

    warm_up, single, *several = islice(workloads(args, codec), 2 + args.problems)
    await speed(warm_up if engine else [replace(warm_up[0], seeds={0: 0})])
    # `generate` takes one prefix at a time, so more problems would only repeat its figure.
    speeds = [await speed(single), await speed([r for requests in several for r in requests]) if engine else "-"]
    if engine:
        await engine.close()
    print(f"| {args.only} | {' | '.join(speeds)} |")


def vllm_preloads(python):
    """The allocator and the OpenMP runtime that vLLM asks for on a CPU, where they are installed."""
    libraries = [find_library("tcmalloc_minimal"), *Path(python).absolute().parents[1].glob("lib/libiomp5.so")]
    print("vLLM preloads:", libraries, file=sys.stderr)
    return ":".join(str(library) for library in libraries if library)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gsm8k", help="GSM8K's test set as JSONL")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--dtype", default="bfloat16")
    parser.add_argument("--k", type=int, default=64)
    parser.add_argument("--problems", type=int, default=3)
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--vllm-python", default=sys.executable, help="an interpreter that has vLLM")
    parser.add_argument("--only", choices=CONTENDERS, help="time one contender in this process")
    args = parser.parse_args()
    if args.only:
        asyncio.run(measure(args))
        return
    print(f"| engine | tokens/s, 1 problem | tokens/s, {args.problems} problems |\n| --- | --- | --- |")
    for name in CONTENDERS:
        python = args.vllm_python if name in VLLM_TUNING else sys.executable
        environment = os.environ | ({"LD_PRELOAD": vllm_preloads(python)} if name == "vllm, tuned" else {})
        command = [python, *sys.argv, "--only", name]
        run = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=True)
        print(run.stdout.splitlines()[-1], flush=True)


if __name__ == "__main__":
    main()
