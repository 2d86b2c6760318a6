"""Shrinking a model before any plan is made, and carrying answers back to the model as it was."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, row_sums
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.simplify_kernel import Pruner
from gmtool.model.factors import Factors


@dataclass(frozen=True, eq=False)
class Simplified:
    """The same variables with fewer states. One that has a single state left is in no factor; all others are in one."""

    factors: Factors
    alive: Flags  # which of the original states are left
    original_starts: Ints

    def widened(self, per_state: Floats) -> Floats:
        """Spread the entries of the states that are left over all the original states, with zero for the rest."""
        wide = np.zeros((len(self.alive), *per_state.shape[1:]))
        wide[self.alive] = per_state
        return wide

    def original_states(self, assignment: Ints) -> Ints:
        return np.flatnonzero(self.alive)[self.factors.state_starts[:-1] + assignment] - self.original_starts[:-1]

    def states_left(self, variable: int) -> Ints:
        return np.flatnonzero(self.alive[self.original_starts[variable] : self.original_starts[variable + 1]])


def simplify(factors: Factors, observed: Mapping[int, int], needed: Flags | None = None) -> Simplified:
    """Fix the evidence, drop states of no weight, and split factors that are products; the function is unchanged.

    Where ``needed`` is given, the other variables will be summed over, so barren ones go too (Shachter, 1986).
    Cost: a few passes over the tables.
    """
    starts = factors.state_starts
    alive = np.ones(starts[-1], np.bool_)
    is_observed = np.zeros(len(factors.sizes), np.bool_)
    if observed:
        variables = np.fromiter(observed, np.intp)
        is_observed[variables] = True
        alive = ~np.repeat(is_observed, factors.sizes)
        alive[starts[variables] + np.fromiter(observed.values(), np.intp)] = True
    return restricted(factors, alive, None if needed is None else needed | is_observed)


def restricted(factors: Factors, allowed: Flags, needed: Flags | None = None) -> Simplified:
    """Simplify, given a flag for each state of each variable. A variable that has lost states must be ``needed``."""
    starts, alive = factors.state_starts, allowed.copy()
    pruner = Pruner(factors, alive)
    if needed is not None:
        pruner.drop_barren(needed.view(np.uint8))
    if not pruner.propagate():
        raise ImpossibleEvidence
    shrunk = pruner.shrunk(row_sums(alive.astype(np.intp), starts))
    unused = (shrunk.sizes > 1) & (np.bincount(shrunk.members, minlength=len(shrunk.sizes)) == 0)
    ones = [((variable,), np.ones(shrunk.sizes[variable])) for variable in np.flatnonzero(unused).tolist()]
    return Simplified(shrunk.extended(ones), alive, starts)
