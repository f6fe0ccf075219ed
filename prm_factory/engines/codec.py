"""Text to tokens and back, for one model."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from datetime import date
from functools import cache
from itertools import accumulate
from typing import Any, Self

from prm_factory.engines.base import Completion, Tokens
from prm_factory.errors import UnusablePrompt, UsageError
from prm_tasks import Message

# Without a template nothing tells a model to stop, and it goes on to invent the next problem.
_PLAIN_STOPS = ("\nProblem:", "\nQuestion:")
_PLAIN_TURNS = {"user": "Problem: {}\n\n", "assistant": "Solution:\n{}\n\n"}
_TEMPLATE_CLOCK = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
_CONTEXT_TOKENS = 4


class Codec:
    def __init__(self, tokenizer: Any, stop_tokens: frozenset[int], chat: bool, today: date) -> None:
        self._tokenizer, self._backend = tokenizer, getattr(tokenizer, "backend_tokenizer", None)
        template = tokenizer.get_chat_template() if chat and tokenizer.chat_template else ""
        self._template = _TEMPLATE_CLOCK.sub(lambda call: repr(today.strftime(call[2])), template)
        specials = [token.content for token in tokenizer.added_tokens_decoder.values() if token.special]
        self._special_text = re.compile("|".join(map(re.escape, specials)) or "(?!)")
        self._pieces: dict[int, str] = {}
        self._joins_plainly = type(getattr(self._backend, "decoder", None)).__name__ == "ByteLevel"
        self.stop_tokens = stop_tokens
        self.stop_texts: tuple[str, ...] = () if self._template else _PLAIN_STOPS
        self.context_length: int = tokenizer.model_max_length

    @classmethod
    def load(cls, name: str, chat: bool = True, today: date | None = None) -> Self:
        """`today` is shown to templates that print the date, so that a run resumed later keeps its prompts."""
        from transformers import GenerationConfig

        tokenizer = load_tokenizer(name)
        try:
            ends: Any = GenerationConfig.from_pretrained(name).eos_token_id
        except OSError:  # the file is optional
            ends = None
        stop_tokens = {tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])} - {None}
        return cls(tokenizer, frozenset(stop_tokens), chat, today or date.today())

    def encode(self, text: str) -> Tokens:
        """Text that spells a control token, such as the end of a turn, stays text."""
        return tuple(self._tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True, verbose=False))

    def decode(self, tokens: Sequence[int], skip_special: bool = False) -> str:
        if self._joins_plainly and not skip_special:  # several times as fast, and right unless a character is split
            text = "".join(self._pieces_of(tokens))
            if "\ufffd" not in text:
                return text
        return self._decode(tokens, skip_special)

    def prompt(self, messages: list[Message]) -> Tokens:
        """The conversation, up to the first token of the assistant's turn."""
        if not self._template:
            turns = [_PLAIN_TURNS.get(turn["role"], "{}\n\n").format(turn["content"]) for turn in messages]
            text = "".join(turns) + "Solution:\n"
            return tuple(self._tokenizer.encode(text, split_special_tokens=True, verbose=False))
        from jinja2 import TemplateError

        # Control tokens spelled in a message pass through the template behind a noncharacter.
        masked = [{**turn, "content": self._special_text.sub(_mask, turn["content"])} for turn in messages]
        try:
            rendered = self._tokenizer.apply_chat_template(
                masked, add_generation_prompt=True, tokenize=False, chat_template=self._template
            )
        except TemplateError as error:
            raise UnusablePrompt(f"the chat template refuses the conversation: {error}") from None
        tokens: list[int] = []
        for index, part in enumerate(re.split("\ufdd0((?:[0-9a-f]{2})+)\ufdd0", rendered)):
            if index % 2:
                tokens += self.encode(bytes.fromhex(part).decode(errors="replace"))
            else:
                tokens += self._tokenizer.encode(part, add_special_tokens=False, verbose=False)
        return tuple(tokens)

    def continuation(self, text: str) -> Tokens:
        """The tokens of `text` in the middle of a sequence. Alone, some tokenizers would put a space in front."""
        if (anchored := self.encode("\n" + text))[: len(anchor := self.encode("\n"))] == anchor:
            return anchored[len(anchor) :]
        return self.encode(text)

    def read(self, before: Tokens, completion: Completion) -> tuple[str, bool]:
        """What a completion says, without whatever stopped it, and whether it is finished."""
        tokens = completion.tokens
        while tokens and tokens[-1] in self.stop_tokens:
            tokens = tokens[:-1]
        text = self._decode_after(before, tokens)
        # A stop text's newline may be the prompt's last character, where an engine does not look for it.
        last = self.decode(before[-1:])[-1:] if self.stop_texts else ""
        stops = [at - len(last) for stop in self.stop_texts if (at := (last + text).find(stop)) >= 0]
        return (text[: max(0, min(stops))], True) if stops else (text, completion.finished)

    def cut(self, before: Tokens, tokens: Tokens, text: str, step_end: int, next_start: int) -> tuple[Tokens, str]:
        """The leading `tokens` that spell `text` through the end of a step, with the text that they spell.

        They cover as much of the separator as whole tokens allow, and nothing of the next step.
        """

        @cache
        def spelled(count: int) -> str:
            return self._decode_after(before, tokens[:count])

        def reach(count: int) -> int:
            return len(spelled(count).rstrip("\ufffd"))  # part of a character decodes to that

        # The tokens' own lengths nearly always add up, and then spare the search.
        count = bisect_right(list(accumulate(map(len, self._pieces_of(tokens)))), next_start)
        if reach(count) > next_start or (count < len(tokens) and reach(count + 1) <= next_start):
            count = bisect_right(range(1, len(tokens) + 1), next_start, key=reach)
        while not text[:next_start].startswith(covered := spelled(count)):
            count -= 1
        if len(covered) >= step_end:
            return tokens[:count], covered
        # One token runs from this step into the next, so its first part must be encoded afresh.
        return tokens[:count] + self.continuation(text[len(covered) : step_end]), text[:step_end]

    def _pieces_of(self, tokens: Sequence[int]) -> list[str]:
        """Each token's text on its own."""
        try:
            return list(map(self._pieces.__getitem__, tokens))
        except KeyError:
            self._pieces |= {token: self._decode((token,)) for token in tokens if token not in self._pieces}
            return self._pieces_of(tokens)

    def _decode(self, tokens: Sequence[int], skip_special: bool = False) -> str:
        if self._backend:  # twice as fast as through the wrapper
            return str(self._backend.decode(tokens, skip_special))
        return str(
            self._tokenizer.decode(list(tokens), skip_special_tokens=skip_special, clean_up_tokenization_spaces=False)
        )

    def _decode_after(self, before: Tokens, tokens: Tokens) -> str:
        """Decoded alone, a first token can lose its leading space."""
        context = before[-_CONTEXT_TOKENS:]
        return self.decode(context + tokens)[len(self.decode(context)) :]


def load_tokenizer(name: str) -> Any:
    from transformers import AutoTokenizer

    try:
        return AutoTokenizer.from_pretrained(name)
    except (OSError, ValueError) as error:
        raise UsageError(f"cannot load the tokenizer of {name!r}: {error}") from None


def _mask(match: re.Match[str]) -> str:
    return f"\ufdd0{match[0].encode().hex()}\ufdd0"
