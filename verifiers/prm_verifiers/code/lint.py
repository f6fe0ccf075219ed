"""What ruff finds in passing programs. It reads them and runs nothing."""

import json
import subprocess
import tempfile
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from ruff.__main__ import find_ruff_bin

from prm_verifiers.verdict import Findings

# Likely mistakes and needless complexity, not layout.
_RULES = "F,E7,B,C4,SIM,N"
_SECONDS = 120


def lint(programs: Sequence[str]) -> list[Findings]:
    with tempfile.TemporaryDirectory(prefix="prm-lint-") as folder:
        for number, program in enumerate(programs):
            Path(folder, f"p{number}.py").write_text(program, "utf-8", "replace")
        # A program must not be able to excuse itself with a comment.
        flags = ["--isolated", "--no-cache", "--ignore-noqa", "--exit-zero", "--no-respect-gitignore"]
        command = [find_ruff_bin(), "check", *flags, "--select", _RULES, "--output-format", "json", "."]
        found = json.loads(subprocess.run(command, cwd=folder, capture_output=True, timeout=_SECONDS).stdout)
    counts = Counter((Path(item["filename"]).stem, str(item["code"]).startswith("N")) for item in found)
    return [Findings(counts[f"p{number}", False], counts[f"p{number}", True]) for number in range(len(programs))]
