"""Read a task's reference, once."""

import re
from functools import lru_cache
from typing import NamedTuple

from prm_verifiers.kinds import LONGEST_RESPONSE
from prm_verifiers.math import forms
from prm_verifiers.math.boxes import find_boxes, last_group
from prm_verifiers.math.equivalence import is_readable, standard_form
from prm_verifiers.math.limits import LONGEST_ANSWER
from prm_verifiers.math.prose import values

_LAST_LINE = re.compile(r"(?:####|\nA:)([^\n]+)\s*\Z")
_ANNOUNCEMENT = re.compile(r"\A(?:\w+,? )?(?:the )?(?:final |correct )?answer(?: is:?|[:.]) +(?=\S)", re.I)
_SPREADSHEET_DEBRIS = re.compile(
    r"#?N/A|n/a|NaN|nan|null|NULL|<NA>|#[A-Z/0]+[!?]|\d\d?-(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
)


class Reference(NamedTuple):
    text: str
    fault: str | None  # why only an answer written just like it can be judged
    is_words: bool = False  # or an option's letter


@lru_cache(maxsize=1 << 12)
def read_reference(source: str) -> Reference:
    """`source` is an answer, or a worked solution with a box or a closing "#### answer"."""
    source = source[-LONGEST_RESPONSE:]
    boxes = [box for box in find_boxes(source) if box.content]
    if marked := _LAST_LINE.search(source[-LONGEST_ANSWER:]):
        text = marked[1].strip()
    else:
        text = ", ".join(last_group(source, boxes)) if boxes else source.strip(" \r\n")
    text = _ANNOUNCEMENT.sub("", text)
    if not text.strip():
        return Reference("", "the reference is missing or empty")
    if _SPREADSHEET_DEBRIS.fullmatch(text.strip()):
        return Reference(text, f"the reference {text!r} is a missing value, or a date that a spreadsheet made")
    if not is_readable(text):
        found = values(text) if len(text) < 200 and "\n" not in text else []
        # "The smallest such k is 57."
        ends_the_sentence = found and text.rstrip(". ").endswith(found[-1].text) and found[-1].is_stated
        if not (ends_the_sentence and text.startswith("The ") and is_readable(found[-1].text)):
            return Reference(text, f"the reference is not a value that can be compared: {text[:80]!r}")
        text = found[-1].text
    form = "" if text.isdigit() else standard_form(text)
    return Reference(text, None, bool(forms.is_choice(form) or forms.yes_or_no(form) or forms.words_of(form)))
