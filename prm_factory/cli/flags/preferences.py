"""The flags of the commands that work on preference data."""

from argparse import ArgumentParser, ArgumentTypeError, _ArgumentGroup
from pathlib import Path

from prm_factory.cli.flags import SOURCES, add_engine, add_source, number, section
from prm_factory.curation.options import CurateOptions
from prm_factory.judging.options import JudgeOptions

_PREFERENCES = f"a run folder, or {SOURCES}"
_WHICH_PAIRS = ("all", "best", "extremes")
_OF_A_LIST = "of a list of responses: every two, the best with each other, or the best with the worst"


def add_judges(parser: ArgumentParser, *aliases: str, required: bool = False) -> _ArgumentGroup:
    group = parser.add_argument_group("judges")
    group.add_argument(
        "--judge",
        *aliases,
        dest="judges",
        action="append",
        required=required,
        metavar="MODEL[,NAME=VALUE...]",
        help="repeat it for a panel; NAME is engine, weight, name, key, api, tokenizer, temperature or max_tokens",
    )
    return group


def add_judge(parser: ArgumentParser) -> None:
    add_source(parser, "source", _PREFERENCES)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder to write (default: judged/<name of F>)")
    add_judges(parser, "--model", required=True)
    add = section(parser, "judging", JudgeOptions())
    add("--mode", "compare two at a time and rank, or rate each by a rubric", choices=["pairwise", "rubric"])
    add("--rubric", "a TOML or JSON file with each aspect's criteria; implies --mode rubric", metavar="FILE")
    add("--pairs", _OF_A_LIST, choices=_WHICH_PAIRS)
    add("--opponents", "in a long list, compare each response with this many", type=number(int, 2), metavar="N")
    add("--temperature", "the judges' sampling temperature", type=number(float, 0), metavar="T")
    add("--max-tokens", "new tokens a reply", type=number(int, 1), metavar="N")
    add_engine(parser)


def add_curate(parser: ArgumentParser) -> None:
    add_source(parser, "source", _PREFERENCES)
    parser.add_argument("--out", type=Path, metavar="DIR", help="the folder to write (default: curated/<name of F>)")
    window = {"type": number(float, 0), "nargs": 2, "metavar": ("LOW", "HIGH")}

    add = section(parser, "pairs from lists", CurateOptions())
    add("--pairs", _OF_A_LIST, choices=_WHICH_PAIRS)
    add("--by-aspect", "pair by each aspect's ratings, not by the overall score", action="store_true")

    add = section(parser, "filters", CurateOptions())
    add("--against", "drop prompts that overlap this evaluation set; may be repeated", action="append", metavar="FILE")
    add("--gap", "judged scores: drop smaller gaps, and send larger ones to review", **window)
    add("--length-ratio", "keep pairs whose chosen length over rejected length is in this window", **window)
    add("--normalise-length", "drop pairs that flip when scores are divided by log length", action="store_true")
    add(
        "--similarity",
        "near-duplicates are this alike; 1 drops only exact ones",
        type=number(float, 0.5, 1),
        metavar="J",
    )

    add = section(parser, "selection", CurateOptions())
    add("--top", "keep this share, by the posterior from all margins", type=number(float, 1e-9, 1), metavar="SHARE")
    sizes = {"type": number(float, 0), "nargs": 3, "metavar": ("LARGE", "MEDIUM", "SMALL")}
    add("--mix", "keep margins in these proportions, such as 30 50 20", **sizes)
    add("--margin-edges", "where small and medium margins end (default: thirds of their range)", **window)
    add(
        "--cap",
        "the most pairs for a domain, or for each; may be repeated",
        type=_cap,
        action="append",
        metavar="[DOMAIN=]N",
    )
    add(
        "--domain-field", "where a pair's domain is (default: domain, category, subset, kind or source)", metavar="NAME"
    )

    add = section(parser, "audit", CurateOptions())
    add("--reference-model", "measure the chosen responses' perplexity under this model", metavar="MODEL")
    add("--perplexity-sample", "how many kept pairs it reads", type=number(int, 1), metavar="N")


def _cap(text: str) -> tuple[str | None, int]:
    domain, named, count = text.rpartition("=")
    if not count.isdecimal():
        raise ArgumentTypeError("must be a whole number, or DOMAIN=NUMBER")
    return domain if named else None, int(count)
