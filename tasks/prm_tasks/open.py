"""A task that no check can decide, so that only a judge can rank its responses."""

from dataclasses import dataclass

from prm_tasks.fields import Fields, as_text


@dataclass(frozen=True, slots=True)
class OpenSpec:
    reference: str = ""  # shown to the judge


def read_open(fields: Fields) -> OpenSpec:
    name, reference = fields.take("reference", "reference_answer", "answer", "solution")
    parts = [] if reference is None else reference if isinstance(reference, list) else [reference]
    return OpenSpec("\n".join(as_text(name, str(part)) for part in parts))
