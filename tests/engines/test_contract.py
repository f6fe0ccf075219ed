"""What every engine must do, checked on a real model."""

import asyncio
import socket
import subprocess
import sys
import time
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from dataclasses import replace
from random import Random
from unittest.mock import patch

import pytest
import torch
from aiohttp import web

from prm_factory.engines.base import Request, Sampling
from prm_factory.engines.choice import start_engine
from prm_factory.engines.options import EngineOptions
from support import MODEL, collect

OPTIONS = EngineOptions("torch", dtype="float32", context_length=512, cache_gib=1)


@asynccontextmanager
async def torch_behind_http(codec):
    engine = await start_engine(MODEL, codec, OPTIONS)

    async def complete(http_request):
        body = await http_request.json()
        stops = frozenset(body["stop_token_ids"]), tuple(body["stop"] or ())
        sampling = Sampling(body["temperature"], body["top_p"], max(body["top_k"], 0), body["max_tokens"], *stops)
        seeds = {index: body["seed"] + index for index in range(body["n"])}
        [completions] = await collect(engine, Request(tuple(body["prompt"]), seeds, sampling))
        choices = [
            {"text": codec.decode(c.tokens), "token_ids": c.tokens, "finish_reason": "stop" if c.finished else "length"}
            for c in completions
        ]
        return web.json_response({"choices": choices})

    app = web.Application()
    app.router.add_post("/v1/completions", complete)
    runner = web.AppRunner(app, handler_cancellation=True)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    yield f"http://127.0.0.1:{runner.addresses[0][1]}"
    await runner.cleanup()
    await engine.close()


@contextmanager
def vllm_server():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    flags = f"--host 127.0.0.1 --port {port} --dtype float32 --max-model-len 512 --enforce-eager"
    flags += f" --no-enable-chunked-prefill --model {MODEL}"
    with subprocess.Popen([sys.executable, "-m", "vllm.entrypoints.openai.api_server", *flags.split()]) as child:
        try:
            for _ in range(600):
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0 or child.poll() is not None:
                        break
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            child.terminate()


async def start(name, codec, stack):
    options = OPTIONS
    if name == "torch, any architecture":
        stack.enter_context(patch("prm_factory.engines.embedded.decoders.can_share_prefixes", return_value=False))
    elif name == "torch, in a process":
        options = replace(options, own_process=True)
    elif name == "torch, unfused":
        options = replace(options, fused_kernels=False)
    elif name == "server":
        options = replace(options, engine=await stack.enter_async_context(torch_behind_http(codec)))
    elif name == "vllm":
        options = replace(options, engine="vllm")
    elif name == "vllm server":
        options = replace(options, engine=stack.enter_context(vllm_server()))
    engine = await start_engine(MODEL, codec, options)
    stack.push_async_callback(engine.close)
    return engine


@pytest.fixture(scope="module")
def runner():
    with asyncio.Runner() as loop:
        yield loop


@pytest.fixture(
    scope="module",
    params=[
        "torch",
        "torch, any architecture",
        "torch, in a process",
        pytest.param("torch, unfused", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
        "server",
        pytest.param("vllm", marks=pytest.mark.vllm),
        pytest.param("vllm server", marks=pytest.mark.vllm),
    ],
)
def engine(request, codec, runner):
    stack = AsyncExitStack()
    try:
        yield runner.run(start(request.param, codec, stack))
    finally:
        runner.run(stack.aclose())


@pytest.fixture
def ask(codec):
    def request(question, samples=(0,), start="", seed=0, **changes):
        prompt = codec.prompt([{"role": "user", "content": question}]) + codec.encode(start)
        seeds = {sample: Random(f"{seed} {sample}").getrandbits(63) for sample in samples}
        return Request(prompt, seeds, replace(Sampling(1.0, 1.0, 0, 8, codec.stop_tokens), **changes))

    return request


@pytest.fixture
def draw(engine, runner):
    return lambda *requests: runner.run(collect(engine, *requests))


def test_each_requested_sample_arrives_once_and_within_the_limit(ask, draw):
    [completions] = draw(ask("Write a long story.", samples=(2, 3, 11), start="Once upon"))
    assert [(c.sample, len(c.tokens), c.finished) for c in completions] == [
        (2, 8, False),
        (3, 8, False),
        (11, 8, False),
    ]


def test_the_prompt_is_continued_to_the_end_of_the_turn(ask, draw, codec):
    request = ask("What is the capital of France?", start="The capital of France is", temperature=0, max_tokens=200)
    [[completion]] = draw(request)
    assert completion.finished
    assert codec.read(request.prompt, completion)[0].startswith(" Paris")
    assert codec.stop_tokens.isdisjoint(completion.tokens[:-1])


def test_seeds_decide_the_samples(ask, draw):
    [first], [again], [other] = (draw(ask("Write a story.", range(6), seed=seed)) for seed in (1, 1, 2))
    assert first == again != other
    assert len({completion.tokens for completion in first}) > 3


@pytest.mark.parametrize("narrow", [{"top_k": 1}, {"top_p": 0.001}])
def test_the_narrowest_filter_is_greedy(ask, draw, narrow):
    [greedy], filtered = draw(ask("Write a story.", temperature=0), ask("Write a story.", range(3), **narrow))
    assert {completion.tokens for completion in filtered} == {greedy.tokens}


def test_a_stop_text_finishes_a_sample(ask, draw, codec):
    request = ask("Count to twenty.", start="1, 2, 3, 4,", temperature=0, max_tokens=40, stop_texts=(", 7",))
    [[completion]] = draw(request)
    assert completion.finished
    assert codec.decode(completion.tokens) == " 5, 6, 7"


def test_requests_at_once_get_what_they_would_alone(ask, draw):
    requests = [ask("Count to twenty.", start=start, temperature=0) for start in ("1, 2,", "1, 2, 3, 4,", "One, two,")]
    assert draw(*requests) == [draw(request)[0] for request in requests]


def test_the_engine_outlives_a_cancelled_call(ask, draw, engine, runner):
    async def give_up():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(
                collect(engine, ask("Go on.", range(4), max_tokens=400, stop_tokens=frozenset())), 0.2
            )

    runner.run(give_up())
    assert len(draw(ask("Hello.", range(2)))[0]) == 2
