"""The library names that tests, and solutions written for online judges, use without importing them."""

import sys

PROGRAM_MODULE = "solution"  # from which some sets' tests import the program

_MEMBERS = {
    "typing": "Any Callable DefaultDict Deque Dict FrozenSet Generator Iterable Iterator List Optional Sequence Set "
    "Tuple Union",
    "collections": "ChainMap Counter OrderedDict defaultdict deque namedtuple",
    "math": "acos asin atan atan2 ceil comb cos exp fabs factorial floor gcd hypot inf isclose isinf isnan isqrt lcm "
    "log log10 log2 nan perm pi prod sin sqrt tan",
    "itertools": "accumulate chain combinations combinations_with_replacement count cycle groupby islice pairwise "
    "permutations product repeat zip_longest",
    "functools": "cache cmp_to_key lru_cache partial reduce",
    "heapq": "heapify heappop heappush heappushpop heapreplace nlargest nsmallest",
    "bisect": "bisect_left bisect_right insort insort_left insort_right",
    "operator": "and_ itemgetter mul or_ xor",
    "string": "ascii_letters ascii_lowercase ascii_uppercase",
    "copy": "deepcopy",
    "decimal": "Decimal",
    "fractions": "Fraction",
}
MODULE_OF = {name: module for module, names in _MEMBERS.items() for name in names.split()}
_NUMPY = {"np": "import numpy as np", "numpy": "import numpy"}
_MODULES = {
    *_MEMBERS,
    *"array cmath datetime io json os random re statistics sys time".split(),
} & sys.stdlib_module_names


def import_line(name: str) -> str | None:
    if name in MODULE_OF:
        return f"from {MODULE_OF[name]} import {name}"
    return f"import {name}" if name in _MODULES else _NUMPY.get(name)
