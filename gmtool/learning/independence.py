"""Tests of conditional independence. Each uses the rows in which all of its own variables are observed."""

import math
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.learning import limits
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

        return np.where(self.freedom > 0, chdtrc(self.freedom.clip(1), self.statistics), 1.0)


class Tester:
    """G² = 2 Σ n ln(n / e), which is 2N times the conditional mutual information, or Pearson's χ² = Σ (n − e)² / e."""

    def __init__(self, data: Data, test: str = "g2") -> None:
        padded = data.with_gaps_as_states()
        self.sizes, self.padded_sizes, self.test = data.sizes, padded.sizes, test
        self.tally, self.state_starts = Tally(padded), starts_of(padded.sizes)

    def can_count(self, variable: int, given: Scope) -> bool:
        return math.prod(self.padded_sizes[[*given, variable]].tolist()) <= limits.SEARCHED_ENTRIES

    def against(self, variable: int, others: Ints, given: Scope = ()) -> Outcome:
        """Test one variable against each of the others, in one pass over the rows."""
        contexts, table = self.tally.crossed((*given, variable))
        is_whole = np.ones(len(contexts), np.bool_)
        for member in reversed(given):
            contexts, states = np.divmod(contexts, self.padded_sizes[member])
            is_whole &= states < self.sizes[member]
        sizes = self.sizes[others]
        starts = starts_of(sizes)[:-1]
        items = np.arange(sizes.sum()) + np.repeat(self.state_starts[others] - starts, sizes)
        counts = table[:, : self.sizes[variable], items][is_whole]
        rows, columns = np.add.reduceat(counts, starts, axis=2), counts.sum(axis=1, keepdims=True)
        shares = rows / rows.sum(axis=1, keepdims=True).clip(1e-300)
        expected = (np.repeat(shares, sizes, axis=2) * columns).clip(1e-300)
        if self.test == "g2":
            terms = 2 * counts * np.log(np.where(counts > 0, counts / expected, 1.0))
        else:
            terms = (counts - expected) ** 2 / expected
        filled_rows, filled_columns = (rows > 0).sum(axis=1), np.add.reduceat(columns[:, 0] > 0, starts, 1, np.intp)
        freedom = ((filled_rows - 1).clip(0) * (filled_columns - 1).clip(0)).sum(axis=0)
        return Outcome(np.add.reduceat(terms.sum(axis=(0, 1)), starts).clip(0), freedom.astype(np.float64))
