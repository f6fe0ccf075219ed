"""The schema that a structured response must satisfy."""

import json
import re
from dataclasses import dataclass
from typing import Any

from prm_tasks.fields import Fields, plain_value, structured

_PYDANTIC_FIELDS = ("pydantic_model", "pydantic")
_WRAPPING = {"name", "description", "strict"}  # as in an OpenAI request


@dataclass(frozen=True, slots=True)
class SchemaSpec:
    """One of the three."""

    json_schema: str = ""  # as JSON
    xsd: str = ""
    pydantic_model: str = ""  # "package.module:Class"


def names_a_schema(fields: Fields) -> bool:
    return any(fields.is_filled(name) for name in ("json_schema", "xsd", *_PYDANTIC_FIELDS))


def looks_like_schema(fields: Fields) -> bool:
    return _as_text(fields.get("schema")).lstrip().startswith(("{", "<"))


def read_schema(fields: Fields) -> SchemaSpec:
    if model := fields.text(*_PYDANTIC_FIELDS):
        return SchemaSpec(pydantic_model=model.strip())
    name, value = fields.take("json_schema", "xsd", "schema")
    whole = structured(value)
    if isinstance(whole, dict) and whole.get("type") == "json_schema":  # the request's whole `response_format`
        whole = whole.get("json_schema") or {key: part for key, part in whole.items() if key != "type"}
    if isinstance(whole, dict) and whole.keys() - _WRAPPING == {"schema"}:
        value = whole["schema"]
    elif isinstance(value, str) and re.match(r"\s*\{\s*'", value):  # as a data frame prints it
        value = whole
    text = _as_text(value).strip()
    return SchemaSpec(xsd=text) if text.startswith("<") or name.lower() == "xsd" else SchemaSpec(json_schema=text)


def _as_text(value: Any) -> str:
    if isinstance(value, dict | bool):
        return json.dumps(_without_padding(value), default=plain_value)
    return value if isinstance(value, str) else ""


def _without_padding(value: Any) -> Any:
    """Parquet gives every row's object the keys of all rows, with null for those that it lacks."""
    if isinstance(value, dict):
        nulls = {key for key, part in value.items() if part is None}
        is_whole = (nulls == {"const"} or value.keys() == {"const", "default"}) and value.get("type") in (None, "null")
        kept = ((key, part) for key, part in value.items() if part is not None or (key == "const" and is_whole))
        return {key: part if key in ("const", "enum") else _without_padding(part) for key, part in kept}
    return [_without_padding(item) for item in value] if isinstance(value, list) else value
