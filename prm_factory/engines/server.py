"""Any OpenAI-compatible /v1/completions server."""

import asyncio
import re
from typing import Any, Self

from prm_factory.engines.base import Completion, Deliver, Engine, Request, Tokens
from prm_factory.engines.codec import Codec
from prm_factory.engines.endpoint import FINISHED, Endpoint, Refused, Unavailable
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError

_MOST_SAMPLES_A_REQUEST = 64


class ServerEngine(Engine):
    def __init__(self, model: str, codec: Codec, options: EngineOptions) -> None:
        self._model, self._codec, self._endpoint = model, codec, Endpoint(options)
        self._slots = asyncio.Semaphore(options.concurrency)
        self._most_samples = _MOST_SAMPLES_A_REQUEST
        self._unknown_fields: set[str] = set()
        self._tokenizer_agrees = False
        self.context_length = options.context_length or codec.context_length
        self.capacity = options.concurrency * _MOST_SAMPLES_A_REQUEST

    @classmethod
    async def connect(cls, model: str, codec: Codec, options: EngineOptions) -> Self:
        engine = cls(model, codec, options)
        try:
            listed = (await engine._endpoint.call("models")).get("data") or []
        except (Unavailable, Refused):  # the route is optional, and the first completion reports a dead server
            listed = []
        for entry in listed:
            if entry.get("id") == model and entry.get("max_model_len") and not options.context_length:
                engine.context_length = entry["max_model_len"]
        return engine

    async def generate(self, request: Request, deliver: Deliver) -> None:
        await self._draw(request, list(request.seeds), deliver)

    async def close(self) -> None:
        await self._endpoint.close()

    async def _draw(self, request: Request, samples: list[int], deliver: Deliver) -> None:
        while 0 < len(samples) <= self._most_samples:
            async with self._slots:
                completions = await self._complete(request, samples)
            if completions:
                deliver(completions)
            samples = sorted(set(samples) - {completion.sample for completion in completions})
        async with asyncio.TaskGroup() as group:
            for start in range(0, len(samples), self._most_samples):
                group.create_task(self._draw(request, samples[start : start + self._most_samples], deliver))

    async def _complete(self, request: Request, samples: list[int]) -> list[Completion]:
        """Some of the samples. None means that the request must change, in a way now known, and go again."""
        if len(samples) > self._most_samples:  # the limit was learnt while this request waited
            return []
        extensions = {name: value for name, value in _extensions(request).items() if name not in self._unknown_fields}
        body = {"model": self._model, **_standard_fields(request, samples), **extensions}

        try:
            return await self._endpoint.post("completions", body, lambda reply: self._read(reply, samples))
        except Refused as error:
            self._adapt(str(error), body, extensions)
            return []

    def _adapt(self, refusal: str, body: dict[str, Any], extensions: dict[str, Any]) -> None:
        """Learn the server's limits from a refusal, or give up."""
        named = {name for name in extensions if name in refusal}
        if body.get("top_k", -1) != -1:
            named.discard("top_k")  # dropping a filter that the user asked for would change the distribution
        if named and re.search(r"unrecognized|unknown|unexpected|extra|unsupported", refusal, re.I):
            self._unknown_fields |= named
        elif body["n"] > 1 and refusal.startswith(("HTTP 400", "HTTP 413", "HTTP 422")):
            self._most_samples = min(self._most_samples, body["n"] // 2)
        else:
            raise self._endpoint.failure(refusal)

    def _read(self, reply: dict[str, Any], samples: list[int]) -> list[Completion]:
        """A choice that the server aborted is left out, and so is asked for again."""
        choices = sorted(reply["choices"], key=lambda choice: choice.get("index", 0))
        completions = [
            Completion(sample, self._tokens(choice), FINISHED[choice["finish_reason"]])
            for sample, choice in zip(samples, choices, strict=False)
            if choice["finish_reason"] in FINISHED
        ]
        if not completions:
            raise Unavailable(f"no choice finished: {[choice['finish_reason'] for choice in choices[:3]]}")
        if len(choices) < len(samples):  # some servers cap n without a word
            self._most_samples = min(self._most_samples, len(choices))
        return completions

    def _tokens(self, choice: dict[str, Any]) -> Tokens:
        if not choice.get("token_ids"):
            return self._codec.continuation(choice["text"].encode(errors="replace").decode())
        tokens = tuple(choice["token_ids"])
        if not self._tokenizer_agrees and len(said := _letters(choice["text"])[:20]) == 20:
            if not any(said in _letters(self._codec.decode(tokens, skip)) for skip in (False, True)):
                raise EngineError(f"{self._endpoint.name} uses another tokenizer; name its model's with --tokenizer")
            self._tokenizer_agrees = True
        return tokens


def _standard_fields(request: Request, samples: list[int]) -> dict[str, Any]:
    return {
        "prompt": request.prompt,
        "n": len(samples),
        # The protocol has one seed a request. It fits 31 bits, which every server takes.
        "seed": request.seeds[samples[0]] % 2**31,
        "temperature": request.sampling.temperature,
        "top_p": request.sampling.top_p,
        "max_tokens": request.sampling.max_tokens,
        "stop": list(request.sampling.stop_texts) or None,
        "presence_penalty": 0.0,
        "frequency_penalty": 0.0,
        "stream": False,
    }


def _extensions(request: Request) -> dict[str, Any]:
    """Fields beyond OpenAI's. Left out, servers fill them with their own or the model's defaults."""
    return {
        "top_k": request.sampling.top_k or -1,
        "min_p": 0.0,
        "repetition_penalty": 1.0,
        "repeat_penalty": 1.0,
        "stop_token_ids": sorted(request.sampling.stop_tokens),
        "return_token_ids": True,
    }


def _letters(text: str) -> str:
    return re.sub("[^0-9A-Za-z]", "", text)
