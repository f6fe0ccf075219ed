"""Reads the pairs once, setting their texts aside on disk, and writes each to the file that it belongs in."""

import json
import math
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict
from itertools import chain, compress
from pathlib import Path
from typing import IO, Any

import numpy as np

from prm_factory.curation.audit import agreement_record, audit, flags, labels_across_rows
from prm_factory.curation.conflicts import conflicts_in
from prm_factory.curation.options import CurateOptions
from prm_factory.curation.overlap import EvaluationSet, evaluation_items
from prm_factory.curation.pairs import Pair, pairs_of
from prm_factory.curation.selection import DROPPED, KEPT, REVIEW, Selection
from prm_factory.curation.table import table_of
from prm_factory.engines.choice import needing_extra
from prm_factory.files import LINES, replacing, write_line, write_summary
from prm_factory.stats import Agreement
from prm_tasks.preferences import Preference

FILES = tuple(f"{name}.jsonl" for name in (KEPT, REVIEW, DROPPED))


def curate(rows: Iterable[tuple[str, Preference]], options: CurateOptions, folder: Path) -> dict[str, Any]:
    """Returns the summary."""
    evaluation = EvaluationSet(chain(*map(evaluation_items, options.against))) if options.against else None
    reference = None
    if options.reference_model:  # first, since a wrong name should not wait for a million pairs
        with needing_extra("torch"):
            from prm_factory.curation.perplexity import Reference
        reference = Reference(options.reference_model)
    tally, agreement = Counter[str](), Agreement()

    def set_aside() -> Iterator[Pair]:
        for place, row in rows:
            agreement.add(row.votes)
            pairs = list(pairs_of(row, options))
            tally["rows"] += 1
            tally["rows_without_pairs"] += not pairs
            for pair in pairs:
                write_line(spool, pair.record | {"row": place})
                yield pair

    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile("w+", dir=folder, **LINES) as spool:
        table = table_of(set_aside(), evaluation)
        conflicts = conflicts_in(table["prompt"], table["texts"], table["verified"])
        selection = Selection(table, conflicts, options)
        for votes in labels_across_rows(table):
            agreement.add(votes)
        found = {
            "input": audit(table, conflicts, np.ones(len(table), np.bool_)),
            "kept": audit(table, conflicts, selection.kept),
            "agreement": agreement_record(agreement),
            "perplexity": reference and reference.audit(_sample(spool, selection, options.perplexity_sample)),
        }
        if tally["rows_without_pairs"]:
            selection.notes.append(
                f"{tally['rows_without_pairs']:,} rows give no pair: their responses tie or have no scores"
            )
        with ExitStack() as stack:
            files = {Path(name).stem: stack.enter_context(replacing(folder / name)) for name in FILES}
            counts = _distribute(spool, selection, files, options.normalise_length)
            summary = {
                "command": "curate",
                **tally,
                **{name: counts[name] for name in files},
                "filters": selection.counts(),
                "flags": [*selection.notes, *flags(found)],
                "audit": found,
                "settings": asdict(options),
            }
            write_summary(folder, summary)
    return summary


def _distribute(spool: IO[str], selection: Selection, files: dict[str, Any], normalised: bool) -> Counter[str]:
    spool.seek(0)
    counts = Counter[str]()
    columns = zip(spool, selection.fate_of.tolist(), selection.posterior.tolist(), selection.normalised, strict=True)
    for line, number, posterior, scores in columns:
        fate = selection.fates[number]
        more: dict[str, Any] = {"posterior": _rounded(posterior)}
        if normalised:
            more |= {"chosen_normalised": _rounded(scores[0]), "rejected_normalised": _rounded(scores[1])}
        if number:
            more |= {"filter": fate.filter, "reason": fate.why}
        # Joined as text, which spares parsing and writing every pair again.
        files[fate.file].write(f"{line[:-2]}, {json.dumps(more)[1:]}\n")
        counts[fate.file] += 1
    return counts


def _sample(spool: IO[str], selection: Selection, size: int) -> Iterator[dict[str, Any]]:
    spool.seek(0)
    wanted = np.zeros(len(selection.fate_of), np.bool_)
    wanted[np.random.default_rng(0).permutation(np.flatnonzero(selection.kept))[:size]] = True
    return map(json.loads, compress(spool, wanted))


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else round(value, 6)
