"""The schema that a structured response must satisfy."""

import json
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from prm_tasks.fields import Fields

_PYDANTIC_FIELDS = ("pydantic_model", "pydantic")


@dataclass(frozen=True, slots=True)
class SchemaSpec:
    """One of the three."""

    json_schema: str = ""  # as JSON
    xsd: str = ""
    pydantic_model: str = ""  # "package.module:Class"


def is_schema(fields: Fields) -> bool:
    named = any(fields.has(name) for name in ("json_schema", "xsd", *_PYDANTIC_FIELDS))
    return named or _as_text(fields.get("schema")).lstrip().startswith(("{", "<"))


def read_schema(fields: Fields) -> SchemaSpec:
    if model := fields.text(*_PYDANTIC_FIELDS):
        return SchemaSpec(pydantic_model=model.strip())
    name, value = fields.take("json_schema", "xsd", "schema")
    text = _as_text(value).strip()
    return SchemaSpec(xsd=text) if text.startswith("<") or name.lower() == "xsd" else SchemaSpec(json_schema=text)


def _as_text(value: Any) -> str:
    if isinstance(value, dict | bool):
        return json.dumps(value, default=lambda part: float(part) if isinstance(part, Decimal) else str(part))
    return value if isinstance(value, str) else ""
