"""The schema verifier: JSON against a JSON Schema or a Pydantic model, XML against an XSD. It fetches nothing."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import lru_cache
from importlib import import_module
from io import StringIO
from typing import Any, NoReturn
from xml.etree import ElementTree

from prm_tasks import SchemaSpec
from prm_verifiers.fences import after_thinking, fenced_blocks, without_tags
from prm_verifiers.kinds import Context
from prm_verifiers.verdict import Status, Verdict

_FORMATS = ("date", "email", "ipv4", "ipv6", "uuid")  # the others are checked only if some package happens to be there
_PATTERN_SECONDS = 1
_LONGEST_DETAIL = 400

# Gives the first violation, with its path. Raises `_Malformed` if the text is not JSON or XML at all.
_Validate = Callable[[str], str | None]


class _Malformed(Exception):
    pass


class _BadSchema(Exception):
    pass


def prepare(spec: SchemaSpec, response: str, context: Context) -> Verdict:
    document = _find_document(after_thinking(response) or "", "xml" if spec.xsd else "json")
    try:
        validate = _validator(spec, context.model_modules)
        if document is None:
            return Verdict(Status.NO_ANSWER, detail=f"the response holds no {'XML' if spec.xsd else 'JSON'}")
        violation = validate(document)
    except _BadSchema as error:
        return Verdict(Status.BAD_REFERENCE, document, str(error)[:_LONGEST_DETAIL])
    except _Malformed as error:
        return Verdict(Status.SYNTAX_ERROR, document, str(error)[:_LONGEST_DETAIL])
    except Exception as error:  # a pattern that takes too long, endless nesting, or a fault in the user's own model
        return Verdict(Status.UNDECIDED, document, f"validating failed: {error!r}"[:_LONGEST_DETAIL])
    return Verdict(Status.WRONG_ANSWER if violation else Status.PASSED, document, (violation or "")[:_LONGEST_DETAIL])


def fault(spec: SchemaSpec, context: Context) -> str | None:
    verdict = prepare(spec, "", context)
    return verdict.detail if verdict.status is Status.BAD_REFERENCE else None


def request(spec: SchemaSpec, problem: str, context: Context) -> str:
    if spec.xsd:
        return f"{problem.strip()}\n\nThe XML must be valid under this schema:\n\n```xml\n{spec.xsd}\n```"
    schema = spec.json_schema or json.dumps(_model(spec.pydantic_model, context.model_modules).model_json_schema())
    return f"{problem.strip()}\n\nThe JSON must be valid under this JSON Schema:\n\n```json\n{schema}\n```"


def normal_form(spec: SchemaSpec, answer: str) -> str:
    with suppress(_Malformed, ElementTree.ParseError, RecursionError):
        if spec.xsd:
            return ElementTree.canonicalize(_without_entities(answer), strip_text=True)
        return json.dumps(_load(answer), sort_keys=True)
    return " ".join(answer.split())


def _find_document(text: str, language: str) -> str | None:
    """The last block in that language; else the whole text, or its span from the first bracket to the last."""
    blocks = [block for block in fenced_blocks(text) if block.text.strip()]
    for wanted in (language, ""):
        if found := [block.text for block in blocks if block.language == wanted]:
            return found[-1].strip()
    if language == "xml":
        return text[text.find("<") : text.rfind(">") + 1] or None if "<" in text else None
    text = without_tags(text).strip()
    with suppress(_Malformed):
        _load(text)
        return text
    start = min((place for place in map(text.find, "{[") if place >= 0), default=-1)
    return None if start < 0 else text[start : max(map(text.rfind, "}]")) + 1] or text[start:]


@lru_cache(256)
def _validator(spec: SchemaSpec, model_modules: tuple[str, ...]) -> _Validate:
    if spec.pydantic_model:
        return _for_model(_model(spec.pydantic_model, model_modules))
    return _for_xsd(spec.xsd) if spec.xsd else _for_json_schema(spec.json_schema)


def _load(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise _Malformed(str(error)) from None


def _for_json_schema(text: str) -> _Validate:
    import jsonschema
    import referencing.exceptions
    import regex

    def pattern(validator: Any, wanted: str, value: Any, _: Any) -> Iterator[Exception]:
        """Unlike `re`, this can be stopped, and a model's text can make a pattern run for years."""
        # As in JavaScript, a closing `$` does not allow a newline after it.
        strict = re.sub(r"(?<!\\)\$\Z", r"\\Z", wanted)
        if isinstance(value, str) and not regex.search(strict, value, timeout=_PATTERN_SECONDS):
            yield jsonschema.ValidationError(f"{value!r} does not match {wanted!r}")

    try:
        schema = _load(text)
        draft = jsonschema.validators.validator_for(schema, jsonschema.Draft202012Validator)
        draft.check_schema(schema, format_checker=jsonschema.FormatChecker(()))
    except (_Malformed, jsonschema.SchemaError, TypeError) as error:
        raise _BadSchema(f"not a JSON Schema: {getattr(error, 'message', error)}") from None
    formats = jsonschema.FormatChecker(_FORMATS)
    formats.checks("date-time", ValueError)(_is_date_time)
    # An empty registry resolves references within the schema, and no others.
    validator = jsonschema.validators.extend(draft, {"pattern": pattern})(
        schema, registry=referencing.Registry(), format_checker=formats
    )

    def validate(document: str) -> str | None:
        try:
            found = jsonschema.exceptions.best_match(validator.iter_errors(_load(document)))
        except referencing.exceptions.Unresolvable as error:
            raise _BadSchema(f"the schema refers to {error.ref!r}, which is not part of it") from None
        return f"{found.json_path}: {found.message}" if found else None

    return validate


def _is_date_time(value: object) -> bool:
    return not isinstance(value, str) or datetime.fromisoformat(value.upper()).tzinfo is not None


def _model(path: str, model_modules: tuple[str, ...]) -> Any:
    from pydantic import BaseModel

    module, _, name = path.rpartition(":" if ":" in path else ".")
    if module not in model_modules:
        raise _BadSchema(f"importing {module!r} runs its code; if you trust it, pass --model-module {module}")
    try:
        model = getattr(import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise _BadSchema(f"cannot import {path}: {error}") from None
    if not (isinstance(model, type) and issubclass(model, BaseModel)):
        raise _BadSchema(f"{path} is not a Pydantic model")
    return model


def _for_model(model: Any) -> _Validate:
    from pydantic import ValidationError

    def validate(document: str) -> str | None:
        _load(document)
        try:
            model.model_validate_json(document)
        except ValidationError as errors:
            error = errors.errors()[0]
            path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
            return f"${path}: {error['msg']}"
        return None

    return validate


def _without_entities(text: str) -> str:
    if "<!DOCTYPE" in text or "<!ENTITY" in text:
        raise _Malformed("a document type or an entity may not be declared")
    return text


def _for_xsd(text: str) -> _Validate:
    import xmlschema

    try:
        # As a file, since the library would take a bare text for an address.
        schema = xmlschema.XMLSchema(StringIO(_without_entities(text)), allow="none", defuse="always")
    except (_Malformed, xmlschema.XMLSchemaException, ElementTree.ParseError) as error:
        raise _BadSchema(f"not a self-contained XSD: {getattr(error, 'message', error)}") from None

    def validate(document: str) -> str | None:
        try:
            resource = xmlschema.XMLResource(StringIO(_without_entities(document)), allow="none", defuse="always")
        except (ElementTree.ParseError, ValueError) as error:
            raise _Malformed(str(error)) from None
        found = next(schema.iter_errors(resource, use_location_hints=False), None)
        return None if found is None else f"{found.path or '/'}: {found.reason or found.message}"

    return validate
