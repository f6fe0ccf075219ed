"""The `train` command."""

from argparse import Namespace
from functools import partial
from itertools import islice

from prm_factory.cli.console import console, plain, warn
from prm_factory.cli.flags import config_from, default_folder, reading
from prm_factory.engines.choice import needing_extra
from prm_factory.errors import UsageError
from prm_factory.files import PAIRS, PRM, claim, file_in
from prm_factory.training.examples import outcome_examples, process_examples
from prm_factory.training.options import TrainOptions
from prm_tasks.labelled import read_labelled
from prm_tasks.preferences import read_preferences


def run(args: Namespace) -> None:
    options = config_from(args, TrainOptions())
    folder = args.out or default_folder("models", args.source)
    claim(folder, "train", ("config.json", "model.safetensors"), args.source)
    if options.kind == "process":
        solutions = list(islice(read_labelled(file_in(args.source, PRM), **reading(args)), args.limit))
        if options.labels == "soft" and not any(solution.values for solution in solutions):
            raise UsageError("--labels soft needs the values in a run's prm.jsonl")
        examples = partial(process_examples, solutions)
    elif options.labels == "soft" or options.all_steps or options.consensus:
        raise UsageError("--labels, --all-steps and --consensus are about steps, which --kind outcome does not have")
    else:
        rows = islice(read_preferences(file_in(args.source, PAIRS), **reading(args)), args.limit)
        examples = partial(outcome_examples, [row for _, row in rows])
    with needing_extra("train"):
        from prm_factory.training.fitting import fit

        summary = fit(examples, options, folder)
    if summary is None:
        return
    console.print(
        plain(f"Trained on {summary['examples']:,} examples, at a mean loss of {summary['loss']}; wrote {folder}"),
        soft_wrap=True,
    )
    if lost := summary.get("steps_past_max_length") or summary.get("pairs_past_max_length"):
        warn(f"{lost:,} labels lie past --max-length, and were left out")
    if summary.get("steps_below_half") in (0, summary.get("steps", 0)):
        warn("the labels are all of one kind, so the model cannot learn to tell steps apart")
