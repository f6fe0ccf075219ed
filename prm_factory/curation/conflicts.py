"""Finds preferences that cannot all be true."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from prm_factory.curation.duplicates import Mask, group_ids


class Conflicts(NamedTuple):
    contradictory: Mask  # the same two responses are also there the other way round
    cyclic: Mask  # part of a longer circle, such as A over B over C over A
    doubted: Mask  # either, unless it is verified and only opinions are against it


def conflicts_in(prompts: NDArray[np.uint64], texts: NDArray[np.uint64], verified: Mask) -> Conflicts:
    nodes = group_ids(np.repeat(prompts, 2), texts.ravel()).reshape(-1, 2)
    contradictory, cyclic = _against_each_other(nodes)
    doubted = contradictory | cyclic
    doubted[verified] = np.logical_or(*_against_each_other(nodes[verified]))
    return Conflicts(contradictory, cyclic, doubted)


def _against_each_other(edges: NDArray[np.intp]) -> tuple[Mask, Mask]:
    better, worse = edges.T
    size = int(edges.max(initial=0)) + 1
    differ = better != worse
    reversed_too = differ & np.isin(better * size + worse, worse * size + better)
    one_way = differ & ~reversed_too
    graph = coo_array((np.ones(one_way.sum()), (better[one_way], worse[one_way])), (size, size))
    _, circles = connected_components(graph.tocsr(), connection="strong")
    return reversed_too, one_way & (circles[better] == circles[worse])
