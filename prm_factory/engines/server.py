"""Any OpenAI-compatible /v1/completions server."""

import asyncio
import json
import os
import re
from typing import Any, Self
from urllib.parse import urlsplit

import aiohttp
from tenacity import (
    AsyncRetrying,
    RetryCallState,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
    wait_random,
)

from prm_factory.engines.base import Completion, Deliver, Engine, Request, Tokens
from prm_factory.engines.codec import Codec
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import EngineError, UnusablePrompt

_KEY_VARIABLES = ("PRM_FACTORY_API_KEY", "OPENAI_API_KEY")
_MOST_SAMPLES_A_REQUEST = 64
_FINISHED = {"stop": True, "eos": True, "eos_token": True, "stop_sequence": True, "length": False, "repetition": False}
_TOO_LONG = re.compile(r"context (length|size|window)|maximum model length|(prompt|input)\b.{0,40}too long", re.I)
_BACK_OFF = wait_exponential(0.5, max=30) + wait_random(0, 0.5)
_LONGEST_RETRY_AFTER = 120


class _Unavailable(Exception):
    """A fault that may pass."""

    def __init__(self, message: str, retry_after: str = "") -> None:
        super().__init__(message)
        self.retry_after = min(int(retry_after), _LONGEST_RETRY_AFTER) if retry_after.isdecimal() else 0


class _Refused(Exception):
    """The server will not take this request as it stands."""


class ServerEngine(Engine):
    def __init__(self, model: str, codec: Codec, options: EngineOptions) -> None:
        url = urlsplit(options.engine)
        self._base = url._replace(path=url.path.rstrip("/").removesuffix("/completions") or "/v1")
        self._name = f"the server at {url.netloc.rpartition('@')[2]}"  # never with its password
        self._key = next(filter(None, map(os.environ.get, _KEY_VARIABLES)), "").strip()
        self._model, self._codec, self._retries = model, codec, options.retries
        self._slots = asyncio.Semaphore(options.concurrency)
        self._session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {self._key}"} if self._key and not url.username else {},
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=10, sock_read=3600),
            connector=aiohttp.TCPConnector(limit=0),
        )
        self._most_samples = _MOST_SAMPLES_A_REQUEST
        self._unknown_fields: set[str] = set()
        self._tokenizer_agrees = False
        self.context_length = options.context_length or codec.context_length
        self.capacity = options.concurrency * _MOST_SAMPLES_A_REQUEST

    @classmethod
    async def connect(cls, model: str, codec: Codec, options: EngineOptions) -> Self:
        engine = cls(model, codec, options)
        try:
            listed = (await engine._call("models")).get("data") or []
        except (_Unavailable, _Refused):  # the route is optional, and the first completion reports a dead server
            listed = []
        for entry in listed:
            if entry.get("id") == model and entry.get("max_model_len") and not options.context_length:
                engine.context_length = entry["max_model_len"]
        return engine

    async def generate(self, request: Request, deliver: Deliver) -> None:
        await self._draw(request, list(request.seeds), deliver)

    async def close(self) -> None:
        await self._session.close()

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

        async def attempt() -> list[Completion]:
            return self._read(await self._call("completions", body), samples)

        retrying = AsyncRetrying(
            retry=retry_if_exception_type(_Unavailable),
            stop=stop_after_attempt(self._retries + 1),
            wait=_wait,
            reraise=True,
        )
        try:
            return await retrying(attempt)
        except _Unavailable as error:
            raise EngineError(f"{self._name} failed {self._retries + 1} times in a row: {error}") from None
        except _Refused as error:
            self._adapt(str(error), body, extensions)
            return []

    def _adapt(self, refusal: str, body: dict[str, Any], extensions: dict[str, Any]) -> None:
        """Learn the server's limits from a refusal, or give up."""
        if _TOO_LONG.search(refusal):
            raise UnusablePrompt(f"too long for the server (give its limit as --context-length): {refusal}")
        named = {name for name in extensions if name in refusal}
        if body.get("top_k", -1) != -1:
            named.discard("top_k")  # dropping a filter that the user asked for would change the distribution
        if named and re.search(r"unrecognized|unknown|unexpected|extra|unsupported", refusal, re.I):
            self._unknown_fields |= named
        elif body["n"] > 1 and refusal.startswith(("HTTP 400", "HTTP 413", "HTTP 422")):
            self._most_samples = min(self._most_samples, body["n"] // 2)
        else:
            hint = f"; set {_KEY_VARIABLES[0]}" if refusal.startswith(("HTTP 401", "HTTP 403")) else ""
            raise EngineError(f"{self._name} refused a request: {refusal}{hint}")

    async def _call(self, route: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        url = self._base._replace(path=f"{self._base.path}/{route}").geturl()
        try:
            async with self._session.request("POST" if body else "GET", url, json=body) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Unavailable(self._redact(str(error) or type(error).__name__)) from None
        if response.status != 200:
            message = f"HTTP {response.status} {self._redact(content.decode(errors='replace'))[:400]}"
            if response.status in (408, 409, 429) or response.status >= 500:
                raise _Unavailable(message, response.headers.get("Retry-After", ""))
            raise _Refused(message)
        try:
            return dict(json.loads(content))
        except (ValueError, TypeError):
            raise _Unavailable("the reply is not a JSON object") from None

    def _read(self, reply: dict[str, Any], samples: list[int]) -> list[Completion]:
        """A choice that the server aborted is left out, and so is asked for again."""
        try:
            choices = sorted(reply["choices"], key=lambda choice: choice.get("index", 0))
            completions = [
                Completion(sample, self._tokens(choice), _FINISHED[choice["finish_reason"]])
                for sample, choice in zip(samples, choices, strict=False)
                if choice["finish_reason"] in _FINISHED
            ]
        except (AttributeError, KeyError, TypeError) as error:
            raise _Unavailable(f"the reply is not a completion ({error!r})") from None
        if not completions:
            raise _Unavailable(f"no choice finished: {[choice['finish_reason'] for choice in choices[:3]]}")
        if len(choices) < len(samples):  # some servers cap n without a word
            self._most_samples = min(self._most_samples, len(choices))
        return completions

    def _tokens(self, choice: dict[str, Any]) -> Tokens:
        if not choice.get("token_ids"):
            return self._codec.continuation(choice["text"].encode(errors="replace").decode())
        tokens = tuple(choice["token_ids"])
        if not self._tokenizer_agrees and len(said := _letters(choice["text"])[:20]) == 20:
            if not any(said in _letters(self._codec.decode(tokens, skip)) for skip in (False, True)):
                raise EngineError(f"{self._name} uses another tokenizer; name its model's with --tokenizer")
            self._tokenizer_agrees = True
        return tokens

    def _redact(self, text: str) -> str:
        for secret in filter(None, (self._key, self._base.password, self._base.query)):
            text = text.replace(secret, "***")
        return text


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


def _wait(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    return max(_BACK_OFF(state), float(getattr(error, "retry_after", 0)))


def _letters(text: str) -> str:
    return re.sub("[^0-9A-Za-z]", "", text)
