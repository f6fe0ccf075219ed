"""Applies the filters in order. The first that takes a pair decides its fate."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from prm_factory.curation import filters
from prm_factory.curation.conflicts import Conflicts
from prm_factory.curation.duplicates import Mask, exact_duplicates, near_duplicates
from prm_factory.curation.options import CurateOptions
from prm_factory.curation.table import SCORE, PairTable

KEPT, REVIEW, DROPPED = "pairs", "review", "dropped"


class Fate(NamedTuple):
    filter: str
    file: str
    why: str


class Selection:
    def __init__(self, table: PairTable, conflicts: Conflicts, options: CurateOptions) -> None:
        self._table, self._options = table, options
        self.fates = [Fate("", KEPT, "")]
        self.fate_of = np.zeros(len(table), np.intp)
        self.notes: list[str] = []
        self.posterior = np.where(table["verified"], 1.0, filters.posterior(table.margins.values()))
        self.normalised = filters.normalised_scores(table["scores"], table["lengths"])
        self._screen(conflicts)
        self._by_score_and_length()
        self._drop_repeats()
        self._cap()
        self._by_margin()
        self._send(REVIEW, "outweighed", "its margins and votes favour rejected", self.posterior < 0.5 - 1e-9)

    @property
    def kept(self) -> Mask:
        return np.asarray(self.fate_of == 0)

    def counts(self) -> list[dict[str, Any]]:
        counts = np.bincount(self.fate_of, minlength=len(self.fates)).tolist()
        return [
            {"filter": fate.filter, "sent_to": fate.file, "count": count, "why": fate.why}
            for fate, count in zip(self.fates[1:], counts[1:], strict=True)
        ]

    def _screen(self, conflicts: Conflicts) -> None:
        table = self._table
        self._send(
            DROPPED, "identical", "chosen and rejected are the same", table["texts"][:, 0] == table["texts"][:, 1]
        )
        self._send(
            DROPPED, "empty", "the prompt or chosen is empty", ~table["has_prompt"] | (table["lengths"][:, 0] == 0)
        )
        if self._options.against:
            self._send(DROPPED, "evaluation_overlap", "the prompt overlaps an evaluation set", table["evaluated"])
        contradictory, cyclic, doubted = conflicts
        self._send(REVIEW, "contradictory", "the file also has it the other way round", contradictory & doubted)
        self._send(REVIEW, "cyclic", "it is part of a circle of preferences", cyclic & doubted)
        self._send(REVIEW, "inverted", "rejected has the higher score", table.margins[SCORE] < 0)

    def _by_score_and_length(self) -> None:
        options, gaps = self._options, self._table.margins[SCORE]
        if options.gap:
            self._note_if_absent("--gap", gaps)
            self._send(DROPPED, "small_gap", f"the score gap is under {options.gap[0]:g}", gaps < options.gap[0])
            self._send(REVIEW, "large_gap", f"the score gap is over {options.gap[1]:g}", gaps > options.gap[1])
        if window := options.length_ratio:
            why = f"chosen is not {window[0]:g} to {window[1]:g} times as long as rejected"
            self._send(DROPPED, "length_ratio", why, filters.outside_length_ratio(self._table["lengths"], *window))
        if options.normalise_length:
            self._note_if_absent("--normalise-length", gaps)
            flipped = ~np.isnan(gaps) & (self.normalised[:, 0] <= self.normalised[:, 1])
            self._send(DROPPED, "length_normalised", "chosen does not lead once length is allowed for", flipped)

    def _drop_repeats(self) -> None:
        table = self._table
        order = np.argsort(~table["verified"], kind="stable")  # the first of its kind is kept
        left = order[self.kept[order]]
        exact = exact_duplicates(table["prompt"][left], table["texts"][left])
        self._send(DROPPED, "duplicate", "another pair is the same", exact, left)
        if (similarity := self._options.similarity) < 1:
            left = left[~exact]
            near = near_duplicates(table.sketches[left], table["aspect"][left], similarity)
            self._send(DROPPED, "near_duplicate", f"another pair is at least {similarity:.0%} alike", near, left)

    def _cap(self) -> None:
        if not (caps := dict(self._options.cap or ())):
            return
        table, left = self._table, self.kept
        domains = {table.names[number]: number for number in np.unique(table["domain"]).tolist()}
        self.notes += [f"--cap: no pair has the domain {name!r}" for name in caps if name not in (None, *domains)]
        if list(domains) == [""]:
            self.notes.append("--cap: no pair has a domain, so all count as one; name its field with --domain-field")
        named = {domains[name]: cap for name, cap in caps.items() if name in domains}
        # Taking the surest would leave a mix no small margins.
        merit = np.zeros(left.sum()) if self._options.mix else self.posterior[left]
        beyond = filters.beyond_caps(table["domain"][left], merit, named, caps.get(None))
        self._send(DROPPED, "domain_cap", "its domain is full", beyond, left)

    def _by_margin(self) -> None:
        options, left = self._options, self.kept & ~self._table["verified"]
        if options.top:
            self._note_if_absent("--top", self.posterior[left])
            below = filters.below_top_share(self.posterior[left], options.top)
            self._send(DROPPED, "low_posterior", f"its posterior is not in the top {100 * options.top:g}%", below, left)
        if options.mix:
            sources = self._table.margins.values()
            margins = next((found for found in sources if not np.isnan(found).all()), self._table.margins[SCORE])[left]
            bands = filters.margin_bands(margins, options.margin_edges)
            for band, (size, share) in enumerate(zip(("large", "medium", "small"), options.mix, strict=True)):
                if share and band not in bands:
                    self.notes.append(f"--mix: no pair has a {size} margin, so the mix is made without them")
            why = "there are enough with margins of its size"
            self._send(DROPPED, "margin_mix", why, filters.beyond_mix(bands, options.mix), left)

    def _send(self, file: str, name: str, why: str, taken: Mask, among: NDArray[Any] | None = None) -> None:
        """`taken` is about all pairs, or about those that `among` selects."""
        places = np.flatnonzero(taken & self.kept) if among is None else np.arange(len(self._table))[among][taken]
        self.fate_of[places] = len(self.fates)
        self.fates.append(Fate(name, file, why))

    def _note_if_absent(self, flag: str, values: filters.Floats) -> None:
        if np.isnan(values).all():
            self.notes.append(f"{flag} had nothing to work on: it needs scores, and does not apply to verified pairs")
