"""Clear away what a response's layout or its sampling left in it."""

import re

_OTHER_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_CLOSING_EMOJI = re.compile("[.!]? ?(?:[\U0001f300-\U0001faff✅✔✓☑✨⭐]\ufe0f? ?){1,8}$", re.M)
_END_TOKENS = re.compile(r"(?:\s*(?:<[|｜][^<>\s]*(?:end|eo[tms])[^<>\s]*[|｜]>|</s>|<eos>|<end_of_turn>))+\s*\Z")
_LISTED_ANSWERS = re.compile(
    r"(\b(?:are|answers|solutions|roots)\**:\**)"
    r"((?:\s*\n *(?:[-*•]|\d\.) +(?:\\[a-zA-Z]+|(?![a-zA-Z]{3})[^\n])++){2,})\s*\Z"
)
_ENDING = 600  # characters


def tidied(text: str, finished: bool | None) -> tuple[str, bool | None]:
    """An end token that was left in the text shows that the model finished it."""
    if not text.isascii():
        text = _CLOSING_EMOJI.sub(".", _OTHER_SPACES.sub(" ", text))
    head, ending = text[:-_ENDING], text[-_ENDING:]
    if ending.rstrip().endswith(">") and (tokens := _END_TOKENS.search(ending)):
        ending, finished = ending[: tokens.start()], finished is not False
    if ":" in ending:
        ending = _LISTED_ANSWERS.sub(_in_one_line, ending)
    return head + ending, finished


def _in_one_line(listed: re.Match[str]) -> str:
    items = [line.split(maxsplit=1)[-1].rstrip(" ,;.") for line in listed[2].splitlines() if line.strip()]
    return f"{listed[1]} {', '.join(items)}."
