"""Turn a row of preference data, under the field names of the public sets, into a prompt and its responses."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import lru_cache
from pathlib import Path
from statistics import fmean
from typing import Any

from prm_tasks.conversations import Turn, is_transcript, said, shared_start, turns_of
from prm_tasks.errors import TaskError
from prm_tasks.fields import Fields, as_list, describe, missing, structured
from prm_tasks.rows import read_as

_PROMPT_FIELDS = tuple("prompt instruction question problem query messages conversations input context".split())
_LIST_FIELDS = ("responses", "completions", "answers", "generations", "candidates")
_TEXT_FIELDS = ("response", "text", "answer", "content", "completion", "generation")
_SCORE_FIELDS = ("score", "rating", "reward", "fine-grained_score")
_LABELS = ("annotator", "aspect", "source")
_SIDES = [
    (f"response{gap}{first}", f"response{gap}{second}") for gap in ("_", " ", "") for first, second in ("ab", "12")
]
_CHOSEN_SCORE = re.compile(r"(?:.*_)?chosen.(?:.+_)?(?:score|rating|reward)s?|(?:.*_)?(?:score|rating|reward)s?.chosen")
_MARGIN = re.compile(r"(?:.+_)?margin(?:_.+)?")
_VERIFIER = re.compile(r"(?:(?<![a-z])verifier|(?:^|unit.?|written )tests)$", re.I)
_CURATORS_NOTES = ("row", "posterior", "chosen_normalised", "rejected_normalised", "filter", "reason")
_LARGEST = 1e100
_NO_NUMBER = ("", "n/a", "na", "none", "null", "nan")
# +1 is the first response: the chosen one, where the row has one.
_VOTES = {
    **dict.fromkeys(["chosen", "a", "response_a", "model_a", "true"], 1),
    **dict.fromkeys(["rejected", "b", "response_b", "model_b", "false"], -1),
    **dict.fromkeys(["tie", "tie (bothbad)", "tie_(bothbad)", "equal"], 0),
}


@dataclass(slots=True)
class Response:
    turns: list[Turn]
    score: float | None = None
    rank: float | None = None  # lower is better; where there are ranks, they give the order
    aspects: dict[str, float] = field(default_factory=dict)
    model: str = ""

    @property
    def text(self) -> str:
        return said(self.turns)


@dataclass(slots=True)
class Preference:
    """Responses to one prompt, and whatever the row says of which is better."""

    prompt: list[Turn]
    responses: list[Response]
    is_pair: bool  # given as chosen and rejected, in that order
    margins: dict[str, float]  # by further source: how far the first response is above the second
    votes: dict[str, int]  # by annotator: 1 for the first response, -1 for the second, 0 for a tie
    annotator: str
    aspect: str
    source: str
    verified: bool  # a check gave the order, not an opinion
    metadata: dict[str, Any]  # the row's own, and the fields that were not used

    @property
    def standings(self) -> list[float | None]:
        """Higher is better."""
        if any(response.rank is not None for response in self.responses):
            return [None if response.rank is None else -response.rank for response in self.responses]
        return [response.score for response in self.responses]

    def source_of(self, chosen: Response, rejected: Response) -> str:
        return self.source or " vs ".join(dict.fromkeys(filter(None, (chosen.model, rejected.model))))


def read_preferences(source: str | Path, **reading: Any) -> Iterator[tuple[str, Preference]]:
    """Stream a file's or a data set's rows, each with its place."""
    return read_as(source, lambda row, _: parse_preference(row), "preferences", **reading)


def parse_preference(row: Any) -> Preference:
    fields = Fields(row)
    metadata = structured(fields.take("metadata")[1])
    metadata = metadata if isinstance(metadata, dict) else {} if metadata is None else {"metadata": metadata}
    prompt = prompt_of(fields)
    is_pair = any(fields.get(name) is not None for name in ("chosen", "chosen_response"))
    if is_pair:
        prompt, responses = _pair(fields, prompt)
    else:
        responses = _two_sides(fields) or _list(fields)
    is_conversation = is_pair and responses[0].turns[0]["role"] != "assistant"
    if not prompt and not is_conversation and fields.names.keys().isdisjoint(_PROMPT_FIELDS):
        raise missing(_PROMPT_FIELDS, row)
    if (
        (system := fields.take("system", "system_prompt"))[1]
        and prompt
        and not any(turn["role"] == "system" for turn in prompt)
    ):
        prompt = [*turns_of(*system, "system", transcripts=False), *prompt]
    annotator, aspect, source = (str(fields.remove(name) or "") for name in _LABELS)
    margins, votes = (_margins(fields, metadata), _votes(fields, metadata)) if len(responses) == 2 else ({}, {})
    if fields.names.keys() >= {"row", "posterior"}:  # what `curate` said of it holds for that file only
        fields.unused = {name: value for name, value in fields.unused.items() if name not in _CURATORS_NOTES}
    # NaN, a data frame's empty cell, is not JSON.
    metadata = {name: value if value == value else None for name, value in (fields.unused | metadata).items()}
    verified = bool(_VERIFIER.search(annotator)) or str(metadata.get("verified")).lower() == "true"
    return Preference(prompt, responses, is_pair, margins, votes, annotator, aspect, source, verified, metadata)


def prompt_of(fields: Fields, names: tuple[str, ...] = _PROMPT_FIELDS) -> list[Turn]:
    """With any `history` before it. A plain text also takes in the row's `context` and Alpaca's `input`."""
    # Beside a `prompt`, UltraFeedback's `messages` only repeats the chosen conversation.
    name, value = fields.take(*names)
    turns = [] if value is None else turns_of(name, value, "user")
    if turns and turns[-1]["role"] == "assistant" and not said(turns[-1:]).strip():  # a transcript's open end
        turns.pop()
    if isinstance(value, str) and len(turns) == 1 and not fields.names.keys().isdisjoint(("context", "input")):
        text = said(turns)
        before, after = (fields.text(n) if isinstance(fields.get(n), str) else "" for n in ("context", "input"))
        parts = ("" if before in text else before), text, ("" if after in text else after)
        turns = [{"role": "user", "content": "\n\n".join(filter(None, parts))}]
    name, history = fields.take("history")
    earlier = []
    for item in [] if history is None else as_list(name, history):
        is_exchange = isinstance(item, list) and len(item) == 2
        earlier += (
            turns_of(name, item[0], "user") + turns_of(name, item[1], "assistant")
            if is_exchange
            else turns_of(name, item, "user")
        )
    return earlier + turns


def _pair(fields: Fields, prompt: list[Turn]) -> tuple[list[Turn], list[Response]]:
    sides = []
    for side in ("chosen", "rejected"):
        name = next((name for name in (side, f"{side}_response") if fields.get(name) is not None), None)
        if name is None:
            raise missing((side, f"{side}_response"), fields.row)
        sides.append((name, fields.remove(name)))
    whole = all(is_transcript(value) for _, value in sides)
    chosen, rejected = (
        turns_of(name, value, "assistant", whole) or turns_of(name, "", "assistant") for name, value in sides
    )
    if not prompt or chosen[0]["role"] in ("system", "user"):
        shared, chosen, rejected = shared_start(chosen, rejected)
        prompt = shared or prompt
        if {chosen[0]["role"], rejected[0]["role"]} & {"system", "user"}:
            prompt = []  # they answer different questions, so there is nothing to prefer
    responses = [Response(chosen, rank=1), Response(rejected, rank=2)]
    for columns in _score_columns(tuple(fields.names))[:1]:
        responses[0].score, responses[1].score = (_number(name, fields.remove(name)) for name in columns)
    return prompt, responses


def _two_sides(fields: Fields) -> list[Response]:
    names = next((names for names in _SIDES if all(fields.get(name) is not None for name in names)), ())
    responses = [Response(turns_of(name, fields.remove(name), "assistant", False)) for name in names]
    if responses and (winner := fields.take("winner")[1]) is not None:
        own = {
            word: vote
            for name, vote in zip(names, (1, -1), strict=True)
            for word in (f"response_{name[-1]}", name, name[-1])
        }
        if (vote := (_VOTES | own).get(str(winner).strip().lower().removesuffix(".0").replace(" ", "_", 1))) is None:
            raise TaskError(f"field 'winner' must be {', '.join(names)} or tie, not {describe(winner)}")
        responses[0].rank, responses[1].rank = 1 + (vote < 0), 1 + (vote > 0)
    return responses


def _list(fields: Fields) -> list[Response]:
    name, items = fields.take(*_LIST_FIELDS)
    if items is None:
        raise missing(("chosen", *_LIST_FIELDS, _SIDES[0][0]), fields.row)
    responses = [_response(f"{name}[{index}]", item) for index, item in enumerate(as_list(name, items))]
    for attribute, names in ("score", ("scores", "ratings", "rewards")), ("rank", ("ranks",)):
        column, values = fields.take(*names)
        if values is None:
            continue
        if len(values := as_list(column, values)) != len(responses):
            raise TaskError(f"field {column!r} has {len(values)} values for {len(responses)} responses")
        for response, value in zip(responses, values, strict=True):
            setattr(response, attribute, _number(column, value))
    return responses


def _response(name: str, item: Any) -> Response:
    if not isinstance(item, dict) or "role" in item:
        return Response(turns_of(name, "" if item is None or item != item else item, "assistant", False))
    fields = Fields(item)
    if fields.names.keys().isdisjoint(_TEXT_FIELDS):
        raise TaskError(f"{name}: {missing(_TEXT_FIELDS, item)}")
    text = fields.take(*_TEXT_FIELDS)[1]
    aspects = {}
    for aspect, value in (found if isinstance(found := fields.take("aspects", "annotations")[1], dict) else {}).items():
        value = Fields(value).get("rating") if isinstance(value, dict) else value
        if not isinstance(value, list) and (rating := _number(f"{name}.{aspect}", value)) is not None:
            aspects[aspect] = rating
    score = _number(*fields.take(*_SCORE_FIELDS))
    if score is None:
        # UltraFeedback's `overall_score` is on another scale, so it never stands in for one response's ratings.
        score = fmean(aspects.values()) if aspects else None if found else _number(*fields.take("overall_score"))
    turns = turns_of(name, "" if text is None else text, "assistant", False)
    return Response(turns, score, _number(*fields.take("rank")), aspects, str(fields.get("model") or ""))


def _margins(fields: Fields, metadata: dict[str, Any]) -> dict[str, float]:
    given = structured(fields.take("margins")[1]) or metadata.get("margins") or {}
    if not isinstance(given, dict | list):
        raise TaskError(f"field 'margins' must give a number for each source, not {describe(given)}")
    named = given.items() if isinstance(given, dict) else enumerate(given, 1)
    margins = {str(source): _number(f"margins.{source}", value) for source, value in named}
    names = tuple(fields.names)
    for name in _margin_columns(names):
        with suppress(TaskError):  # the name alone does not make it one
            margins[name] = _number(name, fields.get(name))
    for first, second in _score_columns(names)[1:]:
        high, low = _number(first, fields.get(first)), _number(second, fields.get(second))
        margins[first] = None if high is None or low is None else high - low
    return {source: margin for source, margin in margins.items() if margin is not None}


def _votes(fields: Fields, metadata: dict[str, Any]) -> dict[str, int]:
    given = structured(fields.get("votes")) or metadata.get("votes") or {}
    if not isinstance(given, dict | list):
        return {}  # a count of up-votes, say
    votes = {}
    for annotator, vote in given.items() if isinstance(given, dict) else enumerate(given, 1):
        if vote is not None:
            if (word := str(vote).strip().lower()) not in _VOTES:
                raise TaskError(f"field 'votes' holds {describe(vote)}; a vote is chosen, rejected, a, b or tie")
            votes[str(annotator)] = _VOTES[word]
    return votes


@lru_cache(64)
def _score_columns(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """Such as `score_chosen` and `score_rejected`. The shortest name is the main score."""
    found = [(name, name.replace("chosen", "rejected")) for name in names if _CHOSEN_SCORE.fullmatch(name)]
    return sorted((pair for pair in found if pair[1] in names), key=lambda pair: len(pair[0]))


@lru_cache(64)
def _margin_columns(names: tuple[str, ...]) -> list[str]:
    return [name for name in names if _MARGIN.fullmatch(name)]


def _number(name: str, value: Any) -> float | None:
    if value is None or (isinstance(value, str) and value.strip().lower() in _NO_NUMBER):
        return None
    with suppress(ValueError, OverflowError):
        if isinstance(value, str | int | float | Decimal) and not abs(number := float(value)) > _LARGEST:
            return None if math.isnan(number) else number
    raise TaskError(f"field {name!r} must be a number, not {describe(value)}")
