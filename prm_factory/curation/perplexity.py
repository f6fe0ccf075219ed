"""How unlikely chosen responses are under the model that will be trained."""

import math
from collections.abc import Iterable
from statistics import median
from typing import Any

import torch
from transformers import AutoModelForCausalLM

from prm_factory.engines.codec import Codec
from prm_factory.engines.loading import load_model, positions_of
from prm_factory.errors import UnusablePrompt
from prm_factory.stats import Share
from prm_tasks.conversations import content_of, said

_HIGH = 100
_MOST_TOKENS = 4096  # each has a row of logits


class Reference:
    def __init__(self, name: str) -> None:
        self._codec = Codec.load(name)
        self._model = load_model(AutoModelForCausalLM, name).eval()
        self._room = min(positions_of(self._model) or _MOST_TOKENS, _MOST_TOKENS)

    def audit(self, pairs: Iterable[dict[str, Any]]) -> dict[str, Any]:
        measured = [self._perplexity(pair) for pair in pairs]
        found = [value for value in measured if value is not None]
        return {
            "over_100": Share(sum(value > _HIGH for value in found), len(found)).as_record(),
            "median": round(median(found), 2) if found else None,
            "unmeasured": len(measured) - len(found),
        }

    @torch.inference_mode()
    def _perplexity(self, pair: dict[str, Any]) -> float | None:
        """Of the response's tokens alone, given the prompt, for as many as fit."""
        try:
            prompt = self._codec.prompt(
                [{"role": turn["role"], "content": content_of(turn)} for turn in pair["prompt"]]
            )
        except UnusablePrompt:
            return None
        if not (response := self._codec.continuation(said(pair["chosen"]))[: max(0, self._room - len(prompt))]):
            return None
        tokens = torch.tensor([prompt + response], device=self._model.device)
        logits = self._model(input_ids=tokens[:, :-1], use_cache=False).logits[0, -len(response) :]
        return math.exp(min(torch.nn.functional.cross_entropy(logits.float(), tokens[0, -len(response) :]).item(), 700))
