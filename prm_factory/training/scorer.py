"""Scores solutions with a trained process or outcome model."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoModelForTokenClassification

from prm_factory.engines.codec import load_tokenizer
from prm_factory.engines.loading import load_model, positions_of
from prm_factory.errors import UsageError
from prm_factory.training.encoding import Encoded, encode

_CPU_BATCH_TOKENS, _GPU_BATCH_TOKENS = 1 << 10, 1 << 14


class Scorer:
    def __init__(self, name: str) -> None:
        try:
            config: Any = AutoConfig.from_pretrained(name)
        except (OSError, ValueError) as error:
            raise UsageError(f"cannot load the model {name!r}: {error}") from None
        head = "".join(config.architectures or ()).rpartition("For")[2], config.num_labels
        # Any other model would be given a new, random head, and its scores would look real.
        if head not in (("TokenClassification", 2), ("SequenceClassification", 1)):
            raise UsageError(f"{name!r} is not a reward model; make one with `train`")
        self.scores_steps = head[0] == "TokenClassification"
        kind = AutoModelForTokenClassification if self.scores_steps else AutoModelForSequenceClassification
        self._tokenizer, self._model = load_tokenizer(name), load_model(kind, name).eval()
        self._max_length = positions_of(self._model) or self._tokenizer.model_max_length

    def score(self, solutions: Sequence[tuple[str, Sequence[str]]]) -> list[list[float | None]]:
        """For each problem and its steps, the chance that each step is sound; None past the model's context.

        An outcome model is given each solution as one step, and its score is the sigmoid of the reward.
        """
        encoded = [encode(self._tokenizer, problem, steps, self._max_length) for problem, steps in solutions]
        scores: list[list[float | None]] = [[None] * len(steps) for _, steps in solutions]
        for places in self._batches(encoded):
            for place, found in zip(places, self._run([encoded[place] for place in places]), strict=True):
                scores[place][: len(found)] = found
        return scores

    def _batches(self, encoded: Sequence[Encoded]) -> Iterator[list[int]]:
        """Of like lengths, so that little is padding."""
        budget = _CPU_BATCH_TOKENS if self._model.device.type == "cpu" else _GPU_BATCH_TOKENS
        longest_first = iter(
            sorted((p for p, e in enumerate(encoded) if e.ends), key=lambda p: -len(encoded[p].tokens))
        )
        for first in longest_first:
            yield [first, *islice(longest_first, max(0, budget // len(encoded[first].tokens) - 1))]

    @torch.inference_mode()
    def _run(self, batch: list[Encoded]) -> list[list[float]]:
        rows = [torch.tensor(found.tokens, device=self._model.device) for found in batch]
        tokens = pad_sequence(rows, batch_first=True, padding_value=self._model.config.pad_token_id or 0)
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        logits = self._model(input_ids=tokens, attention_mask=mask).logits.double()
        if not self.scores_steps:
            return list(logits.sigmoid().tolist())
        return [row[found.ends].softmax(-1)[:, 1].tolist() for row, found in zip(logits, batch, strict=True)]
