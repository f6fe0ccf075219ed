"""Values arrive on the other side of the link as they left."""

import json
from collections import Counter, OrderedDict, deque
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from prm_sandbox.runner.values import Codec

_KEYS = st.recursive(
    st.one_of(
        *(st.none(), st.booleans(), st.integers(), st.integers(1 << 300), st.floats(allow_nan=False), st.text()),
        *(st.binary(), st.fractions(), st.decimals(allow_nan=False), st.timedeltas(), st.dates()),
    ),
    lambda inner: st.tuples(inner, inner) | st.frozensets(inner, max_size=1),
    max_leaves=3,
)
_VALUES = st.recursive(
    _KEYS | st.sets(_KEYS, max_size=1) | st.text().map(Counter),
    lambda inner: st.lists(inner) | st.lists(inner).map(deque) | st.dictionaries(_KEYS, inner).map(OrderedDict),
    max_leaves=8,
)


def carry(sender, receiver, values):
    return receiver.unpack(*json.loads(json.dumps(sender.pack(values))))


@given(_VALUES)
def test_a_value_keeps_its_type_and_content(value):
    assert repr(carry(Codec(count()), Codec(count()), [value])) == repr([value])


@given(st.lists(_VALUES, max_size=3), _VALUES)
def test_a_change_is_repeated_in_place(items, extra):
    here, there = Codec(count()), Codec(count(-1, -1))
    [copy] = carry(here, there, [items])
    copy.insert(0, extra)
    [back] = carry(there, here, [copy])
    assert back is items and items == copy
