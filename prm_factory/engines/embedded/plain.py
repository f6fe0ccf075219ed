"""Decoding for any other architecture: one prompt at a time, with the model's own cache."""

from collections import deque
from collections.abc import Iterator
from inspect import signature
from typing import Any

import torch

from prm_factory.engines.base import Completion
from prm_factory.engines.embedded.jobs import Ended, Job, Sample
from prm_factory.engines.embedded.sampler import checked, draw

_BATCH_TOKENS = 1 << 15  # whatever the budget, which leaves out recurrent states and activations


class PlainDecoder:
    def __init__(self, model: Any, batch_size: int, budget_bytes: int) -> None:
        self._model, self._batch_size = model, batch_size
        self._batches: deque[Iterator[Ended]] = deque()
        accepted = signature(model.forward).parameters
        self._cache_name = next((name for name in ("cache", "cache_params") if name in accepted), "past_key_values")
        self._options = {"logits_to_keep": 1} if "logits_to_keep" in accepted else {}
        self._most_tokens = min(_BATCH_TOKENS, budget_bytes // max(1, self._token_bytes()))

    @property
    def busy(self) -> bool:
        return bool(self._batches)

    def add(self, job: Job) -> None:
        longest = len(job.request.prompt) + job.request.sampling.max_tokens  # each row has a copy of the prompt
        size = max(1, min(self._batch_size, self._most_tokens // longest))
        self._batches += (self._decode(job, samples) for samples in job.batches(size))

    @torch.inference_mode()
    def step(self) -> Ended:
        ended = next(self._batches[0], None)
        if ended is None:
            self._batches.popleft()
        return ended or []

    @torch.inference_mode()
    def _token_bytes(self) -> int:
        """Of its keys and values. They are measured, since each architecture has its own config."""
        output = self._model(input_ids=torch.zeros(1, 1, dtype=torch.long, device=self._model.device), use_cache=True)
        layers = getattr(output.get(self._cache_name), "layers", ())
        states = (getattr(layer, name, None) for layer in layers for name in ("keys", "values"))
        return sum(state.nbytes for state in states if state is not None)

    def _decode(self, job: Job, samples: list[Sample]) -> Iterator[Ended]:
        device = self._model.device
        tails: dict[Sample, list[int]] = {sample: [] for sample in samples}
        inputs, cache = torch.tensor([job.request.prompt], device=device), None
        rows = torch.zeros(len(samples), dtype=torch.long, device=device)  # the prompt is read once for all
        while tails and not job.cancelled:
            output = self._model(input_ids=inputs, use_cache=True, **{self._cache_name: cache}, **self._options)
            uniforms = torch.tensor([sample.random.random() for sample in tails], dtype=torch.float64, device=device)
            tokens = draw(output.logits[:, -1], rows, uniforms, job.request.sampling)
            ended: Ended = []
            going = []
            for index, (sample, token) in enumerate(zip(list(tails), checked(tokens.tolist()), strict=True)):
                tails[sample].append(token)
                if (finished := job.ending(tails[sample])) is None:
                    going.append(index)
                else:
                    ended.append((job, Completion(sample.number, tuple(tails.pop(sample)), finished)))
            cache = output[self._cache_name]
            if going and rows[going].tolist() != list(range(len(inputs))):
                cache.reorder_cache(rows[going])
            inputs, rows = tokens[going, None], torch.arange(len(going), device=device)
            yield ended
