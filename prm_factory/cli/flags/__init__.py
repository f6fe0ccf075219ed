"""What the commands' flags have in common. Defaults come from the settings classes."""

import math
from argparse import Action, ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prm_factory.engines.options import EngineOptions, is_engine

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

SOURCES = "a JSONL, JSON, CSV or Parquet file, or a Hugging Face data set"


def config_from[Config: DataclassInstance](args: Namespace, defaults: Config) -> Config:
    given = {field.name: getattr(args, field.name, None) for field in fields(defaults)}
    return replace(defaults, **{name: value for name, value in given.items() if value is not None})


def reading(args: Namespace) -> dict[str, Any]:
    """How the input is to be read, for any of the readers."""
    return {"subset": args.subset, "split": args.split, "fields": dict(text.split("=", 1) for text in args.field)}


def default_folder(parent: str, source: str) -> Path:
    path = Path(source).absolute()
    return Path(parent, Path(path.name.removesuffix(".gz")).stem if path.is_file() else path.name)


def add_source(parser: ArgumentParser, flag: str, what: str, **how: Any) -> None:
    group = parser.add_argument_group("input")
    group.add_argument(flag, metavar="F", help=what, **how)
    group.add_argument("--subset", help="the data set's configuration")
    group.add_argument("--split", help="the data set's split")
    group.add_argument(
        "--field",
        type=_field,
        action="append",
        default=[],
        metavar="NAME=COLUMN",
        help="read this column as that field",
    )
    group.add_argument("--limit", type=number(int, 1), metavar="N", help="take only the first N rows")


class _Engines(Action):
    """Several URLs share the work."""

    def __call__(self, parser: ArgumentParser, args: Namespace, engine: Any, flag: str | None = None) -> None:
        args.engine, args.urls = engine, [*args.urls, engine] if EngineOptions(engine).is_url else []
        if len(args.urls) > 1 and not hasattr(args, "replicas"):
            parser.error("only `rollout` takes several --engine URLs; a judge can have its own with engine=")


def add_engine(parser: ArgumentParser) -> None:
    parser.set_defaults(urls=[])
    count, positive = number(int, 0), number(int, 1)
    add = section(parser, "engine", EngineOptions())
    add(
        "--engine",
        "vLLM if it is installed and there is a GPU, else torch; `rollout` takes several URLs",
        type=_engine,
        action=_Engines,
        metavar="auto|vllm|torch|URL",
    )
    add("--dtype", "torch, vllm: the weights' type", choices=["auto", "bfloat16", "float16", "float32"])
    add("--device", "torch: where the model runs", choices=["auto", "cpu", "cuda"])
    add("--batch-size", "torch, vllm: sequences decoded together; the engine chooses", type=positive, metavar="N")
    add("--fused-kernels", "torch: Triton kernels and CUDA graphs, on a GPU", action=BooleanOptionalAction)
    add("--own-process", "torch: run the model apart from verification", action=BooleanOptionalAction)
    add("--cache-gib", "torch, vllm: memory for keys and values", type=number(float, 0.001), metavar="GIB")
    add("--tensor-parallel", "vllm: GPUs that share the model", type=positive, metavar="N")
    add("--context-length", "the most tokens in prompt and sample together", type=positive, metavar="N")
    add("--concurrency", "URL: requests in flight; 256 under --budget adaptive", type=positive, metavar="N")
    add("--retries", "URL: retries of a failed request", type=count, metavar="N")


def section(parser: ArgumentParser, title: str, defaults: object) -> Callable[..., None]:
    group = parser.add_argument_group(title)

    def add(flag: str, text: str, **how: Any) -> None:
        default = getattr(defaults, flag[2:].replace("-", "_"), None)
        is_shown = default is not None and how.get("action") != "store_true" and not how.get("required")
        group.add_argument(flag, help=f"{text} (default: {default})" if is_shown else text, **how)

    return add


def number(kind: Callable[[str], float], low: float, high: float = math.inf) -> Callable[[str], float]:
    def parse(text: str) -> float:
        value = kind(text)
        if not low <= value <= high or value == math.inf:
            raise ArgumentTypeError(f"must be at least {low}" + (f" and at most {high}" if high < math.inf else ""))
        return value

    parse.__name__ = "number"  # argparse names it in its error
    return parse


def _field(text: str) -> str:
    if not all(text.partition("=")):
        raise ArgumentTypeError("must be NAME=COLUMN, such as problem=Aufgabe")
    return text


def _engine(text: str) -> str:
    if not is_engine(text):
        raise ArgumentTypeError("must be auto, vllm, torch, or a URL such as http://127.0.0.1:8000/v1")
    return text
