"""Who judges, and how."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from prm_factory.engines.options import is_engine
from prm_factory.errors import UsageError

JUDGE_JOBS = ("open", "ties", "steps")


@dataclass(frozen=True, slots=True)
class Judge:
    """All that decides a judge's replies and their worth. A run stores it, so it holds no address and no key."""

    name: str
    model: str
    weight: float = 1.0
    temperature: float = 0.0
    max_tokens: int = 1024


@dataclass(frozen=True, slots=True)
class Panel:
    """A run's judges, and what they are asked about."""

    judges: Sequence[Judge] = ()
    jobs: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Seat:
    """A judge, and where it runs."""

    judge: Judge
    engine: str | None = None  # None is the command's own
    api: str = "chat"
    tokenizer: str | None = None
    key: str | None = None  # the name of a variable


@dataclass(frozen=True, slots=True)
class JudgeOptions:
    mode: str = "pairwise"
    rubric: str | None = None
    pairs: str = "all"
    opponents: int = 8
    temperature: float = 0.0
    max_tokens: int = 1024


_NUMBERS = {"weight": (float, 1e-9), "temperature": (float, 0), "max_tokens": (int, 1)}
_TEXTS = ("name", "engine", "api", "tokenizer", "key")


def annotator_for(judges: Sequence[Judge]) -> str:
    return f"{' + '.join(judge.name for judge in judges)} (judge)"


def parse_seats(texts: Sequence[str], options: JudgeOptions) -> list[Seat]:
    """Each text is `MODEL[,NAME=VALUE...]`."""
    seats = [_seat(text, options) for text in texts]
    if repeated := [name for name, count in Counter(seat.judge.name for seat in seats).items() if count > 1]:
        raise UsageError(f"two judges are called {repeated[0]!r}; tell them apart with name=")
    return seats


def _seat(text: str, options: JudgeOptions) -> Seat:
    model, *parts = (part.strip() for part in text.split(","))
    if not model or "://" in model:
        raise UsageError("--judge takes the model's name first, as in MODEL,engine=http://127.0.0.1:8000/v1")
    given = {name.replace("-", "_"): value for name, _, value in (part.partition("=") for part in parts)}
    if not all(given.values()) or not given.keys() <= {*_NUMBERS, *_TEXTS}:
        raise UsageError(f"--judge {model}: its settings are NAME=VALUE, from {', '.join([*_TEXTS, *_NUMBERS])}")
    if not is_engine(given.get("engine", "auto")):
        raise UsageError(f"--judge {model}: engine must be auto, vllm, torch or a URL")
    if given.get("api", "chat") not in ("chat", "completions"):
        raise UsageError(f"--judge {model}: api must be chat or completions")
    if not given.get("key", "KEY").isidentifier():
        raise UsageError(f"--judge {model}: key takes the name of a variable that holds the key")
    numbers = {"weight": 1.0, "temperature": options.temperature, "max_tokens": options.max_tokens}
    for name in _NUMBERS.keys() & given.keys():
        kind, least = _NUMBERS[name]
        try:
            numbers[name] = kind(given.pop(name))
        except ValueError:
            numbers[name] = math.nan
        if not least <= numbers[name] < math.inf:
            raise UsageError(f"--judge {model}: {name} must be a number {'above' if least else 'of at least'} 0")
    judge = Judge(
        given.pop("name", model), model, numbers["weight"], numbers["temperature"], int(numbers["max_tokens"])
    )
    return Seat(judge, **given)
