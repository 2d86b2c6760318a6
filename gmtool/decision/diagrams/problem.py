"""A diagram as the solvers see it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from gmtool.arrays import Ints
from gmtool.errors import InputError, quoted
from gmtool.model.diagram import InfluenceDiagram
from gmtool.model.factors import Factor, Scope
from gmtool.model.graph import reachable

Policies = dict[int, Factor]  # each decision's table, as if it were a chance variable: the options' axis is last


@dataclass(frozen=True, eq=False)
class Problem:
    sizes: Ints
    tables: Mapping[int, Factor]  # by chance variable
    sees: Mapping[int, Scope]  # by decision, earliest first
    utilities: Sequence[Factor]
    observed: Mapping[int, int]  # no decision here is an ancestor of these
    tolerance: float | None = None  # R of the utility −exp(−x/R), which seeks risk if R < 0

    @classmethod
    def of(
        cls,
        diagram: InfluenceDiagram,
        observed: Mapping[int, int],
        sign: int,
        tolerance: float | None,
        has_memory: bool,
    ) -> "Problem":
        """An observed decision is one that is already made. With ``sign`` −1 the utilities are costs."""
        network, sees, remembered = diagram.network, dict[int, Scope](), list[int]()
        for decision in diagram.decisions:
            seen = [variable for variable in diagram.observes[decision] if variable not in observed]
            if decision not in observed:
                sees[decision], remembered = tuple(dict.fromkeys([*remembered, *seen])), []
            elif has_memory:
                remembered += seen
        is_too_early = not reachable(observed, network.parents).isdisjoint(sees)
        for variable in observed if is_too_early else ():
            if undecided := reachable([variable], network.parents).intersection(sees):
                name, cause = (quoted(network.variables[v].name) for v in (variable, min(undecided)))
                raise InputError(f"{name} depends on the decision {cause}, so give that decision as evidence too")
        tables = {variable: table for variable, table in enumerate(network.factors) if variable not in sees}
        utilities = [Factor(utility.scope, sign * utility.table) for utility in diagram.utilities]
        return cls(network.factors.sizes, tables, sees, utilities, observed, tolerance)

    def following(self, policies: Policies) -> "Problem":
        """Return the problem in which these decisions have become chance variables."""
        sees = {decision: seen for decision, seen in self.sees.items() if decision not in policies}
        return replace(self, tables={**self.tables, **policies}, sees=sees)

    def needed_tables(self, also: Iterable[int] = ()) -> dict[int, Factor]:
        """Return the tables of the ancestors of the utilities, the evidence and ``also``. The others sum to one."""
        parents = [self.tables[v].scope[:-1] if v in self.tables else () for v in range(len(self.sizes))]
        needed = reachable([*also, *self.observed, *(v for scope, _ in self.utilities for v in scope)], parents)
        return {variable: table for variable, table in self.tables.items() if variable in needed}

    def sliced(self, factor: Factor) -> Factor:
        """Return the part of a table that agrees with the evidence."""
        if not self.observed:
            return factor
        return Factor(tuple(v for v in factor.scope if v not in self.observed), factor.table[self.index(factor.scope)])

    def index(self, scope: Scope) -> tuple[int | slice, ...]:
        return tuple(self.observed.get(variable, slice(None)) for variable in scope)

    def shape(self, scope: Iterable[int]) -> list[int]:
        return [int(self.sizes[variable]) for variable in scope]

    def policy(self, decision: int, seen: Scope, choices: Ints) -> Factor:
        return Factor((*seen, decision), (choices[..., None] == np.arange(self.sizes[decision])).astype(np.float64))
