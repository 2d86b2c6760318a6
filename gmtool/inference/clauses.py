"""A model's zeros as clauses, for satisfiability solvers and model counters."""

from itertools import combinations

import numpy as np

from gmtool.arrays import owners, rows_of, starts_of
from gmtool.model.factors import Factors

_PAIRWISE_UP_TO = 12  # states; more get a ladder of extra variables, which the states determine


class Clauses:
    """A binary variable is one Boolean; any other has one for each state, of which exactly one holds.

    Each entry of zero becomes the clause that rules its states out (the direct encoding: Walsh, 2000).
    """

    def __init__(self, factors: Factors) -> None:
        sizes, starts = factors.sizes, factors.state_starts
        first = 1 + starts_of(np.where(sizes == 2, 1, np.where(sizes == 1, 0, sizes)))
        variable = owners(starts)
        state = np.arange(starts[-1]) - starts[variable]
        literals = np.where(sizes[variable] == 2, first[variable] * (2 * state - 1), first[variable] + state)
        self.literals: list[list[int]] = rows_of(literals, starts)  # [variable][state]; none that matters for one state
        self.booleans = int(first[-1]) - 1
        self.clauses: list[list[int]] = []
        for own in (own for own in self.literals if len(own) > 2):
            self._exactly_one(own)
        with_zeros = np.unique(np.searchsorted(factors.table_starts, np.flatnonzero(factors.values == 0), "right") - 1)
        self.constrained: set[int] = set()
        for scope, table in map(factors.__getitem__, with_zeros.tolist()):
            self.clauses += (-literals[starts[list(scope)] + np.argwhere(table == 0)]).tolist()
            self.constrained.update(scope)

    def _exactly_one(self, literals: list[int]) -> None:
        self.clauses.append(literals)
        if len(literals) <= _PAIRWISE_UP_TO:
            self.clauses += ([-one, -other] for one, other in combinations(literals, 2))
            return
        some = literals[0]  # whether any so far holds
        for literal in literals[1:]:
            self.booleans += 1
            now = self.booleans
            self.clauses += [-some, -literal], [-some, now], [-literal, now], [-now, some, literal]
            some = now
