"""Where and how a model runs. None of it changes what is sampled, so a run may resume with other options."""

from dataclasses import dataclass

BATCH_SIZE = 256
_SCHEMES = ("http://", "https://")


@dataclass(frozen=True, slots=True)
class EngineOptions:
    engine: str = "auto"  # auto, torch, vllm or a URL
    device: str = "auto"
    dtype: str = "auto"
    batch_size: int | None = None  # the engine chooses
    fused_kernels: bool = True
    own_process: bool = False
    cache_gib: float | None = None
    tensor_parallel: int = 1
    context_length: int | None = None
    concurrency: int = 32
    retries: int = 6
    key_variables: tuple[str, ...] = ("PRM_FACTORY_API_KEY", "OPENAI_API_KEY")  # the first that is set goes to a URL

    @property
    def is_url(self) -> bool:
        return self.engine.startswith(_SCHEMES)


def is_engine(text: str) -> bool:
    return text in ("auto", "vllm", "torch") or text.startswith(_SCHEMES)
