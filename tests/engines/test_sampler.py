import pytest
import torch

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.cpu import sampler as cpu_kernel
from prm_factory.engines.embedded.fused import sampler as kernels
from prm_factory.engines.embedded.sampler import checked, draw

DRAWS = 20_000
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def by_kernels(logits, rows, uniforms, sampling):
    """Without a GPU, Triton's interpreter runs them."""
    tokens = kernels.draw(logits.to(DEVICE), rows.to(DEVICE), uniforms.to(DEVICE), sampling)
    return torch.tensor(checked(tokens.tolist()))


def by_tensors(*arguments):
    return torch.tensor(checked(draw(*arguments).tolist()))


def by_the_cpu_kernel(*arguments):
    return torch.tensor(checked(cpu_kernel.draw(*arguments).tolist()))


def shares(how, logits, sampling):
    """Evenly spaced uniforms give each token its exact share, to one part in DRAWS."""
    uniforms = (torch.arange(DRAWS, dtype=torch.float64) + 0.5) / DRAWS
    drawn = how(logits[None], torch.zeros(DRAWS, dtype=torch.long), uniforms, sampling)
    return torch.bincount(drawn, minlength=len(logits)) / DRAWS


@pytest.mark.parametrize("temperature", [0.5, 1.0, 2.0])
@pytest.mark.parametrize("how", [draw, by_the_cpu_kernel])
def test_tokens_follow_the_softmax(how, temperature):
    logits = 2 * torch.randn(700, generator=torch.Generator().manual_seed(0))
    expected = torch.softmax(logits / temperature, 0)
    assert torch.allclose(shares(how, logits, Sampling(temperature, 1.0, 0, 1)), expected, atol=1.1 / DRAWS)


@pytest.mark.parametrize(
    ("top_p", "top_k", "kept"), [(1.0, 2, [0, 0.4, 0, 0.3]), (0.75, 0, [0, 0.4, 0.2, 0.3]), (0.5, 2, [0, 1.0, 0, 0])]
)
@pytest.mark.parametrize("how", [draw, by_the_cpu_kernel])
def test_filters_keep_the_likeliest(how, top_p, top_k, kept):
    found = shares(how, torch.tensor([0.1, 0.4, 0.2, 0.3]).log(), Sampling(1.0, top_p, top_k, 1))
    assert torch.allclose(found, torch.tensor(kept) / sum(kept), atol=1.1 / DRAWS)


@pytest.mark.parametrize("how", [draw, by_kernels, by_the_cpu_kernel])
@pytest.mark.parametrize("top_k", [0, 5])
def test_extreme_uniforms_never_pick_an_impossible_token(how, top_k):
    logits = torch.full((1, 9000), -torch.inf)
    logits[0, [3000, 6000]] = 0
    uniforms = torch.tensor([0, 1 - 2**-53], dtype=torch.float64)
    assert how(logits, torch.tensor([0, 0]), uniforms, Sampling(1.0, 1.0, top_k, 1)).tolist() == [3000, 6000]


@pytest.mark.parametrize(
    ("dtype", "temperature", "top_p", "top_k"),
    [
        (torch.bfloat16, 0.8, 1.0, 0),
        (torch.bfloat16, 0.8, 0.9, 0),
        (torch.bfloat16, 0, 1.0, 0),
        (torch.float16, 2.0, 0.6, 40),
        (torch.float32, 0.01, 1.0, 0),
        (torch.float32, 5.0, 1.0, 3),
    ],
)
def test_the_kernels_draw_the_same_tokens(dtype, temperature, top_p, top_k):
    random, sampling = torch.Generator().manual_seed(0), Sampling(temperature, top_p, top_k, 1)
    draws = 12 if DEVICE == "cpu" else DRAWS
    logits = (3 * torch.randn(2, 4500, generator=random) - torch.tensor([[0], [20]])).to(dtype)
    inputs = logits, torch.arange(draws) % 2, torch.rand(draws, generator=random, dtype=torch.float64), sampling
    assert (by_kernels(*inputs) != draw(*inputs)).sum() <= draws // 2000  # at the edge of a token's share
    if dtype != torch.float16:
        inputs = logits, torch.arange(2000) // 1000, torch.rand(2000, generator=random, dtype=torch.float64), sampling
        assert (by_the_cpu_kernel(*inputs) != draw(*inputs)).sum() <= 1


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("fault", [torch.nan, torch.inf])
@pytest.mark.parametrize("how", [by_tensors, by_kernels, by_the_cpu_kernel])
@pytest.mark.parametrize(("temperature", "top_p"), [(0, 1.0), (1.0, 1.0), (1.0, 0.9)])
def test_nothing_is_drawn_from_broken_logits(how, fault, temperature, top_p):
    logits = torch.zeros(1, 9000).index_fill(1, torch.tensor([5000]), fault)
    with pytest.raises(FloatingPointError):
        how(logits, torch.tensor([0]), torch.zeros(1, dtype=torch.float64), Sampling(temperature, top_p, 0, 1))
