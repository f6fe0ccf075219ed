"""Each filter takes columns, and says which pairs it leaves out. NaN is unknown, and is never a reason to."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from prm_factory.curation.duplicates import Mask

Floats = NDArray[np.float64]

_SUREST = 4.0  # log odds that one source can give, so that an outlier cannot outvote all the others


def outside_length_ratio(lengths: NDArray[np.int64], low: float, high: float) -> Mask:
    chosen, rejected = lengths.T
    return np.asarray((chosen < low * rejected) | (chosen > high * rejected))


def normalised_scores(scores: Floats, lengths: NDArray[np.int64]) -> Floats:
    """Over the log of the length. Negative scores are first raised to start at 0, or length would help them."""
    return np.asarray((scores - np.nanmin(scores, initial=0)) / np.log(math.e + lengths))


def posterior(margins: Iterable[Floats]) -> Floats:
    """P(chosen > rejected), taking the sources as independent. Each one's mean absolute margin is worth one logit."""
    evidence = np.array([np.clip(margin / _scale(margin), -_SUREST, _SUREST) for margin in margins])
    return np.where(np.isnan(evidence).all(0), np.nan, 1 / (1 + np.exp(-np.nansum(evidence, 0))))


def below_top_share(chances: Floats, share: float) -> Mask:
    known = np.flatnonzero(~np.isnan(chances))
    ranked = known[np.argsort(-chances[known], kind="stable")]
    return _mask(len(chances), ranked[math.ceil(round(share * len(known), 6)) :])


def margin_bands(margins: Floats, edges: Sequence[float] | None = None) -> NDArray[np.int_]:
    """0 is large, 1 medium, 2 small and -1 unknown. The default edges cut the range, less its outliers, in three."""
    known = ~np.isnan(margins)
    if edges is None and known.any():
        low, high = np.quantile(margins[known], [0.01, 0.99]).tolist()
        edges = [round(low + (high - low) * third / 3, 9) for third in (1, 2)]
    return np.where(known, 2 - np.digitize(margins, edges or []), -1)


def beyond_mix(bands: NDArray[np.int_], shares: Sequence[float]) -> Mask:
    """Keeps as many as the scarcest band allows, at random within each. A band with no pairs is left out of the mix."""
    members = [np.random.default_rng(0).permutation(np.flatnonzero(bands == band)) for band in range(len(shares))]
    unit = min(
        (len(found) / share for found, share in zip(members, shares, strict=True) if share and len(found)), default=0
    )
    surplus = [found[round(unit * share) :] for found, share in zip(members, shares, strict=True)]
    return _mask(len(bands), np.concatenate(surplus))


def beyond_caps(domains: NDArray[np.int32], merit: Floats, caps: Mapping[int, int], default: int | None) -> Mask:
    """Keeps each domain's pairs of most merit, and among equals a random few, since files are often sorted."""
    order = np.lexsort((np.random.default_rng(0).random(len(merit)), -np.nan_to_num(merit, nan=0.5), domains))
    limits = np.full(
        max([int(domains.max(initial=0)), *caps]) + 1, len(domains) if default is None else min(default, len(domains))
    )
    limits[list(caps)] = [min(cap, len(domains)) for cap in caps.values()]
    ranks = np.arange(len(order)) - np.searchsorted(domains[order], domains[order])
    return _mask(len(domains), order[ranks >= limits[domains[order]]])


def _scale(margins: Floats) -> float:
    return float(np.nansum(np.abs(margins))) / max(int(np.sum(~np.isnan(margins))), 1) or 1.0


def _mask(size: int, places: NDArray[np.intp]) -> Mask:
    mask = np.zeros(size, np.bool_)
    mask[places] = True
    return mask
