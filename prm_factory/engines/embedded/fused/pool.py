"""Pages laid out as one long trunk, so that the same kernel code writes and reads both."""

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape


class FlatPool(PagePool):
    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        super().__init__(shape, budget_bytes)
        self.tokens = self.size * PAGE
        self.states = shape.new_states(self.tokens)
        self._pages = self.states.unflatten(3, (-1, PAGE)).movedim(3, 0)

    def _copy(self, source: int, target: int) -> None:
        self._pages[target] = self._pages[source]
