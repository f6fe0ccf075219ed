"""Every command's flags. Defaults come from the settings classes."""

import math
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeVar

from prm_factory.engines.options import EngineOptions
from prm_factory.exports.options import FORMATS, ExportOptions
from prm_factory.preferences.options import Pairing
from prm_factory.runs.settings import Settings
from prm_sandbox.flags import add_sandbox_flags, up_to
from prm_sandbox.jobs import MOST
from prm_sandbox.service.settings import add_service_flags
from prm_verifiers.kinds import SQL_RULES

STARTER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
# These two keep the starter tasks to a few minutes on a small CPU.
STARTER_MAX_TOKENS = 256
STARTER_MAX_STEPS = 4

_SOURCES = "a JSONL, JSON, CSV or Parquet file, or a Hugging Face data set"
_RULES = ("drop", "any")
_Config = TypeVar("_Config", Settings, EngineOptions, Pairing, ExportOptions)


def build_parser() -> ArgumentParser:
    parser = ArgumentParser("prm-factory", description="A process-reward and verifiable-reward data factory.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, job: str) -> ArgumentParser:
        return commands.add_parser(name, help=job, description=job, allow_abbrev=False)

    _add_rollout(command("rollout", "sample solutions, label their steps by Monte Carlo rollouts, and pair them"))

    verify = command("verify", "print a verdict for each row's response, as JSON lines in input order")
    _add_source(verify, True, f"{_SOURCES}; each row has a reference or tests, and a response")
    _add_checking(verify)

    regrade = command("regrade", "verify and label a stored run again, without a model")
    regrade.add_argument("folder", type=Path, metavar="DIR", help="the run folder")
    regrade.add_argument("--rule", choices=_RULES, help="the labelling rule (default: the run's)")
    _add_checking(regrade)
    _add_pairing(regrade)

    _add_export(command("export", "write runs in a trainer's format, without a model"))

    serve = command("serve", "the sandbox service, with routes that verify batches and give rewards")
    add_service_flags(serve)
    _add_checking(serve)

    add_sandbox_flags(command("doctor", "show which sandboxes and engines work on this machine"))
    return parser


def config_from(args: Namespace, defaults: _Config) -> _Config:
    given = {field.name: getattr(args, field.name, None) for field in fields(defaults)}
    return replace(defaults, **{name: value for name, value in given.items() if value is not None})


def _add_source(parser: ArgumentParser, required: bool, what: str) -> None:
    group = parser.add_argument_group("tasks")
    group.add_argument("--tasks", metavar="F", required=required, help=what)
    group.add_argument("--subset", help="the data set's configuration")
    group.add_argument("--split", help="the data set's split")
    group.add_argument("--limit", type=_number(int, 1), metavar="N", help="take only the first N tasks")


def _add_rollout(parser: ArgumentParser) -> None:
    _add_source(parser, False, f"{_SOURCES} (default: starter tasks)")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the run folder (default: runs/<name of the tasks>)")

    count, positive = _number(int, 0), _number(int, 1)
    add = _section(parser, "sampling", Settings())
    add("--model", f"a Hugging Face name or folder; the starter tasks default to {STARTER_MODEL}")
    add("--tokenizer", "where the tokenizer is, if a server knows the model by another name")
    add("--k", "rollouts from each step; 0 skips step valuation", type=count)
    add("--n", "solutions sampled for each problem", type=positive)
    add("--budget", "`full` gives every step k rollouts", choices=["full"])
    add("--temperature", "sampling temperature", type=_number(float, 0), metavar="T")
    add("--top-p", "nucleus sampling; 1 is off", type=_number(float, 1e-6, 1), metavar="P")
    add("--top-k", "sample from the N likeliest tokens; 0 is off", type=count, metavar="N")
    add("--max-tokens", f"new tokens a sample; {STARTER_MAX_TOKENS} for the starter tasks", type=positive, metavar="N")
    add("--seed", "hashed with each prefix and sample", type=int, metavar="S")
    add("--instruction", "follows each problem; may be empty", metavar="TEXT")
    add("--chat-template", "use the tokenizer's template, if it has one", action=BooleanOptionalAction)

    add = _section(parser, "steps and labels", Settings())
    add("--separator", r"split steps at this text only; \n and \t are understood", type=_separator, metavar="TEXT")
    add(
        "--max-steps",
        f"merge steps down to this many; {STARTER_MAX_STEPS} for the starter tasks",
        type=positive,
        metavar="N",
    )
    add("--rule", "`drop` labels where the value falls; `any` is Math-Shepherd's hard estimate", choices=_RULES)

    add = _section(parser, "engine", EngineOptions())
    add(
        "--engine",
        "vLLM if it is installed and there is a GPU, else torch",
        type=_engine,
        metavar="auto|vllm|torch|URL",
    )
    add("--dtype", "torch, vllm: the weights' type", choices=["auto", "bfloat16", "float16", "float32"])
    add("--device", "torch: where the model runs", choices=["auto", "cpu", "cuda"])
    add("--batch-size", "torch, vllm: sequences decoded together", type=positive, metavar="N")
    add("--cache-gib", "torch, vllm: memory for keys and values", type=_number(float, 0.001), metavar="GIB")
    add("--tensor-parallel", "vllm: GPUs that share the model", type=positive, metavar="N")
    add("--context-length", "the most tokens in prompt and sample together", type=positive, metavar="N")
    add("--concurrency", "URL: requests in flight", type=positive, metavar="N")
    add("--retries", "URL: retries of a failed request", type=count, metavar="N")
    _add_checking(parser)
    _add_pairing(parser)


def _add_checking(parser: ArgumentParser) -> None:
    add = _section(parser, "checking", Settings())
    add("--databases", "holds DB_ID/DB_ID.sqlite for each SQL task", type=_folder, metavar="DIR")
    add("--sql-rules", "how rows are compared: ours, or a benchmark's own", choices=SQL_RULES)
    add("--model-module", "a module whose Pydantic models tasks may name", action="append", default=[], metavar="NAME")
    for name, text in ("cpu_seconds", "CPU time for each test"), ("memory_mb", "memory"), ("output_mb", "output"):
        add(f"--{name.replace('_', '-')}", text, type=up_to(float, MOST[name]), metavar="N")
    add_sandbox_flags(parser)


def _add_pairing(parser: ArgumentParser) -> None:
    add = _section(parser, "pairing", Pairing())
    add("--max-pairs", "for each task, of each sort", type=_number(int, 1), metavar="N")
    add(
        "--rejected",
        "`near` takes near misses of similar length; `any` takes failures at random",
        choices=["near", "any"],
    )
    add("--soft-pairs", "also pair passing code that differs in lint, naming, time or memory", action="store_true")
    add("--step-pairs", "also pair solutions that part at a wrong step", action="store_true")


def _add_export(parser: ArgumentParser) -> None:
    parser.add_argument("folders", type=Path, nargs="+", metavar="DIR", help="run folders; several are merged by task")
    add = _section(parser, "export", ExportOptions())
    add("--format", "what to write", choices=FORMATS, required=True)
    add("--out", "the folder to write (default: exports/FORMAT in the first run's)", type=Path, metavar="DIR")
    add("--parquet", "write Parquet, not JSON lines", action="store_true")
    add("--test-share", "the share of problems that go to the test split", type=_number(float, 0, 1), metavar="P")
    add("--all-steps", "go on after a solution's first error", action="store_true")
    band = {"type": _number(float, 0, 1), "nargs": 2, "metavar": ("LOW", "HIGH")}
    add("--pass-rate", "verl, grpo, groups: keep tasks in this band (default: all but 0 and 1)", **band)
    _add_pairing(parser)


def _section(parser: ArgumentParser, title: str, defaults: object) -> Callable[..., None]:
    group = parser.add_argument_group(title)

    def add(flag: str, text: str, **how: Any) -> None:
        default = getattr(defaults, flag[2:].replace("-", "_"), None)
        is_shown = default is not None and how.get("action") != "store_true" and not how.get("required")
        group.add_argument(flag, help=f"{text} (default: {default})" if is_shown else text, **how)

    return add


def _folder(text: str) -> str:
    if not Path(text).is_dir():
        raise ArgumentTypeError(f"{text} is not a folder")
    return str(Path(text).resolve())


def _number(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def number(text: str) -> float:
        value = kind(text)
        if not low <= value <= high or value == math.inf:
            raise ArgumentTypeError(f"must be at least {low}" + (f" and at most {high}" if high < math.inf else ""))
        return value

    return number


def _separator(text: str) -> str:
    if not text:
        raise ArgumentTypeError("must not be empty")
    return text.replace("\\n", "\n").replace("\\t", "\t")


def _engine(text: str) -> str:
    if text not in ("auto", "vllm", "torch") and not text.startswith(("http://", "https://")):
        raise ArgumentTypeError("must be auto, vllm, torch, or a URL such as http://127.0.0.1:8000/v1")
    return text
