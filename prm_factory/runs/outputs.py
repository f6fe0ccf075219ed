"""Write a run's files from its store."""

from collections import Counter
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

from prm_factory.files import KTO, PAIRS, PRM, Record, replacing, write_line, write_summary
from prm_factory.judging.report import PanelReport
from prm_factory.preferences.groups import GroupTally
from prm_factory.preferences.kto import KtoBalance
from prm_factory.preferences.options import Pairing
from prm_factory.runs.contests import judged
from prm_factory.runs.preference_records import kto_records, pair_records, samples_of
from prm_factory.runs.records import critique_of, prm_records
from prm_factory.runs.results import merged, result_of
from prm_factory.runs.store import Store
from prm_factory.valuation.labels import Label


class Outputs(NamedTuple):
    summary: dict[str, Any]
    example: Record | None  # the solution that best shows what the labels look like


def write_outputs(store: Store, folder: Path, pairing: Pairing) -> Outputs:
    settings = store.settings
    tally: Counter[Any] = Counter()
    statuses: Counter[str] = Counter()
    consensus: Counter[str] = Counter()
    skipped = []
    example = None
    balance, groups, judges = KtoBalance(), GroupTally(), PanelReport(store.panel.judges)
    with ExitStack() as stack:
        prm, pairs, kto = (stack.enter_context(replacing(folder / name)) for name in (PRM, PAIRS, KTO))
        for stored in store.tasks():
            if stored.skipped:
                skipped.append({"task_id": stored.task.id, "reason": stored.skipped})
                continue
            result = result_of(store, stored, settings)
            tally.update(tasks=bool(result.solutions), pending=not stored.done, written=bool(stored.written_tests))
            for question in filter(None, (critique_of(result, solution) for solution in result.solutions)):
                for judge in store.panel.judges:
                    judges.count(judge.name, [store.replies.answer(judge, question)])
            for record in prm_records(result):
                write_line(prm, record)
                tally.update(step["label"] for step in record["steps"])
                statuses[record["status"]] += 1
                if opinion := record.get("judge"):
                    consensus[{True: "agree", False: "disagree", None: "undecided"}[opinion["agrees"]]] += 1
                example = max(example or record, record, key=_interest)
        for results in merged([store]):
            groups.add([sample.passed for sample in samples_of(results)])
            for candidates, finding, _ in judged(results):
                judges.add(finding, [candidate.text for candidate in candidates])
            for record in pair_records(results, pairing):
                write_line(pairs, record)
                tally["pairs"] += 1
            for record in kto_records(results):
                write_line(kto, record)
                balance.add(record["label"])
    tokens, rollouts, cut_off = store.generation_totals(settings.k)
    seconds, spared = store.sampling_seconds, settings.is_sparse * (settings.k * store.prefix_count - rollouts)
    summary = {
        "command": "rollout",
        "tasks": tally["tasks"],
        "tasks_skipped": len(skipped),
        "tasks_pending": tally["pending"],
        "solutions": statuses.total(),
        "solution_statuses": dict(statuses),
        "labels": {label: tally[label] for label in Label},
        **groups.as_record(),
        "pairs": tally["pairs"],
        "kto": balance.as_record(),
        "tasks_with_model_written_tests": tally["written"],
        "rollouts": rollouts,
        "rollouts_cut_off": cut_off,
        "tokens_sampled": tokens,
        "tokens_saved": round(max(0, spared) * tokens / max(rollouts, 1)),
        "sampling_seconds": round(seconds, 3),
        "recovery": store.recovery._asdict(),
        "consensus": dict(consensus),
        **judges.as_record(),
        "settings": asdict(settings),
        "skipped": skipped,
    }
    write_summary(folder, summary)
    return Outputs(summary, example)


def _interest(record: Record) -> tuple[int, bool, bool]:
    labels = {step["label"] for step in record["steps"]} - {Label.UNCERTAIN}
    return len(labels) + (Label.INCORRECT in labels), record["first_error"] is not None, 3 <= len(record["steps"]) <= 6
