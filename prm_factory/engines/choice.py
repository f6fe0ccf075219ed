"""Pick an engine and start it. Each engine's libraries are imported only when it is picked."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from importlib.util import find_spec

from prm_factory.engines.base import Engine
from prm_factory.engines.codec import Codec
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UsageError


def engine_kind(options: EngineOptions) -> str:
    """One of server, vllm and torch, which are also the names of the extras that install them."""
    if options.is_url:
        return "server"
    if options.engine != "auto":
        return options.engine
    if options.device != "cpu" and find_spec("vllm"):
        import torch

        if torch.cuda.is_available():
            return "vllm"
    return "torch"


@contextmanager
def needing_extra(extra: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise UsageError(f"{error.name} is not installed; install prm-factory with its `{extra}` extra") from None


def load_codec(name: str, options: EngineOptions, chat: bool = True, today: date | None = None) -> Codec:
    with needing_extra(engine_kind(options)):
        return Codec.load(name, chat, today)


async def start_engine(model: str, codec: Codec, options: EngineOptions) -> Engine:
    kind = engine_kind(options)
    with needing_extra(kind):
        if kind == "server":
            from prm_factory.engines.server import ServerEngine

            return await ServerEngine.connect(model, codec, options)
        if kind == "vllm":
            from prm_factory.engines.vllm import VllmEngine

            return VllmEngine(model, options)
        from prm_factory.engines.embedded.engine import TorchEngine

        return TorchEngine(model, codec, options)
