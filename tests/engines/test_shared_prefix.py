"""The tuned path must compute what transformers' own forward pass computes."""

import asyncio
import copy
from random import Random

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from prm_factory.engines.base import Request, Sampling
from prm_factory.engines.choice import start_engine
from prm_factory.engines.embedded.attention import Context
from prm_factory.engines.embedded.bag_attention import BagAttention
from prm_factory.engines.embedded.cache import PAGE, PagePool
from prm_factory.engines.embedded.cpu_attention import CpuAttention
from prm_factory.engines.embedded.jobs import Job
from prm_factory.engines.embedded.model import SharedPrefixModel, can_share_prefixes
from prm_factory.engines.embedded.plain import PlainDecoder
from prm_factory.engines.embedded.scheduler import Scheduler
from prm_factory.engines.options import EngineOptions
from support import collect

VOCABULARY = 97
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


@pytest.fixture(params=["the device's own", "bags"])
def attention(request, monkeypatch):
    """What a GPU uses also runs on a CPU."""
    if request.param == "bags":
        monkeypatch.setattr("prm_factory.engines.embedded.model._decode_attention", lambda _: BagAttention)


def tiny(architecture, **changes):
    torch.manual_seed(0)
    sizes = {"hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 6}
    settings = {**sizes, "vocab_size": VOCABULARY, "num_key_value_heads": 2, "initializer_range": 0.2, **changes}
    config = AutoConfig.for_model(architecture, **settings)
    model = AutoModelForCausalLM.from_config(config).eval()
    for name, parameter in model.named_parameters():
        if "bias" in name or "norm" in name:  # their initial zeros and ones would hide a mistake
            parameter.data += 0.2 * torch.randn_like(parameter)
    return model


def tokens(count, seed=0):
    return tuple(Random(seed).choices(range(VOCABULARY), k=count))


@torch.inference_mode()
def decoded_logits(reference):
    """Decodes rows of two trunks, with nested and empty prefixes, across page boundaries.

    Returns their logits, and those of a plain forward pass over the same tokens.
    """
    model = SharedPrefixModel(copy.deepcopy(reference))
    pool = PagePool(model.shape, 1 << 24)
    first = model.prefill(tokens(600))
    second = model.prefill(tokens(20) + tokens(9, seed=1), first, 20)
    rows = [(first, 600), (first, 17), (first, 0), (second, 29), (model.prefill(()), 0)]
    tails = [tokens(2 * PAGE + 3, seed) for seed in range(len(rows))]
    expected = [
        reference(torch.tensor([trunk.tokens[:shared] + tail], device=reference.device)).logits[0, shared:]
        for (trunk, shared), tail in zip(rows, tails, strict=True)
    ]
    pages, ours, plain = [[] for _ in rows], [], []
    for step in range(len(tails[0])):
        live = [(row, step - 7 * row) for row in range(len(rows)) if step >= 7 * row]  # rows join late
        for row, at in live:
            pages[row] += [pool.take()] if at % PAGE == 0 else []
        contexts = [Context(*rows[row], pages[row], at + 1) for row, at in live]
        ours += model.decode([tails[row][at] for row, at in live], contexts, pool)
        plain += [expected[row][at] for row, at in live]
    return torch.stack(ours), torch.stack(plain)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "mistral"])
def test_logits_match_a_plain_forward_pass(architecture, device, attention):
    model = tiny(architecture, sliding_window=None).to(device)
    assert can_share_prefixes(model.config)
    assert torch.allclose(*decoded_logits(model), atol=1e-3)


@pytest.mark.parametrize(("heads", "kv_heads", "size"), [(2, 2, 20), (7, 1, 64)])
def test_logits_match_for_other_shapes_of_head(heads, kv_heads, size):
    model = tiny("qwen3", num_attention_heads=heads, num_key_value_heads=kv_heads, head_dim=size)
    assert torch.allclose(*decoded_logits(model), atol=1e-3)


def test_logits_match_when_a_trunks_rows_are_taken_in_parts(monkeypatch, attention):
    for kind in BagAttention, CpuAttention:
        monkeypatch.setattr(kind, "most_scores", 1)
    assert torch.allclose(*decoded_logits(tiny("qwen3")), atol=1e-3)


@pytest.mark.parametrize("key_bias", [0, 300])
def test_bfloat16_is_about_as_close_as_transformers_own(key_bias, attention):
    model = tiny(
        "qwen2", hidden_size=192, initializer_range=0.1, rope_parameters={"rope_type": "default", "rope_theta": 1e6}
    )
    for layer in model.model.layers:  # on the dimension that rotates slowest, as in trained Qwen2 models
        layer.self_attn.k_proj.bias.data[31::32] = key_bias
        layer.self_attn.k_proj.weight.data[31::32] = 0
    _, exact = decoded_logits(model)
    rotary = copy.deepcopy(model.model.rotary_emb)
    model.bfloat16().model.rotary_emb = rotary
    ours, plain = decoded_logits(model)
    assert (ours - exact).abs().mean() < 1.2 * (plain - exact).abs().mean()


def test_windows_and_length_dependent_rotations_take_the_plain_path():
    assert not can_share_prefixes(tiny("mistral", sliding_window=8).config)
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert not can_share_prefixes(tiny("llama", rope_parameters=rope).config)


def drain(decoder, requests):
    for request in requests:
        decoder.add(Job(request, str))
    found = []
    while decoder.busy:
        found += [(requests.index(job.request), c.sample, c.tokens, c.finished) for job, c in decoder.step()]
    return sorted(found)


@pytest.mark.parametrize("worth_a_trunk", [0, 100, 1000])
@pytest.mark.parametrize(("batch_size", "budget"), [(256, 1 << 24), (3, 1 << 24), (256, 80_000), (256, 1)])
def test_batch_size_and_memory_never_change_a_sample(batch_size, budget, worth_a_trunk, monkeypatch):
    monkeypatch.setattr("prm_factory.engines.embedded.scheduler._WORTH_A_TRUNK", worth_a_trunk)
    model = tiny("llama")
    prompts = [tokens(5), tokens(40), tokens(PAGE + 1), tokens(21), tokens(12) + tokens(12, seed=1), tokens(1)]
    # The cold requests stay identical for long, and so part with several pages to copy.
    samplings = [Sampling(heat, 1.0, 0, 70, frozenset({3})) for heat in (1.0, 0.01)]
    requests = [Request(p, {i: i + 10 * len(p) for i in range(4)}, s) for p in prompts for s in samplings]
    expected = drain(PlainDecoder(model, 256), requests)
    scheduler = Scheduler(SharedPrefixModel(model), batch_size, budget)
    assert drain(scheduler, requests) == expected
    assert {finished for *_, finished in expected} == {True, False}
    assert scheduler._pool.free == scheduler._pool.size


@pytest.mark.parametrize(
    ("architecture", "changes"), [("gpt2", {}), ("gemma2", {"sliding_window": 6, "head_dim": 8}), ("mamba", {})]
)
def test_other_architectures_run(architecture, changes, tmp_path, codec):
    model = tiny(architecture, **changes)
    model.save_pretrained(tmp_path)
    expected = tokens(9)
    for _ in range(10):
        expected += (model(torch.tensor([expected])).logits[0, -1].argmax().item(),)

    async def greedy():
        engine = await start_engine(str(tmp_path), codec, EngineOptions("torch", device="cpu", dtype="float32"))
        return await collect(engine, Request(tokens(9), {0: 0, 1: 1}, Sampling(0, 1.0, 0, 10)))

    assert [completion.tokens for completion in asyncio.run(greedy())[0]] == [expected[9:]] * 2
