"""Judges a preference file's rows from the stored replies, and writes what came of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from prm_factory.files import PAIRS, Record, replacing, write_line, write_summary
from prm_factory.judging.contest import Contest, Finding, Preferred
from prm_factory.judging.options import Judge, JudgeOptions, annotator_for
from prm_factory.judging.replies import Answer, Replies
from prm_factory.judging.report import PanelReport
from prm_factory.preferences.ordering import ordered_pairs, ranks_of
from prm_tasks.conversations import said
from prm_tasks.fields import Fields
from prm_tasks.open import read_open
from prm_tasks.preferences import Preference, Response

FILES = (PAIRS, "ranked.jsonl", "verdicts.jsonl")


class Entry(NamedTuple):
    place: str
    row: Preference  # with each response once
    contest: Contest


def entries(
    rows: Iterable[tuple[str, Preference]], rubric: Mapping[str, str] | None, opponents: int
) -> Iterator[Entry]:
    for place, row in rows:
        distinct: dict[str, Response] = {}
        for response in row.responses if row.prompt else ():
            distinct.setdefault(response.text.strip(), response)
        reference = read_open(Fields(row.metadata)).reference
        contest = Contest(said(row.prompt), [r.text for r in distinct.values()], reference, rubric, opponents)
        yield Entry(place, replace(row, responses=list(distinct.values())), contest)


def write_judged(
    rows: Iterable[Entry], panel: Sequence[Judge], replies: Replies, options: JudgeOptions, folder: Path
) -> Record:
    report, tally = PanelReport(panel), Counter[str]()
    annotator = annotator_for(panel)
    with ExitStack() as stack:
        pairs, ranked, verdicts = (stack.enter_context(replacing(folder / name)) for name in FILES)
        for place, row, contest in rows:
            findings, known = contest.findings(panel, replies.answer, options.pairs), row.standings
            written = tally["pairs"]
            for aspect, finding in findings.items():
                report.add(finding, contest.responses, known, row.verified)
                for record in _verdict_records(finding):
                    write_line(verdicts, {"row": place, "aspect": aspect, **record})
                for pair in finding.preferred:
                    high, low = known[pair.chosen], known[pair.rejected]
                    agrees = None if high is None or low is None or high == low else high > low
                    if row.verified and agrees is False:
                        tally["overruled_by_verifier"] += 1
                        continue
                    write_line(pairs, _pair_record(row, pair, finding, annotator, aspect, agrees))
                    tally.update(pairs=1, labels_reversed=agrees is False)
            if ranking := _ranked_record(row, findings, annotator):
                write_line(ranked, ranking)
            tally.update(rows=1, rows_without_pairs=tally["pairs"] == written)
        counts = ("rows", "rows_without_pairs", "pairs", "labels_reversed", "overruled_by_verifier")
        summary = {"command": "judge", **{name: int(tally[name]) for name in counts}, **report.as_record()}
        write_summary(folder, summary | {"settings": asdict(options)})
    return summary


def _pair_record(
    row: Preference, pair: Preferred, finding: Finding, annotator: str, aspect: str, agrees: bool | None
) -> Record:
    chosen, rejected = row.responses[pair.chosen], row.responses[pair.rejected]
    # What the row said of its two sides may now be the wrong way round.
    sided = ("chosen", "rejected", "margin")
    carried = {name: value for name, value in row.metadata.items() if agrees or not any(s in name for s in sided)}
    return {
        "prompt": row.prompt,
        "chosen": chosen.turns,
        "rejected": rejected.turns,
        "chosen_score": pair.chosen_score,
        "rejected_score": pair.rejected_score,
        "annotator": annotator,
        "aspect": aspect,
        "source": row.source_of(chosen, rejected),
        "metadata": carried | {"votes": finding.votes_on(pair), "verified": row.verified and agrees is True},
    }


def _ranked_record(row: Preference, findings: Mapping[str, Finding], annotator: str) -> Record | None:
    """A response's score is its strength, or the mean of its ratings. None if the order contradicts a verifier."""
    aspects = [
        {aspect: score for aspect, finding in findings.items() if (score := finding.scores[place]) is not None}
        for place in range(len(row.responses))
    ]
    scores = [round(fmean(found.values()), 4) if found else None for found in aspects]
    ranks = ranks_of(scores)
    checked = ordered_pairs(row.standings, "all") if row.verified else []
    if not any(ranks) or not set(ordered_pairs(scores, "all")).isdisjoint(pair[::-1] for pair in checked):
        return None
    responses: list[Record] = [
        {"text": response.text, "rank": rank, "score": score, "aspects": found, "model": response.model}
        for response, rank, score, found in zip(row.responses, ranks, scores, aspects, strict=True)
    ]
    responses.sort(key=lambda response: response["rank"] or len(ranks) + 1)
    return {"prompt": row.prompt, "responses": responses, "annotator": annotator, "source": row.source}


def _verdict_records(finding: Finding) -> Iterator[Record]:
    """One for each reply."""

    def record(name: str, shown: Sequence[int], answer: Answer) -> Record:
        return {"judge": name, "shown": shown, "status": answer.status, "verdict": answer.verdict, "reply": answer.text}

    if finding.ratings is not None:
        for place, answers in enumerate(finding.ratings):
            yield from (record(name, [place], answer) for name, answer in answers.items())
        return
    for places, ballots in finding.ballots.items():
        for name, ballot in ballots.items():
            yield record(name, places, ballot.answers[0])
            yield record(name, places[::-1], ballot.answers[1])
