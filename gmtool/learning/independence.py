"""Tests of conditional independence. Each uses the rows in which all of its own variables are observed."""

import math
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.learning import limits
from gmtool.learning.independence_kernel import statistics
from gmtool.learning.tally_kernel import Tally
from gmtool.model.data import Data
from gmtool.model.factors import Scope

TESTS = ("g2", "chi2")


class Outcome(NamedTuple):
    statistics: Floats
    freedom: Floats  # Σ (r − 1)(c − 1) over the contexts, counting only the rows and columns that are not empty

    @property
    def p_values(self) -> Floats:
        from scipy.special import chdtrc

        return np.where(self.freedom > 0, chdtrc(np.maximum(self.freedom, 1), self.statistics), 1.0)


class Tester:
    """G² = 2 Σ n ln(n / e), which is 2N times the conditional mutual information, or Pearson's χ² = Σ (n − e)² / e."""

    def __init__(self, data: Data, test: str = "g2") -> None:
        padded = data.with_gaps_as_states()
        self.sizes, self.padded_sizes, self.test = data.sizes, padded.sizes, test
        self.has_gaps = bool(data.has_gaps.any())
        self.tally, self.state_starts = Tally(padded), starts_of(padded.sizes)

    def can_count(self, variable: int, given: Scope) -> bool:
        return math.prod(self.padded_sizes[[*given, variable]].tolist()) <= limits.SEARCHED_ENTRIES

    def against(self, variable: int, others: Ints, given: Scope = ()) -> Outcome:
        """Test one variable against each of the others, in one pass over the rows."""
        contexts, table = self.tally.crossed((*given, variable))
        whole = np.arange(len(contexts))
        if self.has_gaps and given:
            states = np.array(np.unravel_index(contexts, self.padded_sizes[list(given)].tolist()))
            whole = np.flatnonzero((states < self.sizes[list(given), None]).all(axis=0))
        firsts, sizes = self.state_starts[others], self.sizes[others]
        return Outcome(*statistics(table, whole, self.sizes[variable], firsts, sizes, self.test == "g2"))
