"""The flags of the commands that train, use and measure reward models."""

from argparse import ArgumentParser
from pathlib import Path

from prm_factory.cli.flags import SOURCES, add_engine, add_source, number, section
from prm_factory.cli.flags.preferences import add_judges
from prm_factory.cli.flags.runs import add_checking, add_splitting
from prm_factory.training.options import TrainOptions


def add_train(parser: ArgumentParser) -> None:
    add_source(parser, "source", f"a run folder, or {SOURCES}, with step labels or pairs")
    parser.add_argument("--out", type=Path, metavar="DIR", help="the model's folder (default: models/<name of F>)")
    positive = number(int, 1)
    add = section(parser, "training", TrainOptions())
    add("--model", "the Hugging Face model or folder to start from", required=True)
    add("--kind", "score each step, or whole responses by Bradley-Terry", choices=["process", "outcome"])
    add("--labels", "learn each step's label, or its share of successful rollouts", choices=["hard", "soft"])
    add("--all-steps", "go on after a solution's first error", action="store_true")
    add("--consensus", "use only solutions on which the rollouts and the judges agree", action="store_true")
    add(
        "--lora", "train adapters of this rank (16), and merge them", type=positive, nargs="?", const=16, metavar="RANK"
    )
    add("--epochs", "passes over the data", type=number(float, 1e-6), metavar="N")
    add("--learning-rate", "2e-5, or 2e-4 with --lora", type=number(float, 1e-12), metavar="R")
    add("--batch-size", "for each device", type=positive, metavar="N")
    add("--accumulate", "batches in each update", type=positive, metavar="N")
    add("--max-length", "tokens; later steps and longer pairs are left out", type=positive, metavar="N")
    add("--save-memory", "compute activations again in the backward pass", action="store_true")
    add("--seed", "for the new weights and the order of the data", type=number(int, 0, 2**32 - 1), metavar="S")


def add_score(parser: ArgumentParser) -> None:
    add_source(parser, "source", f"a run folder, or {SOURCES}; each row has a problem and responses or steps")
    parser.add_argument("--prm", "--model", required=True, metavar="MODEL", help="a model from `train`")
    parser.add_argument(
        "--aggregate",
        choices=["min", "product", "mean", "last"],
        default="min",
        help="of a solution's steps (default: min)",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="write scores.jsonl and summary.json, not stdout")
    add_splitting(parser)("--instruction", "as in the run that the model was trained on", metavar="TEXT")
    add_checking(parser)


def add_evaluate(parser: ArgumentParser) -> None:
    add_source(parser, "source", "the true labels, in ProcessBench's or PRM800K's format, or a run folder")
    parser.add_argument("--run", metavar="DIR", help="evaluate the labels of this run, made from the same solutions")
    parser.add_argument("--prm", metavar="MODEL", help="evaluate a process model from `train`")
    parser.add_argument(
        "--threshold",
        type=number(float, 0, 1),
        default=0.5,
        metavar="P",
        help="a step scored lower is wrong (default: 0.5)",
    )
    add_judges(parser).add_argument(
        "--out", type=Path, metavar="DIR", help="where their replies are kept (default: judged/<name of F>)"
    )
    add_engine(parser)
