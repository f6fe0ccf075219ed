"""Clear away what a response's layout or its sampling left in it."""

import re

from prm_verifiers.fences import SPECIAL_TOKEN

_OTHER_SPACES = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")
_CLOSING_EMOJI = re.compile("[.!]? ?(?:[\U0001f300-\U0001faff✅✔✓☑✨⭐]\ufe0f? ?){1,8}$", re.M)
_END_TOKENS = re.compile(rf"(?:(?:{SPECIAL_TOKEN})\s*)+\Z")
_BULLET = re.compile(r" *(?:[-*•]|\d\.) +")
_LISTED_ANSWERS = re.compile(
    r"(\b(?:are|answers|solutions|roots)\**:\**)"
    rf"((?:\s*\n{_BULLET.pattern}(?:\\[a-zA-Z]+|(?![a-zA-Z]{{3}})[^\n])++){{2,}})\s*\Z"
)
_ENDING = 600  # characters


def tidied(text: str, finished: bool | None) -> tuple[str, bool | None]:
    """An end token that was left in the text shows that the model finished it."""
    if not text.isascii():
        text = _OTHER_SPACES.sub(" ", text)
    head, ending = text[:-_ENDING], text[-_ENDING:]
    if ending.rstrip().endswith(">") and (tokens := _END_TOKENS.search(ending)):
        ending, finished = ending[: tokens.start()], finished is not False
    if not ending.isascii():
        ending = _CLOSING_EMOJI.sub(".", ending)
    if _BULLET.match(ending.rstrip().rpartition("\n")[2]):
        ending = _LISTED_ANSWERS.sub(_in_one_line, ending)
    return head + ending, finished


def _in_one_line(listed: re.Match[str]) -> str:
    items = [line.split(maxsplit=1)[-1].rstrip(" ,;.") for line in listed[2].splitlines() if line.strip()]
    return f"{listed[1]} {', '.join(items)}."
