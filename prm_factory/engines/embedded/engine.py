"""Loads the model, and steps its decoder on a worker thread while the event loop goes on."""

import asyncio
import gc
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from transformers import AutoModelForCausalLM

from prm_factory.engines.base import Completion, Deliver, Engine, Request
from prm_factory.engines.codec import Codec
from prm_factory.engines.embedded.jobs import Decoder, Job
from prm_factory.engines.embedded.model import SharedPrefixModel, can_share_prefixes
from prm_factory.engines.embedded.plain import PlainDecoder
from prm_factory.engines.embedded.scheduler import Scheduler
from prm_factory.engines.loading import load_model, positions_of
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError


class TorchEngine(Engine):
    def __init__(self, model: str, codec: Codec, options: EngineOptions) -> None:
        # Even loading runs on this thread. A second thread using torch would start a second OpenMP team,
        # and with more threads than cores OpenMP sleeps between operations instead of spinning.
        self._thread = ThreadPoolExecutor(1, "decoder")
        try:
            self._decoder, positions = self._thread.submit(_load, model, options).result()
        except RuntimeError as error:  # such as running out of memory
            raise EngineError(f"cannot start {model!r}: {error}") from None
        limit = positions or codec.context_length
        self.context_length = min(limit, options.context_length or limit)
        self.capacity = options.batch_size
        self._codec = codec
        self._arrivals: list[Job] = []
        self._inboxes: dict[Job, asyncio.Queue[list[Completion] | EngineError]] = {}
        self._driver: asyncio.Task[None] | None = None
        self._failure: EngineError | None = None

    async def generate(self, request: Request, deliver: Deliver) -> None:
        if self._failure:
            raise self._failure
        job = Job(request, self._codec.decode)
        inbox = self._inboxes[job] = asyncio.Queue()
        self._arrivals.append(job)
        if self._driver is None or self._driver.done():
            self._driver = asyncio.create_task(self._drive())
        try:
            remaining = len(request.seeds)
            while remaining:
                if isinstance(news := await inbox.get(), EngineError):
                    raise news
                deliver(news)
                remaining -= len(news)
        finally:
            job.cancelled = True
            del self._inboxes[job]

    async def close(self) -> None:
        if self._driver:
            self._driver.cancel()
        self._thread.shutdown()
        del self._decoder  # a judge may be next to need the memory
        gc.collect()
        torch.cuda.empty_cache()

    async def _drive(self) -> None:
        """The decoder is touched here only between its steps, so it needs no lock."""
        try:
            while self._arrivals or self._decoder.busy:
                for job in self._arrivals:
                    self._decoder.add(job)
                self._arrivals.clear()
                by_job = defaultdict(list)
                for job, ended in await asyncio.wrap_future(self._thread.submit(self._decoder.step)):
                    by_job[job].append(ended)
                for job in by_job.keys() & self._inboxes.keys():
                    self._inboxes[job].put_nowait(by_job[job])
        except Exception as error:  # whatever it is, every waiting caller must hear of it
            self._failure = EngineError(f"the torch engine failed: {error!r}")
            self._failure.__cause__ = error
            for inbox in self._inboxes.values():
                inbox.put_nowait(self._failure)


def _load(name: str, options: EngineOptions) -> tuple[Decoder, int | None]:
    """The model's decoder, and its number of positions."""
    model = load_model(AutoModelForCausalLM, name, options.device, options.dtype).eval()
    device, positions = model.device, positions_of(model)
    if not can_share_prefixes(model.config):
        return PlainDecoder(model, options.batch_size), positions
    shared = SharedPrefixModel(model)
    budget = int(options.cache_gib * 2**30) if options.cache_gib else _spare_memory(device)
    return Scheduler(shared, options.batch_size, budget), positions


def _spare_memory(device: torch.device) -> int:
    """What is left over goes to activations and logits, and on a CPU to other programs."""
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0] * 0.7)
    spare = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # absent, or "max", outside a container with a memory limit
        spare = min(spare, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return int(spare * 0.5)
