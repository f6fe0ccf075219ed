"""The flags of the commands that make or read a run."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction
from collections.abc import Callable
from pathlib import Path

from prm_factory.cli.flags import SOURCES, add_engine, add_source, number, section
from prm_factory.cli.flags.preferences import add_judges
from prm_factory.exports.options import FORMATS, ExportOptions
from prm_factory.judging.options import JUDGE_JOBS
from prm_factory.preferences.options import Pairing
from prm_factory.runs.settings import Settings
from prm_sandbox.flags import add_sandbox_flags, up_to
from prm_sandbox.jobs import MOST
from prm_tasks.sql import SQL_RULES

STARTER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# These two keep the starter tasks to a few minutes on a small CPU.
STARTER_MAX_TOKENS = 256
STARTER_MAX_STEPS = 4

RULES = ("drop", "any")


def add_rollout(parser: ArgumentParser) -> None:
    add_source(parser, "--tasks", f"{SOURCES} (default: starter tasks)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run folder (default: runs/<name of the tasks>)")

    count, positive = number(int, 0), number(int, 1)
    add = section(parser, "sampling", Settings())
    add("--model", f"a Hugging Face name or folder; the starter tasks default to {STARTER_MODEL}")
    add("--tokenizer", "where the tokenizer is, if a server knows the model by another name")
    add("--k", "rollouts from each step; 0 skips step valuation", type=count)
    add("--n", "solutions sampled for each problem", type=positive)
    add(
        "--budget",
        "`full` gives every step k rollouts; the others search for the first error, with k as a cap",
        choices=["full", "adaptive", "bisect"],
    )
    add(
        "--dry-run",
        "sample a pilot of N tasks (8), and project tokens and time for `full` and `adaptive`",
        type=positive,
        nargs="?",
        const=8,
        metavar="N",
    )
    add("--temperature", "sampling temperature", type=number(float, 0), metavar="T")
    add("--top-p", "nucleus sampling; 1 is off", type=number(float, 1e-6, 1), metavar="P")
    add("--top-k", "sample from the N likeliest tokens; 0 is off", type=count, metavar="N")
    add("--max-tokens", f"new tokens a sample; {STARTER_MAX_TOKENS} for the starter tasks", type=positive, metavar="N")
    add("--seed", "hashed with each prefix and sample", type=int, metavar="S")
    add("--instruction", "follows each problem; may be empty", metavar="TEXT")
    add("--chat-template", "use the tokenizer's template, if it has one", action=BooleanOptionalAction)

    add = add_splitting(parser)
    add(
        "--rule",
        "`drop` labels where the value falls; `any` is Math-Shepherd's hard estimate, and the default with `bisect`",
        choices=RULES,
    )

    add_engine(parser)
    add = section(parser, "many GPUs and machines", None)
    add(
        "--ray",
        "run on this Ray cluster, on the one found by `auto`, or on a new one here",
        nargs="?",
        const="local",
        metavar="ADDRESS",
    )
    add("--replicas", "engines to start (default: one for each GPU, or else each node)", type=positive, metavar="N")
    add_judges(parser).add_argument(
        "--judge-for",
        nargs="+",
        choices=JUDGE_JOBS,
        help="open tasks, ties among passing code, a second opinion on steps (default: all)",
    )
    add_checking(parser)
    add_pairing(parser)


def add_splitting(parser: ArgumentParser) -> Callable[..., None]:
    add = section(parser, "steps and labels", Settings())
    add("--separator", r"split steps at this text only; \n and \t are understood", type=_separator, metavar="TEXT")
    add(
        "--max-steps",
        f"merge steps down to this many; {STARTER_MAX_STEPS} for the starter tasks",
        type=number(int, 1),
        metavar="N",
    )
    return add


def add_checking(parser: ArgumentParser) -> None:
    add = section(parser, "checking", Settings())
    add("--databases", "holds DB_ID/DB_ID.sqlite for each SQL task", type=_folder, metavar="DIR")
    add("--sql-rules", "how rows are compared: ours, or a benchmark's own", choices=SQL_RULES)
    add("--model-module", "a module whose Pydantic models tasks may name", action="append", default=[], metavar="NAME")
    for name, text in ("cpu_seconds", "CPU time for each test"), ("memory_mb", "memory"), ("output_mb", "output"):
        add(f"--{name.replace('_', '-')}", text, type=up_to(float, MOST[name]), metavar="N")
    add_sandbox_flags(parser)


def add_pairing(parser: ArgumentParser) -> None:
    add = section(parser, "pairing", Pairing())
    add("--max-pairs", "for each task, of each sort", type=number(int, 1), metavar="N")
    add(
        "--rejected",
        "`near` takes near misses of similar length; `any` takes failures at random",
        choices=["near", "any"],
    )
    add(
        "--soft-pairs",
        "also pair passing code that differs in lint, naming, time or memory",
        action=BooleanOptionalAction,
    )
    add("--step-pairs", "also pair solutions that part at a wrong step", action=BooleanOptionalAction)


def add_export(parser: ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="run folders; several are merged by task")
    add = section(parser, "export", ExportOptions())
    add("--format", "what to write", choices=FORMATS, required=True)
    add("--out", "the folder to write (default: exports/FORMAT in the first run's)", type=Path, metavar="DIR")
    add("--parquet", "write Parquet, not JSON lines", action="store_true")
    add("--test-share", "the share of problems that go to the test split", type=number(float, 0, 1), metavar="P")
    add("--all-steps", "go on after a solution's first error", action="store_true")
    add(
        "--consensus", "keep only solutions whose first error the rollouts and the judges agree on", action="store_true"
    )
    band = {"type": number(float, 0, 1), "nargs": 2, "metavar": ("LOW", "HIGH")}
    add("--pass-rate", "verl, grpo, groups: keep tasks in this band (default: all but 0 and 1)", **band)
    add_pairing(parser)


def add_verify(parser: ArgumentParser) -> None:
    add_source(parser, "--tasks", f"{SOURCES}; each row has a reference or tests, and a response", required=True)
    add_checking(parser)


def add_regrade(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="the run folder")
    parser.add_argument("--rule", choices=RULES, help="the labelling rule (default: the run's)")
    add_checking(parser)
    add_pairing(parser)


def _folder(text: str) -> str:
    if not Path(text).is_dir():
        raise ArgumentTypeError(f"{text} is not a folder")
    return str(Path(text).resolve())


def _separator(text: str) -> str:
    if not text:
        raise ArgumentTypeError("must not be empty")
    return text.replace("\\n", "\n").replace("\\t", "\t")
