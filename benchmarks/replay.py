"""Replays the searching budgets on the rollouts of a finished `--budget full` run, and compares labels and tokens.

The real command runs in a new folder, on an engine that hands back the stored samples.
"""

import argparse
import asyncio
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import AsyncMock, Mock, patch

from prm_factory.engines.base import Completion, Engine
from prm_factory.engines.codec import Codec
from prm_factory.replicas.local import LocalReplica
from prm_factory.runs.job import Job
from prm_factory.runs.records import prm_records
from prm_factory.runs.results import result_of
from prm_factory.runs.store import open_store
from prm_factory.valuation.prefixes import Prefix
from prm_verifiers import Verifier


class Replay(Engine):
    context_length, capacity = 8192, 256

    def __init__(self, store):
        self.store, self.tokens = store, 0
        self.codec = Codec.load(store.settings.tokenizer or store.settings.model)

    async def generate(self, request, deliver):
        [prefix] = self.store.prefix_ids([Prefix(request.prompt, "")]).values()
        stored = self.store.generations(prefix, self.store.settings.k)
        wanted = [stored[sample] for sample in request.seeds]
        self.tokens += sum(found.token_count for found in wanted)
        deliver([Completion(g.sample, g.tokens or self.codec.continuation(g.text), g.finished) for g in wanted])

    async def close(self):
        pass


def records_of(store):
    return [record for stored in store.tasks() for record in prm_records(result_of(store, stored, store.settings))]


async def replayed(full, **changes):
    engine = Replay(full)
    with (
        tempfile.TemporaryDirectory() as folder,
        open_store(Path(folder), create=True) as store,
        Verifier() as verifier,
    ):
        count = store.begin(replace(full.settings, **changes), (stored.task for stored in full.tasks()))
        job = Job(store, count, [LocalReplica(verifier)], Mock())
        with patch("prm_factory.replicas.local.start_engine", AsyncMock(return_value=engine)):
            await job.start()
        await job.finish()
        return records_of(store), engine.tokens


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    with open_store(parser.parse_args().run) as store:
        full, spent = records_of(store), store.generation_totals(0)[0]
        wrong = [record for record in full if record["passed"] is False]
        placed = sum(record["first_error"] is not None for record in wrong)
        print(f"full: {spent:,} tokens; {len(full)} solutions, {len(wrong)} wrong, {placed} with a placed first error")
        budgets = {"adaptive": {"budget": "adaptive"}, "bisect": {"budget": "bisect", "rule": "any"}}
        for name, changes in budgets.items():
            records, tokens = asyncio.run(replayed(store, **changes))
            errors, steps = Counter(), Counter()
            for theirs, ours in zip(full, records, strict=True):
                if theirs["passed"] is False and theirs["first_error"]:
                    errors[
                        "same"
                        if ours["first_error"] == theirs["first_error"]
                        else "other"
                        if ours["first_error"]
                        else "none"
                    ] += 1
                for one, other in zip(theirs["steps"][:-1], ours["steps"][:-1], strict=True):
                    if one["label"] != "uncertain":
                        steps[
                            "same"
                            if one["label"] == other["label"]
                            else "uncertain"
                            if other["label"] == "uncertain"
                            else "opposite"
                        ] += 1
            print(f"{name}: {tokens:,} tokens, {spent / tokens:.1f}x fewer; where `full` is sure,")
            print(f"    first errors: {dict(errors)}\n    steps but the last: {dict(steps)}")


if __name__ == "__main__":
    main()
