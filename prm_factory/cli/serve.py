"""The `serve` command."""

from argparse import Namespace

from prm_factory.cli.checking import verifier_for
from prm_factory.cli.flags import config_from
from prm_factory.errors import UsageError
from prm_factory.rewards.service import RewardService
from prm_factory.runs.settings import Settings
from prm_sandbox.service.server import serve
from prm_sandbox.service.settings import service_settings


def run(args: Namespace) -> None:
    try:
        settings = service_settings(args)
    except ValueError as error:
        raise UsageError(str(error)) from None
    with verifier_for(config_from(args, Settings()), args, announce=False) as verifier:
        serve(RewardService(verifier, settings, args.scratch_mb))
