"""Where and how a model runs. None of it changes what is sampled, so a run may resume with other options."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class EngineOptions:
    engine: str = "auto"  # auto, torch, vllm or a URL
    device: str = "auto"
    dtype: str = "auto"
    batch_size: int = 256
    cache_gib: float | None = None
    tensor_parallel: int = 1
    context_length: int | None = None
    concurrency: int = 32
    retries: int = 6
