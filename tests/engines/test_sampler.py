import pytest
import torch

from prm_factory.engines.base import Sampling
from prm_factory.engines.embedded.sampler import draw

DRAWS = 20_000


def shares(logits, sampling):
    """Evenly spaced uniforms give each token its exact share, to one part in DRAWS."""
    uniforms = (torch.arange(DRAWS, dtype=torch.float64) + 0.5) / DRAWS
    drawn = draw(logits[None], torch.zeros(DRAWS, dtype=torch.long), uniforms, sampling)
    return torch.bincount(drawn, minlength=len(logits)) / DRAWS


@pytest.mark.parametrize("temperature", [0.5, 1.0, 2.0])
def test_tokens_follow_the_softmax(temperature):
    logits = 2 * torch.randn(700, generator=torch.Generator().manual_seed(0))
    expected = torch.softmax(logits / temperature, 0)
    assert torch.allclose(shares(logits, Sampling(temperature, 1.0, 0, 1)), expected, atol=1.1 / DRAWS)


@pytest.mark.parametrize(
    ("top_p", "top_k", "kept"), [(1.0, 2, [0, 0.4, 0, 0.3]), (0.75, 0, [0, 0.4, 0.2, 0.3]), (0.5, 2, [0, 1.0, 0, 0])]
)
def test_filters_keep_the_likeliest(top_p, top_k, kept):
    found = shares(torch.tensor([0.1, 0.4, 0.2, 0.3]).log(), Sampling(1.0, top_p, top_k, 1))
    assert torch.allclose(found, torch.tensor(kept) / sum(kept), atol=1.1 / DRAWS)


def test_extreme_uniforms_never_pick_an_impossible_token():
    logits = torch.full((1, 1000), -torch.inf)
    logits[0, [300, 600]] = 0
    uniforms = torch.tensor([0, 1 - 2**-53], dtype=torch.float64)
    assert draw(logits, torch.tensor([0, 0]), uniforms, Sampling(1.0, 1.0, 0, 1)).tolist() == [300, 600]
