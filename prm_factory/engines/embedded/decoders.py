"""Loads a model into the fastest decoder that it and the device allow, within the memory that is free."""

import warnings
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError
from typing import Any

import psutil
import torch
from transformers import AutoModelForCausalLM

from prm_factory.engines.embedded.eager.model import EagerModel
from prm_factory.engines.embedded.jobs import Decoder
from prm_factory.engines.embedded.model import SharedPrefixModel, can_share_prefixes
from prm_factory.engines.embedded.plain import PlainDecoder
from prm_factory.engines.embedded.scheduler import Scheduler
from prm_factory.engines.loading import load_model, positions_of
from prm_factory.engines.options import BATCH_SIZE, EngineOptions

_TRITON_CAPABILITY = (8, 0)  # Ampere
# Shares of the free memory. The rest goes to activations, and on a CPU to other programs.
_CACHE_SHARES = {"cuda": 0.7, "cpu": 0.5}
_LOGITS_SHARE = 0.1


def load_decoder(name: str, options: EngineOptions) -> tuple[Decoder, int, int | None]:
    """The model's decoder, its batch size, and its number of positions."""
    model = load_model(AutoModelForCausalLM, name, options.device, options.dtype).eval()
    device, positions = model.device, positions_of(model)
    row_bytes = model.config.get_text_config().vocab_size * model.dtype.itemsize
    shared = _tuned(model, options) if can_share_prefixes(model.config) else None
    free = _free_memory(device)
    rows_that_fit = max(1, int(free * _LOGITS_SHARE) // row_bytes)
    batch_size = options.batch_size or min(shared.batch_size if shared else BATCH_SIZE, rows_that_fit)
    budget = int(options.cache_gib * 2**30 if options.cache_gib else free * _CACHE_SHARES[device.type])
    decoder = Scheduler(shared, batch_size, budget) if shared else PlainDecoder(model, batch_size, budget)
    return decoder, batch_size, positions


def _tuned(model: Any, options: EngineOptions) -> SharedPrefixModel:
    if model.device.type == "cpu":
        from prm_factory.engines.embedded.cpu.model import CpuModel, has_kernels_for

        if has_kernels_for(model):
            return CpuModel(model)
    elif options.fused_kernels and _runs_triton(model.device):
        from prm_factory.engines.embedded.fused.model import FusedModel

        return FusedModel(model)
    return EagerModel(model)


def _runs_triton(device: torch.device) -> bool:
    if torch.version.hip or torch.cuda.get_device_capability(device) < _TRITON_CAPABILITY:
        return False
    try:
        from triton.runtime import driver

        driver.active.get_current_target()  # builds Triton's launcher
    except (ImportError, RuntimeError, AssertionError, CalledProcessError) as error:
        warnings.warn(f"sampling is slow without Triton, a C compiler and Python's headers: {error}", stacklevel=1)
        return False
    return True


def _free_memory(device: torch.device) -> int:
    if device.type == "cuda":
        torch.cuda.empty_cache()
        return torch.cuda.mem_get_info(device)[0]
    free = psutil.virtual_memory().available
    with suppress(OSError, ValueError):  # absent, or "max", outside a container with a memory limit
        free = min(free, int(Path("/sys/fs/cgroup/memory.max").read_text()) - psutil.Process().memory_info().rss)
    return free
