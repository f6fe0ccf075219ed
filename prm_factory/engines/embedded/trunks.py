"""The trunks that are kept, within a budget of tokens."""

from bisect import bisect_left, insort
from collections import Counter
from operator import attrgetter

from prm_factory.engines.base import Tokens
from prm_factory.engines.embedded.cache import Trunk
from prm_factory.engines.embedded.model import SharedPrefixModel

_MOST_IDLE = 512  # kept, while memory lasts, because a task's next rollouts start where its last ones did
_BY_TOKENS = attrgetter("tokens")


class Trunks:
    def __init__(self, model: SharedPrefixModel, budget: int) -> None:
        self._model, self._room, self._room_for = model, budget, model.shape.room_for
        self._sorted: list[Trunk] = []  # so the one most like a prompt is next to that prompt's place
        self._idle: dict[Trunk, None] = {}  # least lately used first
        self._readers: Counter[Trunk] = Counter()

    def open(self, tokens: Tokens, readers: int, must: bool) -> Trunk | None:
        """Reuse, extend or branch off the trunk that is most like `tokens`. None when memory is short."""
        place = bisect_left(self._sorted, tokens, key=_BY_TOKENS)
        overlaps = {trunk: trunk.overlap(tokens) for trunk in self._sorted[max(0, place - 1) : place + 1]}
        trunk = max(overlaps, key=overlaps.__getitem__, default=None)
        reused = overlaps[trunk] if trunk else 0
        if trunk is None or reused < len(tokens):
            extended = trunk if trunk and reused == len(trunk.tokens) else None
            needed = self._room_for(len(tokens)) - self._room_for(reused * bool(extended))
            if not self._make_room(needed, keep=extended) and not must:
                return None
            self._room -= needed
            trunk = self._extend(extended, tokens) if extended else self._branch(trunk, reused, tokens)
        self._idle.pop(trunk, None)
        self._readers[trunk] += readers
        return trunk

    def close(self, trunk: Trunk, readers: int) -> None:
        self._readers[trunk] -= readers
        if not self._readers[trunk]:
            del self._readers[trunk]
            self._idle[trunk] = None

    def _extend(self, trunk: Trunk, tokens: Tokens) -> Trunk:
        """No trunk begins with another, so this one keeps its place."""
        longer = self._copy(trunk, trunk.filled, tokens)
        trunk.tokens, trunk.states = longer.tokens, longer.states
        return trunk

    def _branch(self, donor: Trunk | None, reused: int, tokens: Tokens) -> Trunk:
        if donor and reused - donor.filled > self._model.cheap_rows:
            self._model.fill(donor)
        trunk = self._copy(donor, min(reused, donor.filled) if donor else 0, tokens)
        insort(self._sorted, trunk, key=_BY_TOKENS)
        return trunk

    def _copy(self, donor: Trunk | None, count: int, tokens: Tokens) -> Trunk:
        states = self._model.shape.new_states(len(tokens))
        if donor and count:
            states[..., : self._room_for(count), :] = donor.states[..., : self._room_for(count), :]
        return Trunk(tokens, states, count)

    def _make_room(self, needed: int, keep: Trunk | None) -> bool:
        while self._room < needed or len(self._idle) > _MOST_IDLE:
            oldest = next((trunk for trunk in self._idle if trunk is not keep), None)
            if oldest is None:
                return False
            del self._idle[oldest], self._sorted[bisect_left(self._sorted, oldest.tokens, key=_BY_TOKENS)]
            self._room += self._room_for(len(oldest.tokens))
        return True
