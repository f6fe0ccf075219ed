"""The verifier that a command's flags ask for."""

import sys
from argparse import Namespace

from prm_sandbox.flags import sandbox_limits, sandbox_options
from prm_verifiers import Verifier


def verifier_from(args: Namespace) -> Verifier:
    return Verifier(
        sandbox_options(args),
        sandbox_limits(args),
        lambda sandbox: print(f"Sandbox: {sandbox.description}", file=sys.stderr),
    )
