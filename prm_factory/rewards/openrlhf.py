"""OpenRLHF's query is the prompt and the response together, decoded with their special tokens."""

import re

from prm_verifiers.fences import SPECIAL_TOKEN, opens_thought

_FINAL_CHANNEL = "<|channel|>final<|message|>"
_LONGEST_SPECIAL = 48
_NOISE = re.compile(rf"{SPECIAL_TOKEN}|\s")


def response_in(query: str, prompt: str) -> str:
    """Raises ValueError if the prompt is not there: grading the whole query would grade the prompt's own examples."""
    response = query[len(prompt) :] if query.startswith(prompt) else _after(query, _NOISE.sub("", prompt))
    response = response.rpartition(_FINAL_CHANNEL)[2]
    end = whole = len(response.rstrip())
    while found := re.search(rf"(?:{SPECIAL_TOKEN})\s*\Z", response[max(end - _LONGEST_SPECIAL, 0) : end]):
        if found[0].startswith("</s>") and "|" in response[end:whole]:  # this model ends otherwise, so it is XML
            break
        end -= len(found[0])
    return ("<think>" if opens_thought(prompt) else "") + response[:end]


def _after(query: str, bare_prompt: str) -> str:
    """Decoding may add special tokens and change spaces."""
    position = matched = 0
    while matched < len(bare_prompt):
        if noise := _NOISE.match(query, position):
            position = noise.end()
        elif query[position : position + 1] == bare_prompt[matched]:
            position, matched = position + 1, matched + 1
        else:
            raise ValueError("the query does not begin with its prompt")
    return query[position:]
