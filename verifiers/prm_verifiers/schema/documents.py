"""Finds the document in a response."""

import json
import re
from contextlib import suppress
from typing import Any, NoReturn

from prm_verifiers.fences import after_thinking, document_blocks, without_tags
from prm_verifiers.schema.faults import Malformed


def find_document(response: str, language: str) -> str | None:
    """The last block in that language, else the last plain one, else what can be found in the prose."""
    text = after_thinking(response) or ""
    blocks = document_blocks(text, (language,))
    for wanted in (language, ""):
        if found := [block.text for block in blocks if block.language == wanted]:
            return found[-1].strip()
    if language == "xml":
        return (text[text.find("<") : text.rfind(">") + 1] or None) if "<" in text else None
    return _json_in(without_tags(text).strip())


def load(text: str) -> Any:
    def refuse(constant: str) -> NoReturn:
        raise ValueError(f"{constant} is not JSON")

    try:
        return json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise Malformed(str(error)) from None


def _json_in(text: str) -> str | None:
    """The whole text, or else its longest bracketed span, so that a part of a broken document does not count."""
    with suppress(Malformed):
        load(text)
        return text
    spans, depth, start = [], 0, 0
    for mark in re.finditer(r'"(?:[^"\\\n]++|\\.)*+"?|[{}\[\]]', text):
        if mark[0] in "{[":
            start, depth = start if depth else mark.start(), depth + 1
        elif mark[0] in "}]" and depth and not (depth := depth - 1):
            spans.append(text[start : mark.end()])
    return max([*spans, text[start:]] if depth else spans, key=len, default=None)
