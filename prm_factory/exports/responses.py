"""The formats of whole responses."""

from collections.abc import Iterator, Sequence
from itertools import islice

from prm_factory.exports.table import Selection
from prm_factory.files import Record
from prm_factory.preferences.candidate import Candidate
from prm_factory.preferences.pairs import best_first
from prm_factory.runs.contests import judged
from prm_factory.runs.preference_records import candidates_of, kto_records, origin_of, pair_records, reply
from prm_factory.runs.results import TaskResult
from prm_tasks import Kind
from prm_verifiers import Status


def dpo(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    return pair_records(results, selection.pairing)


def kto(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    return kto_records(results)


def sft(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    for candidate in islice(best_first(candidates_of(results)), selection.pairing.max_pairs):
        yield {"prompt": results[0].messages, "completion": reply(candidate.text), **origin_of(results)}


def ranked(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    """Passes by soft score, then failures by the share of tests passed. Judges part equals. Equal ranks are ties."""
    candidates = candidates_of(results)
    soft = best_first(candidates)
    opinion = next(judged(results), None)
    scored = zip(opinion.candidates, opinion.finding.scores, strict=True) if opinion else ()
    strengths = {candidate: strength for candidate, strength in scored if strength is not None}
    if results[0].task.kind is Kind.OPEN:
        candidates = list(strengths)
    by_form = {candidate.form: strength for candidate, strength in strengths.items()}
    standing = {c: (c.passed, soft.get(c, 0.0), c.verdict.pass_fraction, by_form.get(c.form, 0.0)) for c in candidates}
    levels = sorted(set(standing.values()), reverse=True)
    if len(levels) < 2:
        selection.left_out["tasks whose responses all tie"] += 1
        return
    responses = [
        {
            "text": candidate.text,
            "rank": levels.index(level) + 1,
            "score": level[3] if candidate.verdict.passed is None else float(candidate.passed),
            "soft_score": level[1],
            "status": str(candidate.verdict.status),
        }
        for candidate, level in sorted(standing.items(), key=lambda item: item[1], reverse=True)
    ]
    yield {"prompt": results[0].messages, "responses": responses, **origin_of(results)}


def debug(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    """A failure and what running it really showed, answered by the passing sibling that is most like it."""
    candidates = candidates_of(results) if results[0].task.kind is not Kind.MATH else []
    passing = list(best_first(candidates))
    failing = [c for c in candidates if passing and not c.passed and c.verdict.status is not Status.NO_ANSWER]
    ranked = sorted(failing, key=lambda c: (not c.stderr, -c.verdict.pass_fraction))
    for failure in ranked[: selection.pairing.max_pairs]:
        shown = failure.stderr or failure.verdict.detail
        complaint = {"role": "user", "content": f"That fails:\n\n```\n{shown}\n```\n\nFix it."}
        fix = max(passing, key=lambda candidate: _likeness(candidate, failure))
        yield {
            "prompt": [*results[0].messages, *reply(failure.text), complaint],
            "completion": reply(fix.text),
            **origin_of(results),
        }


def llamafactory_pairs(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    for pair in dpo(results, selection):
        yield {"messages": pair["prompt"], "chosen": pair["chosen"][0], "rejected": pair["rejected"][0]}


def llamafactory_kto(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    return ({"messages": row["prompt"] + row["completion"], "label": row["label"]} for row in kto(results, selection))


def llamafactory_sft(results: Sequence[TaskResult], selection: Selection) -> Iterator[Record]:
    return ({"messages": row["prompt"] + row["completion"]} for row in sft(results, selection))


def _likeness(one: Candidate, other: Candidate) -> float:
    own, theirs = (set((candidate.verdict.answer or candidate.text).split()) for candidate in (one, other))
    return len(own & theirs) / max(len(own | theirs), 1)
