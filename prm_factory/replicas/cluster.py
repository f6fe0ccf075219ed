"""Joins or starts a Ray cluster, and shares it out among replicas."""

import logging
import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any

from prm_factory.engines.options import EngineOptions
from prm_factory.errors import FactoryError, UsageError
from prm_factory.replicas.base import Replica
from prm_verifiers import Verifier

LOCAL = "local"

_SPREAD: dict[str, Any] = {"scheduling_strategy": "SPREAD"}


@contextmanager
def ray_replicas(
    address: str, count: int | None, new_verifier: Callable[[], Verifier], engines: Sequence[EngineOptions]
) -> Iterator[list[Replica]]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if address == LOCAL:  # Ray's ports run code for whoever reaches them. This keeps a cluster on loopback.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    from prm_factory.replicas.actors import RayReplica

    try:
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise FactoryError(f"cannot use the Ray cluster at {address}: {error}") from None
    try:
        count, resources = placement([node["Resources"] for node in ray.nodes() if node["Alive"]], count, engines)
        yield [
            RayReplica(n, new_verifier, options, resources) for n, options in zip(range(1, count + 1), cycle(engines))
        ]
    finally:
        ray.shutdown()


def placement(
    nodes: Sequence[dict[str, float]], count: int | None, engines: Sequence[EngineOptions]
) -> tuple[int, dict[str, Any]]:
    """How many replicas, and what each reserves. One that could never be placed would be waited for without end."""
    options = engines[0]
    has_gpus = not options.is_url and options.device != "cpu" and any(node.get("GPU") for node in nodes)
    kind, each = ("GPU", options.tensor_parallel) if has_gpus else ("CPU", 1)
    places = [room for node in nodes if (room := int(node.get(kind, 0)) // each)]
    count = count or (sum(places) if has_gpus else max(len(places), len(engines)))
    if not 0 < count <= sum(places):
        raise UsageError(f"the Ray cluster has {kind}s for {sum(places)} replicas, not {max(count, 1)}")
    if count < len(engines):
        raise UsageError(f"{len(engines)} --engine URLs need as many replicas, not {count}")
    # On CPUs, Ray gives an actor as many threads as it reserves.
    threads = max(1, min(places) // math.ceil(count / len(places)))
    return count, ({"num_gpus": each, "num_cpus": 0} if has_gpus else {"num_cpus": threads}) | _SPREAD
