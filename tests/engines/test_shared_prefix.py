"""The tuned path must compute what transformers' own forward pass computes."""

import asyncio
import copy
import math
import sys
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from prm_factory.engines.base import Request, Sampling
from prm_factory.engines.embedded.cache import PAGE, Context, Trunk
from prm_factory.engines.embedded.cpu.model import CpuModel, has_kernels_for
from prm_factory.engines.embedded.decoders import _tuned, load_decoder
from prm_factory.engines.embedded.eager.model import EagerModel
from prm_factory.engines.embedded.fused.model import FusedModel
from prm_factory.engines.embedded.model import can_share_prefixes
from prm_factory.engines.embedded.plain import PlainDecoder
from prm_factory.engines.embedded.scheduler import Scheduler
from prm_factory.engines.embedded.trunks import Trunks
from prm_factory.engines.options import EngineOptions
from support import collect
from tiny_models import VOCABULARY, drain, started, tiny, tokens

HAS_GPU = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not HAS_GPU, reason="needs a GPU")
ON_A_GPU = [pytest.param(name, marks=needs_gpu) for name in ("cuda, fused", "cuda, bags")]


@pytest.fixture(params=["cpu, kernels", "cpu, bags", *ON_A_GPU])
def tuned(request):
    """Makes the tuned model from a copy of a transformers model."""
    device, way = request.param.split(", ")
    kind = {"kernels": CpuModel, "bags": EagerModel, "fused": FusedModel}[way]
    return lambda model: kind(copy.deepcopy(model).to(device))


@pytest.fixture
def fused(monkeypatch):
    """The GPU's path in short passes. Without a GPU, Triton's interpreter runs its kernels."""
    monkeypatch.setattr("prm_factory.engines.embedded.fused.model._PASS_SIZES", (1, 2, 4, 6, 24))
    if not HAS_GPU:
        cuda = SimpleNamespace(
            upload=torch.clone,
            download=lambda tensor: tensor.clone,
            record=lambda work, sizes: {size: partial(work, size) for size in sizes},
        )
        monkeypatch.setattr("prm_factory.engines.embedded.fused.model.cuda", cuda)
    return lambda model: FusedModel(copy.deepcopy(model).to("cuda" if HAS_GPU else "cpu"))


@torch.inference_mode()
def decoded_logits(reference, tuned, prompt=2100, steps=2 * PAGE + 3):
    """Decodes rows of two trunks, with nested and empty prefixes, across page boundaries.

    Returns their logits, and those of a plain forward pass over the same tokens.
    """
    model = tuned(reference)
    pool, trunks = model.reserve(1 << 24), Trunks(model, 1 << 20)
    model.fill(trunks.open(tokens(20), 1, True))
    first, second = (trunks.open(past, 1, True) for past in (tokens(prompt), tokens(20) + tokens(9, seed=1)))
    rows = [(first, prompt), (first, 17), (first, 0), (second, 29), (Trunk((), model.shape.new_states(0)), 0)]
    tails = [tokens(steps, seed) for seed in range(len(rows))]
    expected = [
        reference(torch.tensor([trunk.tokens[:shared] + tail])).logits[0, shared:]
        for (trunk, shared), tail in zip(rows, tails, strict=True)
    ]
    pages, ours, plain = [[] for _ in rows], [], []
    for step in range(steps):
        live = [(row, step - 7 * row) for row in range(len(rows)) if step >= 7 * row]  # rows join late
        for row, at in live:
            pages[row] += [pool.take()] if at % PAGE == 0 else []
        contexts = [Context(*rows[row], pages[row], at + 1) for row, at in live]
        ours += model.decode([tails[row][at] for row, at in live], contexts).to("cpu", copy=True)
        plain += [expected[row][at] for row, at in live]
    return torch.stack(ours), torch.stack(plain)


@pytest.mark.parametrize("architecture", ["llama", "qwen2", "qwen3", "mistral"])
def test_logits_match_a_plain_forward_pass(architecture, tuned):
    model = tiny(architecture, sliding_window=None, attention_bias=architecture == "llama")
    assert can_share_prefixes(model.config)
    assert torch.allclose(*decoded_logits(model, tuned), atol=1e-3)


@pytest.mark.parametrize(
    ("heads", "kv_heads", "size"), [(2, 2, 128), (7, 1, 64), pytest.param(32, 1, 128, marks=needs_gpu)]
)
def test_logits_match_for_other_shapes_of_head(heads, kv_heads, size, tuned):
    model = tiny("qwen3", num_attention_heads=heads, num_key_value_heads=kv_heads, head_dim=size)
    assert torch.allclose(*decoded_logits(model, tuned, prompt=200), atol=1e-3)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_cpu_kernels_ignore_what_was_left_in_their_memory(monkeypatch, dtype):
    def logits_over(leftover):
        def dirty(*shape, dtype):
            return np.full(math.prod(shape) * dtype.itemsize, leftover, np.uint8).view(dtype).reshape(shape)

        monkeypatch.setattr("prm_factory.engines.embedded.cpu.pool.empty", dirty)
        return decoded_logits(tiny("llama").to(dtype), lambda model: CpuModel(copy.deepcopy(model)), prompt=70)[0]

    assert torch.equal(logits_over(0), logits_over(0xFF))  # NaN in either type


@pytest.mark.parametrize("tuned", ["cpu, bags"], indirect=True)
def test_logits_match_when_a_trunks_rows_are_taken_in_parts(monkeypatch, tuned):
    monkeypatch.setattr("prm_factory.engines.embedded.eager.attention._MOST_SCORES", 1)
    assert torch.allclose(*decoded_logits(tiny("qwen3", head_dim=20), tuned, prompt=200), atol=1e-3)


def test_the_fused_kernels_logits_match(fused):
    model = tiny("qwen3", head_dim=20)
    assert torch.allclose(*decoded_logits(model, fused, prompt=70, steps=PAGE + 2), atol=1e-3)


@pytest.mark.parametrize(("dtype", "key_bias"), [(torch.bfloat16, 0), (torch.bfloat16, 300), (torch.float16, 0)])
def test_16_bits_are_about_as_close_as_transformers_own(dtype, key_bias, tuned):
    if dtype == torch.float16 and isinstance(tuned(tiny("llama")), CpuModel):
        pytest.skip("the CPU's kernels leave float16 to tensor operations")
    rope = {"rope_type": "default", "rope_theta": 1e6}
    model = tiny("qwen2", hidden_size=192, initializer_range=0.1, rope_parameters=rope)
    for layer in model.model.layers:  # on the dimension that rotates slowest, as in trained Qwen2 models
        layer.self_attn.k_proj.bias.data[31::32] = key_bias
        layer.self_attn.k_proj.weight.data[31::32] = 0
    _, exact = decoded_logits(model, tuned, prompt=600)
    rotary = copy.deepcopy(model.model.rotary_emb)
    model.to(dtype).model.rotary_emb = rotary
    ours, plain = decoded_logits(model, tuned, prompt=600)
    assert (ours - exact).abs().mean() < 1.2 * (plain - exact).abs().mean()


def test_shapes_and_types_that_the_cpu_kernels_lack_are_left_to_tensor_operations():
    assert has_kernels_for(tiny("llama")) and has_kernels_for(tiny("llama").bfloat16())
    for model in tiny("llama", head_dim=80), tiny("llama", hidden_size=60), tiny("llama").half():
        assert not has_kernels_for(model)


@needs_gpu
def test_a_gpu_takes_the_fused_path_or_says_why_not(monkeypatch):
    assert isinstance(_tuned(tiny("llama").cuda(), EngineOptions()), FusedModel)
    assert isinstance(_tuned(tiny("llama").cuda(), EngineOptions(fused_kernels=False)), EagerModel)
    monkeypatch.setitem(sys.modules, "triton.runtime", None)
    with pytest.warns(UserWarning, match="slow without Triton"):
        assert isinstance(_tuned(tiny("llama").cuda(), EngineOptions()), EagerModel)


def test_the_default_batchs_logits_fit_the_free_memory(monkeypatch, tmp_path):
    tiny("llama").save_pretrained(tmp_path)
    monkeypatch.setattr("prm_factory.engines.embedded.decoders._free_memory", lambda _: 500 * VOCABULARY * 4)
    assert load_decoder(str(tmp_path), EngineOptions(dtype="float32"))[1] == 50


def test_windows_and_length_dependent_rotations_take_the_plain_path():
    assert not can_share_prefixes(tiny("mistral", sliding_window=8).config)
    rope = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}
    assert not can_share_prefixes(tiny("llama", rope_parameters=rope).config)


def mixed_requests(prompts, max_tokens):
    # The cold requests stay identical for long, and so part with several pages to copy.
    samplings = [Sampling(heat, 1.0, 0, max_tokens, frozenset({3})) for heat in (1.0, 0.01)]
    return [Request(p, {i: i + 10 * len(p) for i in range(4)}, s) for p in prompts for s in samplings]


def check_against_the_plain_decoder(model, scheduler, requests):
    expected = drain(PlainDecoder(model, 256, 1 << 30), requests)
    assert drain(scheduler, requests) == expected
    assert scheduler._pool.free == scheduler._pool.size
    assert set(scheduler._trunks._idle) == set(scheduler._trunks._sorted)
    return {finished for *_, finished in expected}


@pytest.mark.parametrize(
    ("batch_size", "budget", "worth_a_trunk", "two_batches_from"),
    [
        (256, 1 << 24, 0, 5),
        (256, 1 << 24, 1000, 1000),
        (3, 1 << 24, 100, 20),
        (256, 320_000, 0, 1000),
        (256, 320_000, 100, 20),
        (256, 320_000, 1000, 5),
        (256, 1, 100, 5),
    ],
)
def test_batches_and_memory_never_change_a_sample(
    batch_size, budget, worth_a_trunk, two_batches_from, tuned, monkeypatch
):
    monkeypatch.setattr("prm_factory.engines.embedded.eager.model._WORTH_A_TRUNK", worth_a_trunk)
    monkeypatch.setattr("prm_factory.engines.embedded.scheduler._GUESSED_LENGTH", 1)  # so pages do run out
    prompts = [tokens(5), tokens(40), tokens(PAGE + 1), tokens(21), tokens(22) + tokens(12, seed=1), tokens(1)]
    shared = tuned(model := tiny("llama"))
    shared.two_batches_from = two_batches_from
    scheduler = Scheduler(shared, batch_size, budget)
    assert check_against_the_plain_decoder(model, scheduler, mixed_requests(prompts, 70)) == {True, False}


def test_the_plain_decoder_keeps_to_its_budget():
    model, rows = tiny("mistral", sliding_window=8), []
    model.register_forward_hook(lambda _, __, output: rows.append(len(output.logits)))
    request = Request(tokens(10), {i: i for i in range(9)}, Sampling(1.0, 1.0, 0, 10))
    token_bytes = 2 * 2 * 2 * 64 * 4  # keys and values, layers, kv heads, head size, float32
    found = drain(PlainDecoder(model, 256, 3 * 20 * token_bytes), [request])
    assert max(rows) == 3
    assert found == drain(PlainDecoder(model, 256, 1 << 30), [request])


def test_the_fused_kernels_draw_the_same_samples(fused):
    shared = fused(model := tiny("llama", num_key_value_heads=1))
    shared.two_batches_from = 5
    requests = mixed_requests([tokens(5), tokens(28), tokens(1)], 4)
    assert False in check_against_the_plain_decoder(model, Scheduler(shared, 256, 1 << 20), requests)


@needs_gpu
def test_thousands_of_rows_draw_what_the_plain_decoder_does():
    """A few draws fall so near the edge of a token's share that rounding decides."""
    model = tiny("qwen2").cuda()
    sampling = Sampling(1.0, 1.0, 0, 40, frozenset({3}))
    prompts = [tokens(length, seed) for seed in range(20) for length in (30, 100, 300)]
    requests = [Request(p, {i: 100 * n + i for i in range(100)}, sampling) for n, p in enumerate(prompts)]
    expected = drain(PlainDecoder(model, 256, 1 << 30), requests)
    found = drain(Scheduler(FusedModel(model), 3000, 1 << 30), requests)
    assert sum(ours == plain for ours, plain in zip(found, expected, strict=True)) > 0.98 * len(expected)


def test_long_samples_in_little_memory_wait_and_are_seldom_recomputed(monkeypatch):
    model, unseated = CpuModel(tiny("llama")), []
    scheduler = Scheduler(model, 256, 4000 * model.shape.token_bytes)
    monkeypatch.setattr(scheduler, "_unseat", lambda row, real=scheduler._unseat: (unseated.append(row), real(row)))
    sampling = Sampling(2.0, 1.0, 0, 200)
    found = drain(scheduler, [Request(tokens(9), {i: 4 * n + i for i in range(4)}, sampling) for n in range(12)])
    assert len(found) == 48 <= len(unseated) < 55


@pytest.mark.parametrize(
    ("architecture", "changes"), [("gpt2", {}), ("gemma2", {"sliding_window": 6, "head_dim": 8}), ("mamba", {})]
)
def test_other_architectures_run(architecture, changes, tmp_path):
    model = tiny(architecture, **changes)
    model.save_pretrained(tmp_path)
    expected = tokens(9)
    for _ in range(10):
        expected += (model(torch.tensor([expected])).logits[0, -1].argmax().item(),)

    async def greedy():
        async with started(tmp_path) as engine:
            return await collect(engine, Request(tokens(9), {0: 0, 1: 1}, Sampling(0, 1.0, 0, 10)))

    assert [completion.tokens for completion in asyncio.run(greedy())[0]] == [expected[9:]] * 2
