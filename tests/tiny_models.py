"""Small random models, which need no download."""

from contextlib import asynccontextmanager
from random import Random
from types import SimpleNamespace

import torch
from transformers import AutoConfig, AutoModelForCausalLM

from prm_factory.engines.choice import start_engine
from prm_factory.engines.embedded.jobs import Job
from prm_factory.engines.options import EngineOptions

VOCABULARY = 97


def tiny(architecture, **changes):
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 6}
    settings = {
        **sizes,
        "vocab_size": VOCABULARY,
        "num_key_value_heads": 2,
        "initializer_range": 0.2,
        "head_dim": 64,
        **changes,
    }
    config = AutoConfig.for_model(architecture, **settings)
    model = AutoModelForCausalLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if "bias" in name or "norm" in name:  # their initial zeros and ones would hide a mistake
            parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def tokens(count, seed=0):
    return tuple(Random(seed).choices(range(VOCABULARY), k=count))


def drain(decoder, requests):
    for request in requests:
        decoder.add(Job(request, str))
    found = []
    while decoder.busy:
        found += [(requests.index(job.request), c.sample, c.tokens, c.finished) for job, c in decoder.step()]
    return sorted(found)


@asynccontextmanager
async def started(folder, **options):
    codec = SimpleNamespace(decode=str, context_length=4096)
    engine = await start_engine(str(folder), codec, EngineOptions("torch", dtype="float32", cache_gib=0.1, **options))
    try:
        yield engine
    finally:
        await engine.close()
