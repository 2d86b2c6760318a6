"""All that a plan depends on: the variables' sizes and the scopes."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Ints, owners, starts_of
from gmtool.model.factors import Factors


class Hypergraph(NamedTuple):
    sizes: Ints
    scope_starts: Ints
    members: Ints

    @classmethod
    def of(cls, factors: Factors) -> "Hypergraph":
        return cls(factors.sizes, factors.scope_starts, factors.members)

    def entries(self) -> Ints:
        """Return the number of entries in a table over each scope."""
        entries = np.ones(len(self.scope_starts) - 1, np.intp)
        np.multiply.at(entries, owners(self.scope_starts), self.sizes[self.members])
        return entries

    @classmethod
    def of_scopes(cls, sizes: Ints, scopes: Sequence[Sequence[int]]) -> "Hypergraph":
        return cls(sizes, starts_of(list(map(len, scopes))), np.fromiter(chain.from_iterable(scopes), np.intp))
