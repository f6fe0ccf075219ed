"""Splits a normalised answer whose parts are numbered or lettered: (1) 4; (2) 3."""

import re
from itertools import pairwise

_SEQUENCES = "1 2 3 4 5 6".split(), "a b c d e f".split(), "i ii iii iv v vi".split(), "I II III IV V VI".split()
# Without its opening bracket a label needs a stop before it, or it might close a pair such as (1, 2).
_LABEL = re.compile(r"(?:(?<![\w)}])\(|^|(?<=[;.] ))‹?(\d|[a-f]|[iv]{1,3}|[IV]{1,3})›?\)(?! ?[-+*/^=]( |\())")


def parts_of(text: str) -> list[str]:
    """Empty unless the text opens with the first label, and has more in order."""
    if not _LABEL.match(text):
        return []
    labels = list(_LABEL.finditer(text))
    names = [label[1] for label in labels]
    if len(names) < 2 or all(names != sequence[: len(names)] for sequence in _SEQUENCES):
        return []
    edges = pairwise([*labels, None])
    parts = [text[label.end() : after and after.start()].strip(" ,;.:") for label, after in edges if label]
    return parts if all(part and not part.startswith(("‹and›", "‹or›")) for part in parts) else []
