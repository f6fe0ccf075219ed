"""XML against an XSD."""

from io import StringIO
from xml.etree import ElementTree

import xmlschema

from prm_verifiers.schema.faults import BadSchema, Malformed, Validate


def canonical(document: str) -> str:
    try:
        return ElementTree.canonicalize(_without_entities(document), strip_text=True)
    except ElementTree.ParseError as error:
        raise Malformed(str(error)) from None


def _without_entities(text: str) -> str:
    if "<!DOCTYPE" in text or "<!ENTITY" in text:
        raise Malformed("a document type or an entity may not be declared")
    return text


def validator(text: str) -> Validate:
    try:
        # As a file, since the library would take a bare text for an address.
        schema = xmlschema.XMLSchema(StringIO(_without_entities(text)), allow="none", defuse="always")
    except (Malformed, xmlschema.XMLSchemaException, ElementTree.ParseError) as error:
        raise BadSchema(f"not a self-contained XSD: {getattr(error, 'message', error)}") from None

    def validate(document: str) -> str | None:
        try:
            resource = xmlschema.XMLResource(StringIO(_without_entities(document)), allow="none", defuse="always")
        except (ElementTree.ParseError, ValueError) as error:
            raise Malformed(str(error)) from None
        found = next(schema.iter_errors(resource, use_location_hints=False), None)
        return None if found is None else f"{found.path or '/'}: {found.reason or found.message}"

    return validate
