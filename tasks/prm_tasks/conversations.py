"""Read a conversation in any of the ways that preference sets write one."""

import json
import re
from contextlib import suppress
from itertools import takewhile
from operator import eq
from typing import Any
from zlib import crc32

from prm_tasks.errors import TaskError
from prm_tasks.fields import as_scalar, as_text, describe, structured

Turn = dict[str, Any]  # `role` and `content`, and whatever else the file gave it, such as tool calls

_SPEAKER = re.compile(r"(?:\A\s*|\r?\n\r?\n)(Human|Assistant):[ ]?")
_TRANSCRIPT = re.compile(r"\s*Human:.*?\n\r?\nAssistant:", re.S)
_LIST_OF_OBJECTS = re.compile(r"""\s*\[\s*\{\s*(["'])(?:role|content|from|value)\1""")
_ROLES = {"human": "user", "gpt": "assistant"}


def turns_of(name: str, value: Any, role: str, transcripts: bool = True) -> list[Turn]:
    """Messages, one message, an HH transcript, or a plain text that `role` said."""
    if isinstance(value, str):
        if transcripts and is_transcript(value):
            return _transcript(as_text(name, value))
        if listed := _LIST_OF_OBJECTS.match(value):
            if isinstance(turns := structured(value), list):
                with suppress(TaskError):
                    return turns_of(name, turns, role)
            if listed[1] == "'":
                raise TaskError(f"field {name!r} looks like printed messages, but cannot be read; save it as JSON")
    elif isinstance(value, list | dict):
        return [_turn(name, turn) for turn in (value if isinstance(value, list) else [value])]
    return [{"role": role, "content": as_scalar(name, value)}]


def is_transcript(value: Any) -> bool:
    return isinstance(value, str) and _TRANSCRIPT.match(value) is not None


def said(turns: list[Turn]) -> str:
    """As a reader is shown them. A lone turn needs no speaker."""
    if len(turns) == 1:
        return content_of(turns[0])
    return "\n\n".join(f"{turn['role'].capitalize()}: {content_of(turn)}" for turn in turns)


def content_of(turn: Turn) -> str:
    content = turn["content"]
    if isinstance(content, list):
        content = "\n".join(map(_part, content))
    if calls := turn.get("tool_calls"):
        return f"{content or ''}{json.dumps(calls, default=str)}"
    return str(content or "")


def shared_start(first: list[Turn], second: list[Turn]) -> tuple[list[Turn], list[Turn], list[Turn]]:
    """The prompt that two whole conversations share, and the rest of each."""
    shortest = min(len(first), len(second))
    count = next((n for n in range(shortest) if _gist(first[n]) != _gist(second[n])), max(shortest - 1, 0))
    if count or shortest != 1 or len(first) != len(second):
        return first[:count], first[count:], second[count:]
    # Two plain texts, as in TRL's implicit-prompt form, part at the last whole word that they share.
    texts = content_of(first[0]), content_of(second[0])
    shared = texts[0][: sum(takewhile(bool, map(eq, *texts)))]
    if (end := max(shared.rfind(" "), shared.rfind("\n"))) < 0:  # as in Chinese, or within the first word
        end = 0 if shared.isascii() else len(shared)
    prompt = [{"role": "user", "content": shared[:end]}] if shared[:end].strip() else []
    return prompt, [{**first[0], "content": texts[0][end:]}], [{**second[0], "content": texts[1][end:]}]


def _part(part: Any) -> str:
    """An image is not read, but it does make a prompt differ from one with another image."""
    if isinstance(part, dict) and not isinstance(part.get("text"), str):
        return f"[{part.get('type', 'attachment')} {crc32(ascii(part).encode()):08x}]"
    return str(part["text"] if isinstance(part, dict) else part)


def _gist(turn: Turn) -> tuple[str, str]:
    return turn["role"], content_of(turn).strip()


def _turn(name: str, turn: Any) -> Turn:
    if isinstance(turn, dict) and "from" in turn and "value" in turn:  # ShareGPT
        turn = {"role": turn["from"], "content": turn["value"]}
    if not isinstance(turn, dict) or not isinstance(turn.get("role"), str) or not {"content", "tool_calls"} & {*turn}:
        raise TaskError(f"field {name!r} must be text or messages with 'role' and 'content', not {describe(turn)}")
    content = turn.get("content")
    content = content if content is None or isinstance(content, list) else as_scalar(f"{name}.content", content)
    return {**turn, "role": _ROLES.get(turn["role"].lower(), turn["role"].lower()), "content": content}


def _transcript(text: str) -> list[Turn]:
    _, *parts = _SPEAKER.split(text)
    speakers = ("user" if speaker == "Human" else "assistant" for speaker in parts[::2])
    return [{"role": role, "content": content} for role, content in zip(speakers, parts[1::2], strict=True)]
