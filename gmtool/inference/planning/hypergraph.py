"""All that a plan depends on: the variables' sizes and the scopes."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Ints, starts_of
from gmtool.model.factors import Factors


class Hypergraph(NamedTuple):
    sizes: Ints
    scope_starts: Ints
    members: Ints

    @classmethod
    def of(cls, factors: Factors) -> "Hypergraph":
        return cls(factors.sizes, factors.scope_starts, factors.members)

    @classmethod
    def of_scopes(cls, sizes: Ints, scopes: Sequence[Sequence[int]]) -> "Hypergraph":
        return cls(sizes, starts_of(list(map(len, scopes))), np.fromiter(chain.from_iterable(scopes), np.intp))
