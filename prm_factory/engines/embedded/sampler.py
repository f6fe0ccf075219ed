"""Turn logits into tokens, with one random number for each sample's draw."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from prm_factory.engines.base import Sampling

_BLOCK = 256
_SORTED_ROWS = 64  # a sort takes several times their memory
_LOG2_E = math.log2(math.e)


def draw(logits: Tensor, rows: Tensor, uniforms: Tensor, sampling: Sampling) -> Tensor:
    """Draw i inverts the distribution of `logits[rows[i]]` at `uniforms[i]`.

    A sample's tokens thus depend on its own seed and not on what else is in the batch.
    """
    if sampling.temperature == 0:
        return likeliest(logits)[rows]
    weights = logits.to(torch.float32, copy=True)
    weights = _filter(
        weights.sub_(weights.amax(-1, keepdim=True)).mul_(_LOG2_E / sampling.temperature).exp2_(), sampling
    )
    if short := -weights.shape[1] % _BLOCK:
        weights = pad(weights, (0, short))
    # Finding the block first avoids a running sum over the whole vocabulary, which does not vectorise.
    blocks = weights.unflatten(1, (-1, _BLOCK))
    block, remainder = _invert(blocks.sum(-1)[rows], uniforms)
    offset, _ = _invert(blocks[rows, block], remainder)
    return (block * _BLOCK + offset).where(remainder.isfinite(), -1)


def likeliest(logits: Tensor) -> Tensor:
    peaks, tokens = logits.max(-1)
    return tokens.where(peaks.isfinite(), -1)


def checked(tokens: list[int]) -> list[int]:
    """A kernel cannot raise, so broken logits draw -1."""
    if min(tokens) < 0:
        raise FloatingPointError("the model's logits are not finite; try another --dtype")
    return tokens


def _invert(weights: Tensor, uniforms: Tensor) -> tuple[Tensor, Tensor]:
    """The bin that each uniform falls in, and how far into it, which is again uniform."""
    edges = pad(weights.double().cumsum(-1), (1, 0))
    targets = uniforms.clamp(max=1 - 1e-12)[:, None] * edges[:, -1:]
    bins = torch.searchsorted(edges, targets, right=True).clamp_(1, weights.shape[1]) - 1  # NaN has no bin
    low, high = edges.gather(1, bins), edges.gather(1, bins + 1)
    return bins[:, 0], ((targets - low) / (high - low))[:, 0]


def _filter(weights: Tensor, sampling: Sampling) -> Tensor:
    if 0 < sampling.top_k < weights.shape[1]:
        weights *= weights >= weights.topk(sampling.top_k).values[:, -1:]
    if sampling.top_p < 1:
        for some in weights.split(_SORTED_ROWS):
            ranked = some.sort(descending=True).values
            mass = ranked.cumsum(-1)
            last_kept = (mass < sampling.top_p * mass[:, -1:]).sum(-1, keepdim=True)
            some *= some >= ranked.gather(1, last_kept)
    return weights
