"""The schema verifier: JSON against a JSON Schema or a Pydantic model, XML against an XSD. It fetches nothing."""

import json
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from typing import Any

from prm_tasks import SchemaSpec
from prm_verifiers.kinds import Context
from prm_verifiers.schema.documents import find_document, load
from prm_verifiers.schema.faults import BadSchema, Malformed, Validate
from prm_verifiers.verdict import Status, Verdict

_LONGEST_DETAIL = 400


def prepare(spec: SchemaSpec, response: str, context: Context) -> Verdict:
    document = find_document(response, "xml" if spec.xsd else "json")
    try:
        validate = _validator(spec, context.model_modules)
        if document is None:
            return Verdict(Status.NO_ANSWER, detail=f"the response holds no {'XML' if spec.xsd else 'JSON'}")
        violation = validate(document)
    except BadSchema as error:
        return Verdict(Status.BAD_REFERENCE, document, str(error)[:_LONGEST_DETAIL])
    except Malformed as error:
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
    schema = spec.json_schema or json.dumps(
        _module("models").model_at(spec.pydantic_model, context.model_modules).model_json_schema()
    )
    return f"{problem.strip()}\n\nThe JSON must be valid under this JSON Schema:\n\n```json\n{schema}\n```"


def normal_form(spec: SchemaSpec, answer: str) -> str:
    with suppress(Malformed, RecursionError):
        if spec.xsd:
            return str(_module("xsd").canonical(answer))
        return json.dumps(load(answer), sort_keys=True)
    return " ".join(answer.split())


@lru_cache(256)
def _validator(spec: SchemaSpec, model_modules: tuple[str, ...]) -> Validate:
    module = _module("models" if spec.pydantic_model else "xsd" if spec.xsd else "json_schema")
    schema = (
        module.model_at(spec.pydantic_model, model_modules) if spec.pydantic_model else spec.xsd or spec.json_schema
    )
    validate: Validate = module.validator(schema)
    return validate


def _module(name: str) -> Any:
    """Each has a large library behind it, which only its own tasks should wait for."""
    return import_module(f"{__name__}.{name}")
