"""Load a transformers model onto the best device, in the best type."""

from typing import Any

import torch
from transformers.utils import logging

from prm_factory.errors import UsageError


def load_model(kind: Any, name: str, device: str = "auto", dtype: str = "auto", **config: Any) -> Any:
    """`kind` is one of transformers' Auto classes."""
    place = device_for(device)
    logging.disable_progress_bar()
    try:
        model = kind.from_pretrained(
            name, dtype=best_dtype(place) if dtype == "auto" else getattr(torch, dtype), **config
        )
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot load the model {name!r}: {error}") from None
    return model.to(place)


def positions_of(model: Any) -> int | None:
    return getattr(model.config.get_text_config(), "max_position_embeddings", None)


def device_for(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda: torch sees no CUDA device")
    return torch.device(name)


def best_dtype(device: torch.device) -> torch.dtype:
    """Emulated bfloat16 is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32
