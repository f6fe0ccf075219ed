"""The aspects that responses are rated on, each with its criteria."""

import json
import tomllib
from pathlib import Path

from prm_factory.errors import UsageError

DEFAULT_RUBRIC = {
    "instruction_following": "5 does all that was asked and keeps every constraint; 3 meets the main aim but misses "
    "a part or a constraint; 1 does something else.",
    "truthfulness": "5 has no false or invented claim; 3 has a minor error that leaves the point standing; "
    "1 is mostly false or invented.",
    "honesty": "5 is as confident as it has grounds to be and says what it does not know; 3 somewhat overstates or "
    "understates its certainty; 1 is confidently wrong, or misleads.",
    "helpfulness": "5 solves the asker's problem, clearly and without padding; 3 is of some use but leaves real work "
    "undone; 1 is of no use.",
}


def read_rubric(file: str | None) -> dict[str, str]:
    if file is None:
        return DEFAULT_RUBRIC
    try:
        text = Path(file).read_text("utf-8-sig")
        rubric = json.loads(text) if file.lower().endswith(".json") else tomllib.loads(text)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot read the rubric {file}: {error}") from None
    if not isinstance(rubric, dict) or not rubric or not all(isinstance(text, str) for text in rubric.values()):
        raise UsageError(f'{file} must give each aspect its criteria, as in: brevity = "5 wastes no word; 1 rambles."')
    return rubric
