"""A task that no check can decide, so that only a judge can rank its responses."""

from dataclasses import dataclass

from prm_tasks.fields import Fields, as_scalar

REFERENCE_FIELDS = ("reference", "reference_answer", "answer", "solution")


@dataclass(frozen=True, slots=True)
class OpenSpec:
    reference: str = ""  # shown to the judge


def read_open(fields: Fields) -> OpenSpec:
    name, reference = fields.take(*REFERENCE_FIELDS)
    return OpenSpec("" if reference is None else as_scalar(name, reference))
