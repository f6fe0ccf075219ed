"""Lists and objects as Python and NumPy print them, which is how a data frame saves them in a CSV file."""

import json
import re
from ast import literal_eval
from typing import Any

# Nothing prints the escapes that are left out here. Someone has typed LaTeX, such as \frac.
_PART = re.compile(
    r"""(?P<wrapping> array(?=\() | ,\s*+dtype=[^)]{1,20}+ )
    | (?P<value> '(?:[^'\\]|\\[^abfv])*+' | "(?:[^"\\]|\\[^abfv])*+" | [-+.\w]++ | [\]})] )
      (?P<gap> \s++(?=[-+.\w'"\[{]) )?
    | ['"]""",
    re.X,
)


def read_printed(text: str) -> Any:
    """Raises ValueError unless it is whole, and holds only what JSON could."""
    try:
        value = literal_eval(_PART.sub(_as_python, text.strip()))
        json.dumps(value)  # refuses the `...` of a shortened array
    except (SyntaxError, TypeError, RecursionError, MemoryError) as error:
        raise ValueError(str(error)) from None
    return value


def _as_python(part: re.Match[str]) -> str:
    """An array has no commas, and Python would join its texts into one."""
    if not (part["value"] or part["wrapping"]):
        raise ValueError("a text is not closed")
    return (part["value"] or "") + "," * bool(part["gap"])
