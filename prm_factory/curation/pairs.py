"""The pairs that a row of preference data stands for."""

from collections.abc import Iterator
from statistics import fmean
from typing import Any, NamedTuple

from prm_factory.curation.options import CurateOptions
from prm_factory.preferences.ordering import ordered_pairs
from prm_tasks.preferences import Preference

_DOMAIN_FIELDS = ("domain", "category", "subset", "kind", "source")
_VOTE_WORDS = {1: "chosen", -1: "rejected", 0: "tie"}


class Pair(NamedTuple):
    record: dict[str, Any]  # as in pairs.jsonl
    verified: bool
    margins: dict[str, float]
    domain: str


def pairs_of(row: Preference, options: CurateOptions) -> Iterator[Pair]:
    responses, domain = row.responses, _domain(row, options.domain_field)
    views = {row.aspect: (row.standings, [response.score for response in responses])}
    if options.by_aspect and (aspects := dict.fromkeys(name for response in responses for name in response.aspects)):
        rated = {aspect: [response.aspects.get(aspect) for response in responses] for aspect in aspects}
        views = {aspect: (ratings, ratings) for aspect, ratings in rated.items()}
    for aspect, (standings, scores) in views.items():
        for better, worse in [(0, 1)] if row.is_pair else ordered_pairs(standings, options.pairs):
            # A row's margins and votes speak of its first response.
            sign = 1 if better < worse else -1
            margins = {source: sign * margin for source, margin in row.margins.items()}
            votes = {annotator: _VOTE_WORDS[sign * vote] for annotator, vote in row.votes.items()}
            record = {
                "prompt": row.prompt,
                "chosen": responses[better].turns,
                "rejected": responses[worse].turns,
                "chosen_score": scores[better],
                "rejected_score": scores[worse],
                "annotator": row.annotator,
                "aspect": aspect,
                "source": row.source_of(responses[better], responses[worse]),
                "metadata": row.metadata
                | ({"margins": margins} if margins else {})
                | ({"votes": votes} if votes else {}),
            }
            if votes and scores[better] is None:  # where there are scores, they already weigh the votes
                margins = margins | {"votes": sign * fmean(row.votes.values())}
            yield Pair(record, row.verified, margins, domain)


def _domain(row: Preference, field: str | None) -> str:
    own = {"source": row.source, "aspect": row.aspect, "annotator": row.annotator}
    known = {str(name).lower(): value for name, value in row.metadata.items()} | own
    names = (field.lower(),) if field else _DOMAIN_FIELDS
    return next((str(value) for name in names if (value := known.get(name)) not in (None, "")), "")
