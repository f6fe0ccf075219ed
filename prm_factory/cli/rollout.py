"""The `rollout` command."""

from argparse import Namespace
from dataclasses import asdict
from itertools import chain, islice
from pathlib import Path

from prm_factory.cli.config import save_config
from prm_factory.cli.console import warn
from prm_factory.cli.display import RunDisplay, resumable, show_outputs
from prm_factory.cli.flags import config_from, default_folder, reading
from prm_factory.cli.flags.runs import STARTER_MAX_STEPS, STARTER_MAX_TOKENS, STARTER_MODEL
from prm_factory.cli.pilot import dry_run
from prm_factory.cli.running import run_job
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UsageError
from prm_factory.files import RUN_FILES, claim
from prm_factory.judging.asking import ask_panel
from prm_factory.judging.options import JUDGE_JOBS, JudgeOptions, Panel, parse_seats
from prm_factory.report.folders import write_report
from prm_factory.runs.contests import questions_in
from prm_factory.runs.job import Job
from prm_factory.runs.outputs import write_outputs
from prm_factory.runs.store import open_store
from prm_sandbox import SandboxUnavailable, open_sandbox
from prm_sandbox.flags import sandbox_options
from prm_tasks import STARTER_TASKS, Kind, read_tasks


def run(args: Namespace) -> None:
    source = {name: getattr(args, name) for name in ("tasks", "subset", "split", "limit", "field")}
    if args.tasks and Path(args.tasks).exists():
        source["tasks"] = str(Path(args.tasks).absolute())
    if args.tasks is None:
        args.tasks = STARTER_TASKS
        args.model = args.model or STARTER_MODEL
        args.max_tokens = args.max_tokens or STARTER_MAX_TOKENS
        args.max_steps = args.max_steps or STARTER_MAX_STEPS
        _spare_the_sandbox_if_absent(args)
    if args.budget == "bisect":
        args.rule = args.rule or "any"
    seats = parse_seats(args.judges or [], JudgeOptions())
    if args.judge_for and not seats:
        raise UsageError("--judge-for needs --judge")
    if args.replicas and not args.ray:
        raise UsageError("--replicas needs --ray; for several servers, repeat --engine")
    panel = Panel([seat.judge for seat in seats], (args.judge_for or JUDGE_JOBS) if seats else ())
    tasks = islice(read_tasks(args.tasks, **reading(args)), args.limit)
    if args.dry_run:
        dry_run(tasks, panel, args)
        return
    folder = args.out or default_folder("runs", args.tasks)
    claim(folder, "rollout", RUN_FILES, str(args.tasks))
    first = next(tasks)  # a source that cannot be read leaves no folder behind
    with open_store(folder, create=True) as store:
        settings = config_from(args, store.settings.checking_only())
        if settings.temperature == 0 and settings.k > 1:
            warn("at --temperature 0 a step's rollouts are all alike, so its value can only be 0 or 1")
        task_count = store.begin(settings, chain([first], tasks))
        store.set_pairing(pairing := config_from(args, store.pairing))
        save_config(folder, source | asdict(settings) | asdict(pairing))
        if seats:
            store.set_panel(panel)
        with resumable(folder):
            run_job(store, task_count, args, Job.finish)
            with RunDisplay("replies") as display:
                ask_panel(
                    seats, lambda: questions_in(store), store.replies, config_from(args, EngineOptions()), display
                )
            outputs = write_outputs(store, folder, pairing)
            warnings = write_report(folder)
    show_outputs(outputs, folder, warnings)


def _spare_the_sandbox_if_absent(args: Namespace) -> None:
    """The starter tasks that need one come last, and the others can still be shown."""
    try:
        open_sandbox(sandbox_options(args)).close()
    except SandboxUnavailable as error:
        warn(f"leaving out the code and SQL tasks: {error}")
        usable = sum(task.kind not in (Kind.CODE, Kind.SQL) for task in read_tasks(STARTER_TASKS))
        args.limit = min(args.limit or usable, usable)
