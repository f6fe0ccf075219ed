"""Loads the model, and steps its decoder on a worker thread while the event loop goes on."""

import asyncio
import gc
import warnings
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import psutil
import torch
from transformers import AutoModelForCausalLM

from prm_factory.engines.base import Completion, Deliver, Engine, Request
from prm_factory.engines.codec import Codec
from prm_factory.engines.embedded.eager.model import EagerModel
from prm_factory.engines.embedded.jobs import Decoder, Job
from prm_factory.engines.embedded.model import SharedPrefixModel, can_share_prefixes
from prm_factory.engines.embedded.plain import PlainDecoder
from prm_factory.engines.embedded.scheduler import Scheduler
from prm_factory.engines.loading import load_model, positions_of
from prm_factory.engines.options import BATCH_SIZE, EngineOptions
from prm_factory.errors import EngineError

_TRITON_CAPABILITY = (8, 0)  # Ampere


class TorchEngine(Engine):
    def __init__(self, model: str, codec: Codec, options: EngineOptions) -> None:
        # Even loading runs on this thread. A second thread using torch would start a second OpenMP team,
        # and with more threads than cores OpenMP sleeps between operations instead of spinning.
        self._thread = ThreadPoolExecutor(1, "decoder")
        try:
            self._decoder, self.capacity, positions = self._thread.submit(_load, model, options).result()
        except RuntimeError as error:  # such as running out of memory
            raise EngineError(f"cannot start {model!r}: {error}") from None
        limit = positions or codec.context_length
        self.context_length = min(limit, options.context_length or limit)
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


def _load(name: str, options: EngineOptions) -> tuple[Decoder, int, int | None]:
    """The model's decoder, its batch size, and its number of positions."""
    model = load_model(AutoModelForCausalLM, name, options.device, options.dtype).eval()
    device, positions = model.device, positions_of(model)
    shared = _tuned(model, options) if can_share_prefixes(model.config) else None
    batch_size = options.batch_size or (shared.batch_size if shared else BATCH_SIZE)
    budget = int(options.cache_gib * 2**30) if options.cache_gib else _spare_memory(device)
    decoder = Scheduler(shared, batch_size, budget) if shared else PlainDecoder(model, batch_size, budget)
    return decoder, batch_size, positions


def _tuned(model: Any, options: EngineOptions) -> SharedPrefixModel:
    if options.fused_kernels and (fault := _triton_fault(model.device)):
        warnings.warn(f"going on without --fused-kernels: {fault}", stacklevel=1)
    elif options.fused_kernels:
        from prm_factory.engines.embedded.fused.model import FusedModel

        return FusedModel(model)
    if model.device.type == "cpu":
        from prm_factory.engines.embedded.cpu.model import CpuModel, has_kernels_for

        if has_kernels_for(model):
            return CpuModel(model)
    return EagerModel(model)


def _triton_fault(device: torch.device) -> str | None:
    if device.type != "cuda" or torch.cuda.get_device_capability(device) < _TRITON_CAPABILITY:
        return "they need an Ampere GPU or later"
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds Triton's launcher, with a C compiler and Python's headers
    except (ImportError, RuntimeError, AssertionError, CalledProcessError) as error:
        return f"Triton cannot run: {error}"
    return None


def _spare_memory(device: torch.device) -> int:
    """What is left over goes to activations and logits, and on a CPU to other programs."""
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return int(torch.cuda.mem_get_info(device)[0] * 0.7)
    spare = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # absent, or "max", outside a container with a memory limit
        spare = min(spare, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return int(spare * 0.5)
