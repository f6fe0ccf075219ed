"""JSON against a JSON Schema."""

import re
from collections.abc import Iterator
from datetime import datetime
from fractions import Fraction
from itertools import product
from typing import Any

import jsonschema
import referencing
import referencing.exceptions
import referencing.jsonschema
import regex

from prm_verifiers.schema.documents import load
from prm_verifiers.schema.faults import BadSchema, Malformed, Validate

_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")  # the others are checked only if some package happens to be there
_PATTERN_SECONDS = 1


def validator(text: str) -> Validate:
    try:
        schema = load(text)
        draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        draft.check_schema(schema, format_checker=jsonschema.FormatChecker(()))
        resource = referencing.Resource.from_contents(schema, referencing.jsonschema.DRAFT202012)
        # An empty registry resolves references within the schema, and no others.
        _resolve_all(resource, referencing.Registry().resolver_with_root(resource))
    except referencing.exceptions.Unresolvable as error:
        raise BadSchema(f"the schema refers to {error.ref!r}, which is not part of it") from None
    except (Malformed, jsonschema.SchemaError, TypeError, RecursionError) as error:
        raise BadSchema(f"not a JSON Schema: {getattr(error, 'message', error)}") from None
    formats = jsonschema.FormatChecker(_FORMATS)
    formats.checks("date-time", ValueError)(_is_date_time)
    keywords = {"pattern": _pattern, "patternProperties": _patterned, "additionalProperties": _additional}
    keywords["multipleOf"] = _multiple_of
    # The schema's own `$schema` would make a reference to its root switch back to the plain draft.
    plain = {key: part for key, part in schema.items() if key != "$schema"} if isinstance(schema, dict) else schema
    checker = jsonschema.validators.extend(draft, keywords)(
        plain, registry=referencing.Registry(), format_checker=formats
    )

    def validate(document: str) -> str | None:
        found = jsonschema.exceptions.best_match(checker.iter_errors(load(document)))
        return f"{found.json_path}: {found.message}" if found else None

    return validate


def _resolve_all(resource: Any, resolver: Any) -> None:
    if isinstance(resource.contents, dict) and isinstance(target := resource.contents.get("$ref"), str):
        resolver.lookup(target)
    for inner in resource.subresources():
        _resolve_all(inner, resolver.in_subresource(inner))


def _search(pattern: str, text: str) -> object:
    """A model's text can make a pattern run for years. As in JavaScript, a closing `$` admits no newline."""
    return regex.search(re.sub(r"(?<!\\)\$\Z", r"\\Z", pattern), text, timeout=_PATTERN_SECONDS)


def _pattern(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[Exception]:
    if isinstance(value, str) and not _search(wanted, value):
        yield jsonschema.ValidationError(f"{value!r} does not match {wanted!r}")


def _patterned(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[Exception]:
    for pattern, key in product(wanted, value) if isinstance(value, dict) else ():
        if _search(pattern, key):
            yield from validator.descend(value[key], wanted[pattern], path=key)


def _additional(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[Exception]:
    for key in value if isinstance(value, dict) else ():
        if key in schema.get("properties", ()) or any(_search(p, key) for p in schema.get("patternProperties", ())):
            continue
        if wanted is False:
            yield jsonschema.ValidationError(f"{key!r} is not allowed", path=[key])
        else:
            yield from validator.descend(value[key], wanted, path=key)


def _multiple_of(validator: Any, wanted: Any, value: Any, schema: Any) -> Iterator[Exception]:
    """In decimal, where 19.99 is a multiple of 0.01."""
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(wanted)):
        yield jsonschema.ValidationError(f"{value!r} is not a multiple of {wanted}")


def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value.upper()).tzinfo is not None
