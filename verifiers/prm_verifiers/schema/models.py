"""JSON against a Pydantic model."""

from importlib import import_module
from typing import Any

from pydantic import BaseModel, ValidationError

from prm_verifiers.schema.documents import load
from prm_verifiers.schema.faults import BadSchema, Validate


def model_at(path: str, model_modules: tuple[str, ...]) -> Any:
    module, _, name = path.rpartition(":" if ":" in path else ".")
    if module not in model_modules:
        raise BadSchema(f"importing {module!r} runs its code; if you trust it, pass --model-module {module}")
    try:
        model = getattr(import_module(module), name)
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise TypeError("it is not a Pydantic model")
        model.model_json_schema()
    except Exception as error:  # the user's module may raise anything
        raise BadSchema(f"cannot use {path}: {error}") from None
    return model


def validator(model: Any) -> Validate:
    def validate(document: str) -> str | None:
        load(document)
        try:
            model.model_validate_json(document)
        except ValidationError as errors:
            error = errors.errors()[0]
            path = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"])
            return f"${path}: {error['msg']}"
        return None

    return validate
