import json
import subprocess
import sys

from prm_factory.cli import main
from support import MODEL, read_jsonl, write_jsonl


class Run:
    """A task file, a run folder, and the `rollout` command between them."""

    def __init__(self, folder, url):
        self.tasks, self.out, self.url = folder / "tasks.jsonl", folder / "run", url
        self.write([{"problem": f"Problem {number}?", "answer": "42"} for number in range(3)])

    def write(self, rows):
        write_jsonl(self.tasks, rows)

    def arguments(self, *flags):
        fixed = ["--tasks", self.tasks, "--out", self.out, "--model", MODEL, "--engine", self.url, "--sandbox", "local"]
        return ["rollout", *map(str, [*fixed, *flags])]

    def __call__(self, *flags):
        return main(self.arguments(*flags))

    def spawn(self, *flags, **options):
        command = [sys.executable, "-m", "prm_factory", *self.arguments(*flags)]
        return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)

    @property
    def records(self):
        return read_jsonl(self.out / "prm.jsonl")

    def rows(self, name):
        return read_jsonl(self.out / f"{name}.jsonl")

    @property
    def summary(self):
        return json.loads((self.out / "summary.json").read_text())
