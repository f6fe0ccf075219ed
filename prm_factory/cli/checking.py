"""The verifier that a command asks for."""

import sys
from argparse import Namespace

from prm_factory.runs.settings import Settings
from prm_sandbox import Limits
from prm_sandbox.flags import sandbox_options
from prm_verifiers import Verifier


def verifier_for(settings: Settings, args: Namespace, announce: bool = True) -> Verifier:
    """The settings decide verdicts, and a run keeps them. Where code runs and what may be imported, it does not."""
    return Verifier(
        sandbox_options(args),
        Limits(settings.cpu_seconds, None, settings.memory_mb, settings.output_mb),
        databases=settings.databases,
        sql_rules=settings.sql_rules,
        model_modules=args.model_module,
        on_open=lambda sandbox: print(f"Sandbox: {sandbox.description}", file=sys.stderr) if announce else None,
    )
