"""Logical constraints as small tables of zeros and ones."""

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags
from gmtool.model.factors import Factor, Scope

_LARGEST_TABLE = 256
Connective = Callable[[Flags, Flags], Flags]


class Truth(NamedTuple):
    """A formula's truth table."""

    scope: Scope
    table: Flags

    def negated(self) -> "Truth":
        return Truth(self.scope, ~self.table)


class Circuit:
    """Builds formulas' tables from their parts'. A part whose table would grow large is named by a gate: a new
    binary variable that the part determines, so that sums and maxima are as they were (Tseitin, 1968).
    """

    def __init__(self, sizes: Iterable[int]) -> None:
        self.sizes = list(sizes)  # the gates' are added
        self.factors: list[Factor] = []

    def atom(self, variable: int, states: Sequence[int]) -> Truth:
        """Return the formula that a variable has one of these states."""
        return Truth((variable,), np.isin(np.arange(self.sizes[variable]), states))

    def combine(self, connective: Connective, parts: Iterable[Truth]) -> Truth:
        return reduce(lambda one, other: self._combine(connective, one, other), parts)

    def _combine(self, connective: Connective, one: Truth, other: Truth) -> Truth:
        parts = [one, other]
        for side in sorted((0, 1), key=lambda side: -parts[side].table.size):
            scope = tuple(dict.fromkeys(parts[0].scope + parts[1].scope))
            if np.prod([self.sizes[variable] for variable in scope]) > _LARGEST_TABLE and parts[side].table.size > 2:
                parts[side] = self.atom(self.gate(parts[side]), [1])
        scope = tuple(dict.fromkeys(parts[0].scope + parts[1].scope))
        states = dict(zip(scope, np.indices([self.sizes[variable] for variable in scope], sparse=True), strict=True))
        return Truth(scope, connective(*(part.table[tuple(states[v] for v in part.scope)] for part in parts)))

    def gate(self, formula: Truth) -> int:
        """Return a new variable, whose state 1 is the formula's truth."""
        self.sizes.append(2)
        table = np.stack([~formula.table, formula.table], axis=-1)
        self.factors.append(Factor((*formula.scope, len(self.sizes) - 1), table.astype(np.float64)))
        return len(self.sizes) - 1

    def require(self, formula: Truth) -> None:
        self.factors.append(Factor(formula.scope, formula.table.astype(np.float64)))

    def require_some(self, literals: Iterable[tuple[int, int]]) -> None:
        """Require a clause: that at least one of these binary variables has the state beside it."""
        wanted = dict(pairs := set(literals))
        if len(wanted) < len(pairs):
            return  # it names both states of a variable, so it always holds
        if 2 ** len(wanted) > _LARGEST_TABLE:
            self.require(self.combine(np.logical_or, (self.atom(v, [wanted[v]]) for v in sorted(wanted))))
            return
        scope, table = tuple(sorted(wanted)), np.ones([2] * len(wanted))
        table[tuple(1 - wanted[variable] for variable in scope)] = 0
        self.factors.append(Factor(scope, table))
