"""A diagram as the solvers see it, and what its graph says about which observations matter."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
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
        for variable in observed:
            if sees and (undecided := reachable([variable], network.parents).intersection(sees)):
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


class Arcs:
    """A problem's graph, with arcs into only those decisions that ``inform`` has been told of.

    Utility j is the node after the variables' plus j.
    """

    def __init__(self, problem: Problem, sees: Mapping[int, Scope]) -> None:
        self.problem, self.first_utility = problem, len(problem.sizes)
        self.parents: list[Scope] = [()] * (self.first_utility + len(problem.utilities))
        self.children: list[list[int]] = [[] for _ in self.parents]
        for variable, (scope, _) in problem.tables.items():
            self.inform(variable, scope[:-1])
        for node, (scope, _) in enumerate(problem.utilities, start=self.first_utility):
            self.inform(node, scope)
        for decision, seen in sees.items():
            self.inform(decision, seen)

    def inform(self, node: int, parents: Scope) -> None:
        for parent in self.parents[node]:
            self.children[parent].remove(node)
        self.parents[node] = parents
        for parent in parents:
            self.children[parent].append(node)

    def utilities_below(self, decision: int) -> set[int]:
        return {node for node in reachable([decision], self.children) if node >= self.first_utility}

    def relevant(self, decision: int, known: Collection[int]) -> tuple[set[int], set[int]]:
        """Return the nodes whose states, and the nodes whose tables, can change which option is best.

        Under exponential utility the other utilities multiply, and so weigh the states as evidence would.
        Shachter (1998), "Bayes-ball: the rational pastime".
        """
        own = self.utilities_below(decision)
        given = {decision, *known, *self.problem.observed}
        if self.problem.tolerance is not None:
            given.update(set(range(self.first_utility, len(self.parents))) - own)
        return self._bounced(own, given)

    def _bounced(self, sources: Iterable[int], given: Container[int]) -> tuple[set[int], set[int]]:
        visited, went_up, went_down = set[int](), set[int](), set[int]()
        waiting = [(node, True) for node in sources]
        while waiting:
            node, from_child = waiting.pop()
            visited.add(node)
            if from_child != (node in given) and node not in went_up:
                went_up.add(node)
                waiting += [(parent, True) for parent in self.parents[node]]
            if node not in given and node not in went_down:
                went_down.add(node)
                waiting += [(child, False) for child in self.children[node]]
        return visited, went_up


def requisite_with_memory(problem: Problem) -> dict[int, Scope]:
    """Return what each decision needs of all that was seen or decided before it, earliest decision first."""
    known_from: dict[int, int] = {}
    for turn, (decision, seen) in enumerate(problem.sees.items()):
        for variable in seen:
            known_from.setdefault(variable, turn)
        known_from[decision] = turn + 1
    arcs = Arcs(problem, {})  # an arc from one known variable to another blocks no path and opens none
    for turn, decision in reversed(list(enumerate(problem.sees))):
        known = [variable for variable, first in known_from.items() if first <= turn]
        visited, _ = arcs.relevant(decision, known)
        arcs.inform(decision, tuple(variable for variable in known if variable in visited))
    return {decision: arcs.parents[decision] for decision in problem.sees}


def reduced(problem: Problem) -> Problem:
    """Drop the arcs into decisions that cannot matter when nothing is remembered (Lauritzen and Nilsson, 2001)."""
    arcs, changed = Arcs(problem, problem.sees), True
    while changed:
        changed = False
        for decision in reversed(list(problem.sees)):
            visited, _ = arcs.relevant(decision, seen := arcs.parents[decision])
            if not visited.issuperset(seen):
                arcs.inform(decision, tuple(variable for variable in seen if variable in visited))
                changed = True
    return replace(problem, sees={decision: arcs.parents[decision] for decision in problem.sees})
