"""What a reward model learns from, and a count of what was left out."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from prm_factory.curation.options import CurateOptions
from prm_factory.curation.pairs import pairs_of
from prm_factory.training.encoding import encode, encode_whole
from prm_factory.training.options import TrainOptions
from prm_tasks.conversations import said
from prm_tasks.labelled import Labelled
from prm_tasks.preferences import Preference

MASKED = -100.0

Example = dict[str, list[Any]]


def step_targets(solution: Labelled, options: TrainOptions) -> list[float | None]:
    """The chance that each step is sound. None is masked."""
    labels, soft = solution.labels, options.labels == "soft"
    values = solution.values if soft and solution.values else [None if x is None else float(x) for x in labels]
    end = len(labels) if options.all_steps or False not in labels else labels.index(False) + 1
    return [None if label is None else value for label, value in zip(labels[:end], values, strict=False)]


def process_examples(
    solutions: Iterable[Labelled], tokenizer: Any, options: TrainOptions, tally: Counter[str]
) -> Iterator[Example]:
    for solution in solutions:
        if options.consensus and not solution.judges_agree:
            tally["solutions_without_consensus"] += 1
            continue
        targets = step_targets(solution, options)
        tokens, ends = encode(tokenizer, solution.problem, solution.steps[: len(targets)], options.max_length)
        tally["steps_past_max_length"] += sum(target is not None for target in targets[len(ends) :])
        if not (placed := {end: target for end, target in zip(ends, targets, strict=False) if target is not None}):
            tally["solutions_without_labels"] += 1
            continue
        tally.update(steps=len(placed), steps_below_half=sum(target < 0.5 for target in placed.values()))
        length = max(placed) + 1
        yield {"input_ids": tokens[:length], "labels": [placed.get(position, MASKED) for position in range(length)]}


def outcome_examples(
    rows: Iterable[Preference], tokenizer: Any, options: TrainOptions, tally: Counter[str]
) -> Iterator[Example]:
    for pair in (pair.record for row in rows for pair in pairs_of(row, CurateOptions())):
        sides = {
            f"{side}_ids": encode_whole(tokenizer, said(pair["prompt"]), said(pair[side]), options.max_length)
            for side in ("chosen", "rejected")
        }
        if all(sides.values()):
            yield sides
        else:
            tally["pairs_past_max_length"] += 1
