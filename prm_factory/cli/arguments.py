"""The commands, each with its flags."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from prm_factory.cli.config import with_config
from prm_factory.cli.flags.preferences import add_curate, add_judge
from prm_factory.cli.flags.runs import add_checking, add_export, add_regrade, add_rollout, add_verify
from prm_factory.cli.flags.training import add_evaluate, add_score, add_train
from prm_sandbox.flags import add_sandbox_flags
from prm_sandbox.service.settings import add_service_flags


def parse_arguments(words: Sequence[str]) -> Namespace:
    parser = ArgumentParser("prm-factory", description="A process-reward and verifiable-reward data factory.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, job: str) -> ArgumentParser:
        own = commands.add_parser(name, help=job, description=job, allow_abbrev=False)
        own.add_argument("--config", metavar="FILE", help="a TOML file of flags, such as k = 64; typed flags win")
        return own

    add_rollout(command("rollout", "sample solutions, label their steps by Monte Carlo rollouts, and pair them"))
    add_verify(command("verify", "print a verdict for each row's response, as JSON lines in input order"))
    add_regrade(command("regrade", "verify and label a stored run again, without a model"))
    add_export(command("export", "write runs in a trainer's format, without a model"))
    report = command("report", "write report.html again, for a run or for the output of `curate`")
    report.add_argument("folder", type=Path, metavar="DIR")
    add_judge(command("judge", "have language models compare or rate responses, and report their biases"))
    add_curate(command("curate", "filter, select and audit preference pairs"))
    add_train(command("train", "train a process reward model on step labels, or an outcome model on pairs"))
    add_evaluate(command("evaluate", "measure a run's labels, a judge or a process model against true labels"))
    add_score(command("score", "score solutions with a reward model, and compare best-of-n with majority vote"))

    serve = command("serve", "the sandbox service, with routes that verify batches and give rewards")
    add_service_flags(serve)
    add_checking(serve)

    add_sandbox_flags(command("doctor", "show which sandboxes and engines work on this machine"))
    if words and words[0] in commands.choices:
        words = [words[0], *with_config(commands.choices[words[0]], words[1:])]
    return parser.parse_args(words)
