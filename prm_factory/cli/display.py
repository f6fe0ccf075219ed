"""What a person sees on stderr during and after a run."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Table

from prm_factory.cli.console import console, listed, plain, warn
from prm_factory.cli.judge_display import show_panel
from prm_factory.errors import UsageError
from prm_factory.files import Record
from prm_factory.runs.outputs import Outputs
from prm_tasks import TaskError

_COLOURS = {"correct": "green", "incorrect": "red", "uncertain": "yellow"}
_LOG_EVERY_SECONDS = 30
_SKIPS_SHOWN = 10


@contextmanager
def resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        if not isinstance(error, UsageError | TaskError):
            error.add_note(f"What was finished is kept in {folder}; run the same command again to resume.")
        raise


class RunDisplay:
    """A live bar on a terminal; elsewhere, the same line now and then."""

    def __init__(self, unit: str = "tasks") -> None:
        self._unit = unit
        self._progress = Progress(
            BarColumn(),
            TextColumn("{task.completed:.1f}/{task.total} " + unit + "  {task.fields[speed]:,.0f} tokens/s"),
            TimeElapsedColumn(),
            "left:",
            TimeRemainingColumn(),
            console=console,
            refresh_per_second=2,
            speed_estimate_period=3600,
            transient=True,
            disable=not console.is_terminal,
        )
        self._bar = TaskID(0)
        self._tokens = self._skips = 0
        self._start = self._logged = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if console.is_terminal:
            self._progress.stop()

    def loading(self, model: str, engine: str) -> None:
        console.print(f"Starting {model} on the {engine} engine", soft_wrap=True)

    def started(self, total: int, already_done: int) -> None:
        if already_done:
            console.print(f"Resuming: {already_done} of {total} {self._unit} are done")
        for bar in self._progress.task_ids:  # the previous judge's
            self._progress.remove_task(bar)
        self._tokens = 0
        self._start = self._logged = time.monotonic()
        self._bar = self._progress.add_task("", total=total, completed=already_done, speed=0)
        self._progress.advance(self._bar, 0)  # the estimate of time left counts from its first sample
        self._progress.start()

    def advanced(self, done: float) -> None:
        self._progress.advance(self._bar, done)

    def sampled(self, tokens: int) -> None:
        self._tokens += tokens
        now = time.monotonic()
        self._progress.update(self._bar, speed=self._tokens / (now - self._start))
        if not console.is_terminal and now - self._logged > _LOG_EVERY_SECONDS:
            self._logged = now
            console.print(self._progress.get_renderable())

    def skipped(self, what: str, reason: str) -> None:
        self._skips += 1
        if self._skips <= _SKIPS_SHOWN:
            warn(f"skipped {what}: {reason}")

    def lost(self, message: str) -> None:
        warn(message)


def show_outputs(outputs: Outputs, folder: Path, warnings: list[str]) -> None:
    summary = outputs.summary
    if outputs.example:
        _show_solution(outputs.example)
    seconds = summary["sampling_seconds"]
    speed = f" in {seconds:,.1f} s, {summary['tokens_sampled'] / seconds:,.0f} tokens/s" if seconds else ""
    unfinished = {"skipped": summary["tasks_skipped"], "pending": summary["tasks_pending"]}
    table = Table.grid(padding=(0, 2))
    table.add_row("Tasks", listed({"labelled": summary["tasks"], **{k: v for k, v in unfinished.items() if v}}))
    table.add_row("Solutions", listed(summary["solution_statuses"]) or "0")
    table.add_row("Steps", listed(summary["labels"]))
    if rates := summary["pass_at_k"]:
        shown = ", ".join(f"pass@{k} {rates[k]:.0%}" for k in dict.fromkeys(["1", max(rates, key=int)]))
        table.add_row("Passes", f"{shown}; all passed or all failed in {summary['degenerate_groups']:.0%} of tasks")
    if summary["consensus"]:
        table.add_row("Consensus", listed(summary["consensus"]))
    table.add_row("Pairs", f"{summary['pairs']:,}")
    table.add_row("KTO", listed({name: summary["kto"][name] for name in ("desirable", "undesirable")}))
    table.add_row("Rollouts", f"{summary['rollouts']:,}, of which {summary['rollouts_cut_off']:,} were cut off")
    table.add_row("Tokens", f"{summary['tokens_sampled']:,}{speed}")
    console.print(table)
    if summary["judges"]:
        show_panel(summary)
    console.print(f"Wrote prm.jsonl, pairs.jsonl, kto.jsonl, summary.json and report.html in {folder}", soft_wrap=True)
    if summary["solution_statuses"].get("sandbox_error"):
        warn("the sandbox failed on some responses, which have no verdict; the same command checks them again")
    for warning in warnings:
        warn(warning)


def _show_solution(record: Record) -> None:
    console.print(plain(f"\nTask {record['task_id']}: {record['problem']}"), style="bold")
    table = Table("step", "label", "value", "text", box=None, pad_edge=False)
    table.add_row("", "", _value(record["pass_rate"]), "(the problem alone)", style="dim")
    for step in record["steps"]:
        value = record["status"] if step is record["steps"][-1] else _value(step)
        table.add_row(str(step["step_idx"]), step["label"], value, plain(step["text"]), style=_COLOURS[step["label"]])
    console.print(table, "")


def _value(counts: Record) -> str:
    cut_off = f" ({counts['cut_off']} cut off)" if counts["cut_off"] else ""
    return f"{counts['successes']}/{counts['rollouts']}{cut_off}" if counts["rollouts"] else "-"
