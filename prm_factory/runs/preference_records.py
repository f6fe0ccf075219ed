"""The rows of pairs.jsonl and kto.jsonl. Each function takes one task's results, from one run or several."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from prm_factory.files import Record
from prm_factory.judging.contest import OVERALL
from prm_factory.judging.options import annotator_for
from prm_factory.preferences.candidate import Candidate, distinct
from prm_factory.preferences.options import Pairing
from prm_factory.preferences.pairs import Pair, hard_pairs, soft_pairs
from prm_factory.preferences.step_pairs import better_continuation
from prm_factory.runs.contests import Judged, judged
from prm_factory.runs.records import prm_records
from prm_factory.runs.results import TaskResult
from prm_tasks import Kind, Message, SqlSpec
from prm_verifiers import Status, Verdict


def candidates_of(results: Sequence[TaskResult]) -> list[Candidate]:
    return distinct(candidate for result in results for candidate in result.candidates)


def samples_of(results: Sequence[TaskResult]) -> list[Candidate]:
    """Every draw that has a verdict. Rows of one run that have the same prompt share their draws, which count once."""
    once = {id(result if result.task.brings_solutions else result.store): result for result in results}
    return [candidate for result in once.values() for candidate in result.fair_samples]


def reply(text: str) -> list[Message]:
    return [{"role": "assistant", "content": text}]


def annotator_of(results: Sequence[TaskResult]) -> str:
    if results[0].task.kind is Kind.OPEN:
        return annotator_for(results[0].store.panel.judges)
    if isinstance(spec := results[0].task.spec, SqlSpec) and not spec.gold:
        return "sql syntax verifier"
    written = any(result.written_tests for result in results)
    return "model-written tests" if written else f"{results[0].task.kind} verifier"


def origin_of(results: Sequence[TaskResult]) -> Record:
    return {"task_id": results[0].task.id, "annotator": annotator_of(results)}


def pair_records(results: Sequence[TaskResult], pairing: Pairing) -> Iterator[Record]:
    candidates, opinions = candidates_of(results), list(judged(results))
    pairs = hard_pairs(candidates, pairing, {form for opinion in opinions for form in _favoured(opinion)})
    pairs += islice((pair for opinion in opinions for pair in _judged_pairs(opinion)), pairing.max_pairs)
    if pairing.soft_pairs:
        pairs += soft_pairs(candidates, pairing)
    if pairing.step_pairs:
        steps = (pair for result in results for pair in _step_pairs(result))
        pairs += islice(_once(steps), pairing.max_pairs)
    for pair in _once(pairs):
        yield {
            "prompt": results[0].messages,
            "chosen": reply(pair.chosen.text),
            "rejected": reply(pair.rejected.text),
            "chosen_score": pair.chosen_score,
            "rejected_score": pair.rejected_score,
            "annotator": pair.judges or annotator_of(results),
            "aspect": pair.aspect,
            "source": " vs ".join(dict.fromkeys((pair.chosen.source, pair.rejected.source))),
            # The same keys and types in every row, since loaders infer one schema for a file.
            "metadata": {
                "task_id": results[0].task.id,
                "kind": str(results[0].task.kind),
                "rejected_status": str(pair.rejected.verdict.status),
                "rejected_detail": pair.rejected.verdict.detail,
                "rejected_stderr": pair.rejected.stderr,
                "shared_prefix": pair.shared_prefix,
                "chosen_step": pair.steps[0],
                "rejected_step": pair.steps[1],
            },
        }


def kto_records(results: Sequence[TaskResult]) -> Iterator[Record]:
    for candidate in candidates_of(results):
        yield {
            "prompt": results[0].messages,
            "completion": reply(candidate.text),
            "label": candidate.passed,
            **origin_of(results),
        }


def _once(pairs: Iterable[Pair]) -> Iterable[Pair]:
    return {(pair.chosen.text, pair.rejected.text): pair for pair in pairs}.values()


def _favoured(opinion: Judged) -> list[str]:
    won = {pair.chosen for pair in opinion.finding.preferred} - {pair.rejected for pair in opinion.finding.preferred}
    return [opinion.candidates[place].form for place in won]


def _judged_pairs(opinion: Judged) -> Iterator[Pair]:
    for chosen, rejected, high, low in opinion.finding.preferred:
        yield Pair(
            opinion.candidates[chosen], opinion.candidates[rejected], high, low, OVERALL, judges=opinion.annotator
        )


def _step_pairs(result: TaskResult) -> Iterator[Pair]:
    """Both sides run on to their ends: a trainer ends each with EOS, and after a lone step that teaches stopping."""
    store, settings = result.store, result.settings
    for record, solution, verdict in zip(prm_records(result), result.solutions, result.grades.responses, strict=False):
        if record["passed"] is not False or (number := record["first_error"]) is None:
            continue
        if (prefix := solution.prefixes[number - 1]) is None:
            continue
        statuses, shared = result.grades.rollouts[prefix], store.prefix_text(prefix)
        rollouts = [
            (r.text, statuses[r.sample].passed) for r in store.generations(prefix, settings.k) if r.sample in statuses
        ]
        bad = record["steps"][number - 1]
        if found := better_continuation(rollouts, bad["text"], settings.separator):
            chosen = Candidate(shared + found.text, Verdict(Status.PASSED), "", settings.model or "")
            rejected = Candidate(solution.text, verdict, "", result.source)
            yield Pair(chosen, rejected, 1.0, 0.0, "step", shared, (found.first_step, bad["text"]))
