"""Pages laid out as one long trunk, so that the same kernel code writes and reads both."""

import triton
import triton.language as tl

from prm_factory.engines.embedded.cache import PAGE, PagePool, Shape


class FlatPool(PagePool):
    def __init__(self, shape: Shape, budget_bytes: int) -> None:
        super().__init__(shape, budget_bytes)
        self.tokens = self.size * PAGE
        self.states = shape.new_states(self.tokens)
        self._parts, self._part_size = 2 * shape.layers * shape.kv_heads, PAGE * shape.head_size
        self._copy(0, 0)  # compiles it

    def _copy(self, source: int, target: int) -> None:
        """A page's parts lie all over the pool, and torch would launch a copy for every 2 GB that they span."""
        size = self._part_size
        _copy_page[self._parts,](self.states, self.size, source, target, size, triton.next_power_of_2(size))


@triton.jit(do_not_specialize=["pages", "source", "target"])
def _copy_page(
    states: tl.tensor,
    pages: tl.tensor,
    source: tl.tensor,
    target: tl.tensor,
    size: tl.constexpr,
    padded_size: tl.constexpr,
) -> None:
    places = tl.arange(0, padded_size)
    states += tl.program_id(0).to(tl.int64) * pages * size + places
    tl.store(
        states + target.to(tl.int64) * size, tl.load(states + source.to(tl.int64) * size, places < size), places < size
    )
