"""The `regrade` command."""

from argparse import Namespace
from dataclasses import replace

from prm_factory.cli.display import show_outputs
from prm_factory.runs.grading import regrade
from prm_factory.runs.outputs import write_outputs
from prm_factory.runs.store import open_store


def run(args: Namespace) -> None:
    with open_store(args.folder) as store:
        if args.rule:
            store.set_settings(replace(store.settings, rule=args.rule))
        regrade(store)
        outputs = write_outputs(store, args.folder)
    show_outputs(outputs, args.folder)
