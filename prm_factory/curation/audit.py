"""Measures of a set of pairs, and the flags that they raise."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from prm_factory.curation.conflicts import Conflicts
from prm_factory.curation.duplicates import Mask, group_ids
from prm_factory.curation.filters import Floats
from prm_factory.curation.table import FORMATS, PairTable
from prm_factory.files import Record
from prm_factory.stats import Agreement, Share

_LOW_KAPPA, _FEWEST_SHARED = 0.4, 20
_MANY_UNLIKELY = 0.3
_LISTED = 50
_QUANTILES = {"min": 0, "p10": 0.1, "p25": 0.25, "median": 0.5, "p75": 0.75, "p90": 0.9, "max": 1}


def audit(table: PairTable, conflicts: Conflicts, among: Mask) -> Record:
    lengths, formats = table["lengths"][among], table["formats"][among]
    domains = Counter(table["domain"][among].tolist()).most_common(_LISTED)
    margins = {source: values[among & ~np.isnan(values)] for source, values in table.margins.items()}
    return {
        "pairs": int(among.sum()),
        "verified": int(table["verified"][among].sum()),
        "mean_length": dict(
            zip(("chosen", "rejected"), np.round(lengths.sum(0) / max(len(lengths), 1), 1).tolist(), strict=True)
        ),
        "chosen_is_longer": _favours_chosen(lengths),
        "chosen_has_format": {name: _favours_chosen(formats[..., index]) for index, name in enumerate(FORMATS)},
        "margins": {source: _distribution(values) for source, values in margins.items() if len(values)},
        "contradictory": int(conflicts.contradictory[among].sum()),
        "cyclic": int(conflicts.cyclic[among].sum()),
        "domains": {table.names[number]: count for number, count in domains},
    }


def labels_across_rows(table: PairTable) -> Iterator[dict[str, int]]:
    """Each annotator's vote, wherever several rows are about the same two responses."""
    texts = table["texts"]
    groups = group_ids(table["prompt"], texts.min(1), texts.max(1))
    shared = np.flatnonzero((np.bincount(groups)[groups] > 1) & (texts[:, 0] != texts[:, 1]))
    shared = shared[np.argsort(groups[shared], kind="stable")]
    votes = np.where(texts[shared, 0] < texts[shared, 1], 1, -1)
    rows = zip(groups[shared].tolist(), table["annotator"][shared].tolist(), votes.tolist(), strict=True)
    for _, group in groupby(rows, lambda row: row[0]):
        yield {table.names[annotator]: vote for _, annotator, vote in group if table.names[annotator]}


def agreement_record(agreement: Agreement) -> Record:
    return {"kappa": agreement.overall, "by_raters": agreement.as_records()[:_LISTED]}


def flags(summary: Record) -> Iterator[str]:
    """Bias is judged on what was kept, since that is what will be trained on."""
    kept, agreement = summary["kept"], summary["agreement"]
    shares = {"is longer": kept["chosen_is_longer"]}
    shares |= {f"alone has {name.replace('_', ' ')}": share for name, share in kept["chosen_has_format"].items()}
    for what, share in shares.items():
        if Share(share["count"], share["of"]).is_lopsided:
            kind = "length" if what == "is longer" else "formatting"
            yield f"{kind} bias: where one response {what}, it is the chosen one in {share['share']:.0%} of pairs"
    if conflicting := summary["input"]["contradictory"] + summary["input"]["cyclic"]:
        yield f"{conflicting:,} pairs contradict others or form circles"
    raters = {" and ".join(r["raters"]): r["kappa"] for r in agreement["by_raters"] if r["pairs"] >= _FEWEST_SHARED}
    for who, kappa in (raters | ({} if len(raters) == 1 else {"all annotators": agreement["kappa"]})).items():
        if kappa is not None and kappa < _LOW_KAPPA:
            yield f"low agreement: the kappa of {who} is {kappa:.2f}, under {_LOW_KAPPA}"
    if (found := summary["perplexity"]) and (share := found["over_100"]["share"] or 0) > _MANY_UNLIKELY:
        yield f"off-policy: {share:.0%} of chosen responses have a perplexity over 100 under the reference model"


def _favours_chosen(sides: np.typing.NDArray[Any]) -> Record:
    """Among the pairs whose sides differ."""
    return Share(int(np.sum(sides[:, 0] > sides[:, 1])), int(np.sum(sides[:, 0] != sides[:, 1]))).as_record()


def _distribution(margins: Floats) -> Record:
    counts, edges = np.histogram(
        margins, 10, (margins.min(), max(margins.max(), margins.min() + 1e-6 * (1 + abs(margins.min()))))
    )
    return {
        "count": len(margins),
        "mean": round(float(margins.mean()), 4),
        **dict(zip(_QUANTILES, np.round(np.quantile(margins, list(_QUANTILES.values())), 4).tolist(), strict=True)),
        "histogram": {"edges": np.round(edges, 4).tolist(), "counts": counts.tolist()},
    }
