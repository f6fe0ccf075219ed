"""Text for a person, on stderr."""

import re
from collections.abc import Mapping
from typing import Any

from rich.console import Console
from rich.text import Text

# Markup is off and text goes through `plain`, so nothing that a model or a task file says is interpreted.
console = Console(stderr=True, markup=False, highlight=False, emoji=False)
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def warn(message: str) -> None:
    console.print(plain(f"warning: {message}"), style="yellow", soft_wrap=True)


def plain(text: str, longest: int = 600) -> Text:
    return Text(_CONTROLS.sub("", text if len(text) <= longest else text[:longest] + "…"))


def listed(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name.replace('_', ' ')}" for name, count in counts.items())


def percent(share: Mapping[str, Any]) -> str:
    """For a record of `stats.Share`."""
    return f"{share['share']:.0%} of {share['of']:,}" if share["of"] else "none"
