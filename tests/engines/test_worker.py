"""The worker goes on while its owner is busy, tells of its failures, and does not outlive its owner."""

import asyncio
import subprocess
import sys

import psutil
import pytest
import torch

from prm_factory.engines.base import Request, Sampling
from prm_factory.engines.embedded.plain import PlainDecoder
from prm_factory.errors import EngineError, UsageError
from support import collect, is_gone, wait_until
from tiny_models import drain, started, tiny, tokens

REQUEST = Request(tokens(30), {i: i for i in range(5)}, Sampling(1.0, 1.0, 0, 20))
ENDLESS = Request(tokens(3), {i: i for i in range(99)}, Sampling(1.0, 1.0, 0, 2000))
OWNER = """
import sys
from prm_factory.engines.embedded.worker import *
line, _ = in_a_process(Setup(sys.argv[1], str, EngineOptions(cache_gib=0.1)))
print(line.receive(), flush=True)
input()
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    tiny("llama").save_pretrained(path := tmp_path_factory.mktemp("model"))
    return path


def test_a_process_samples_unattended_and_its_death_is_an_error(folder):
    before = set(psutil.Process().children())

    async def run():
        async with started(folder, own_process=True) as engine:
            sampling = asyncio.create_task(collect(engine, REQUEST))
            for _ in range(4):
                await asyncio.sleep(0)
            wait_until(engine._line.has_news)  # the loop is held all the while
            [completions] = await sampling
            [process] = set(psutil.Process().children()) - before
            asyncio.get_running_loop().call_later(0.1, process.kill)
            for _ in range(2):
                with pytest.raises(EngineError, match="has died"):
                    await collect(engine, ENDLESS)
        assert not process.is_running()
        return [completion.tokens for completion in completions]

    assert asyncio.run(run()) == [found[2] for found in drain(PlainDecoder(tiny("llama"), 8, 1 << 30), [REQUEST])]


def test_a_process_ends_with_its_owner(folder):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", OWNER, folder], **pipes) as owner:
        assert owner.stdout.readline().startswith(b"[")
        [process] = psutil.Process(owner.pid).children()
        owner.kill()
    wait_until(lambda: is_gone(process))


def test_failures_reach_the_caller(tmp_path):
    async def run():
        async with started(tmp_path) as engine:
            await collect(engine, REQUEST)

    with pytest.raises(UsageError, match="cannot load the model"):
        asyncio.run(run())
    model = tiny("llama")
    model.lm_head.weight.data[5] = torch.nan
    model.save_pretrained(tmp_path)
    with pytest.raises(EngineError, match="not finite"):
        asyncio.run(run())
