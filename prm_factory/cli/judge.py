"""The `judge` command."""

from argparse import Namespace
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from prm_factory.cli.display import RunDisplay, resumable
from prm_factory.cli.flags import config_from, default_folder, reading
from prm_factory.cli.judge_display import show_judged
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UsageError
from prm_factory.files import PAIRS, claim, file_in
from prm_factory.judging.asking import ask_panel
from prm_factory.judging.options import JudgeOptions, parse_seats
from prm_factory.judging.outputs import FILES, Entry, entries, write_judged
from prm_factory.judging.rubric import read_rubric
from prm_factory.runs.store import open_store
from prm_tasks.preferences import read_preferences


def run(args: Namespace) -> None:
    options = config_from(args, JudgeOptions())
    if options.rubric and args.mode == "pairwise":
        raise UsageError("--rubric rates each response alone, so it cannot go with --mode pairwise")
    rubric = read_rubric(options.rubric) if options.rubric or options.mode == "rubric" else None
    seats, source = parse_seats(args.judges, options), file_in(args.source, PAIRS)
    if Path(source).exists() and not (Path(source).is_file() or Path(source).is_dir()):
        raise UsageError(f"{source} is read more than once, so it cannot be a pipe")

    def rows() -> Iterator[Entry]:
        return entries(islice(read_preferences(source, **reading(args)), args.limit), rubric, options.opponents)

    folder = args.out or default_folder("judged", args.source)
    claim(folder, "judge", FILES, source)
    next(rows())  # a source that cannot be read leaves no folder behind
    with open_store(folder, create=True) as store, resumable(folder):
        with RunDisplay("replies") as display:
            ask_panel(
                seats,
                lambda: (question for row in rows() for question in row.contest.questions()),
                store.replies,
                config_from(args, EngineOptions()),
                display,
            )
        summary = write_judged(rows(), [seat.judge for seat in seats], store.replies, options, folder)
    show_judged(summary, folder)
