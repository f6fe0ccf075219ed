"""The `regrade` command."""

import asyncio
from argparse import Namespace
from dataclasses import asdict

from prm_factory.cli.checking import verifier_for
from prm_factory.cli.config import save_config
from prm_factory.cli.console import warn
from prm_factory.cli.display import show_outputs
from prm_factory.cli.flags import config_from
from prm_factory.report.folders import write_report
from prm_factory.runs.grading import regrade
from prm_factory.runs.outputs import write_outputs
from prm_factory.runs.store import open_store


def run(args: Namespace) -> None:
    with open_store(args.folder) as store:
        store.set_settings(settings := config_from(args, store.settings))
        store.set_pairing(pairing := config_from(args, store.pairing))
        save_config(args.folder, asdict(settings) | asdict(pairing))
        with verifier_for(settings, args) as verifier:
            asyncio.run(regrade(store, verifier, lambda task, why: warn(f"task {task.id} keeps its verdicts: {why}")))
        outputs = write_outputs(store, args.folder, pairing)
        show_outputs(outputs, args.folder, write_report(args.folder))
