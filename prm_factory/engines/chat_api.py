"""Any OpenAI-compatible /v1/chat/completions server. It needs no tokenizer here."""

import re
from typing import Any

from prm_factory.engines.chat import Reply
from prm_factory.engines.endpoint import FINISHED, Endpoint, Refused, Unavailable
from prm_factory.engines.options import EngineOptions
from prm_factory.errors import UnusablePrompt
from prm_tasks import Message

_FILTERED = re.compile(r"content[ _](filter|policy|management)|invalid_prompt|^HTTP 413", re.I)
_UNSUPPORTED = re.compile(r"unrecognized|unknown|unexpected|extra|unsupported|not support", re.I)


class ChatApi:
    def __init__(self, model: str, options: EngineOptions, temperature: float, max_tokens: int) -> None:
        self._model, self._endpoint = model, Endpoint(options)
        self._fields: dict[str, float] = {"temperature": temperature, "max_tokens": max_tokens, "seed": 0}
        self.capacity = options.concurrency

    async def reply(self, messages: list[Message], seed: int) -> Reply:
        while True:
            sent = {name: seed % 2**31 if name == "seed" else value for name, value in self._fields.items()}
            try:
                return await self._endpoint.post(
                    "chat/completions", {"model": self._model, "messages": messages, **sent}, _read
                )
            except Refused as error:
                self._adapt(str(error), sent)

    async def close(self) -> None:
        await self._endpoint.close()

    def _adapt(self, refusal: str, sent: dict[str, float]) -> None:
        """Reasoning models take no temperature, and know the token limit by another name."""
        if _FILTERED.search(refusal):
            raise UnusablePrompt(f"{self._endpoint.name} refused it: {refusal}")
        named = [name for name in ("max_tokens", "temperature", "seed") if name in sent and name in refusal]
        if not named or not _UNSUPPORTED.search(refusal):
            raise self._endpoint.failure(refusal)
        self._fields.pop(named[0], None)
        if named[0] == "max_tokens":
            self._fields["max_completion_tokens"] = sent["max_tokens"]


def _read(reply: dict[str, Any]) -> Reply:
    choice = reply["choices"][0]
    if (reason := choice.get("finish_reason") or "stop") in ("abort", "error"):
        raise Unavailable(f"the reply ended with {reason!r}")
    if reason == "content_filter":
        raise UnusablePrompt("the server filtered the reply")
    content = choice["message"].get("content") or ""
    text = content if isinstance(content, str) else "".join(part.get("text", "") for part in content)
    tokens = int((reply.get("usage") or {}).get("completion_tokens") or 0)
    return Reply(text.encode(errors="replace").decode(), FINISHED.get(reason, "max" not in reason), tokens)
