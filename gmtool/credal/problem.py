"""From a credal network and its evidence to the part of it that one question depends on."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmtool.arrays import Flags, Floats, Ints, starts_of
from gmtool.errors import NoAnswer
from gmtool.model.credal_network import CredalNetwork, Extensive, centre_of, interval_rows, precise_rows, row_name
from gmtool.model.credal_sets import CredalSets
from gmtool.model.factors import Factors, Scope
from gmtool.model.polytopes import TooManyVertices, Vertices, vertices_of

Tables = dict[int, Floats]  # a table, as [row, state], for each node
Member = Callable[[], Tables]  # worked out only if it is asked for


class Unsuited(NoAnswer):
    """The method cannot take this problem, for its shape or its size."""


@dataclass(frozen=True, eq=False)
class Node:
    variable: int
    size: int
    parents: Scope
    sets: CredalSets
    weights: Floats | None = None  # the likelihood of each state, at most one; an observation has a single one
    rows: Ints | None = None  # which of the network's rows these are, if observed parents have been fixed
    is_leaf: bool = False  # whether it matters only through its weights

    @property
    def scope(self) -> Scope:
        return (*self.parents, self.variable)

    @cached_property
    def centre(self) -> Floats:
        return centre_of(self.sets, self.size)

    @property
    def is_ever_possible(self) -> Flags:
        """For each row, whether some member of its set gives the weights an expectation above zero."""
        return self.centre @ (np.ones(self.size) if self.weights is None else self.weights) > 0

    def highest(self, function: Floats) -> Floats:
        """Return the table that gives each row of ``function`` its upper expectation."""
        return self.sets.minimiser(-function.ravel()).reshape(-1, self.size)

    @cached_property
    def vertices(self) -> Vertices:
        """All that a bound can need. Of a leaf's rows, that is the likeliest and the least likely."""
        if self.is_leaf and self.weights is not None:
            likelihoods = np.tile(self.weights, len(self.sets))
            ends = np.stack([self.highest(likelihoods), self.highest(-likelihoods)], axis=1)
            wanted = np.ones(ends.shape[:2], np.bool_)
            wanted[:, 1] = ends[:, 0] @ self.weights != ends[:, 1] @ self.weights
            return Vertices(ends[wanted], starts_of(wanted.sum(axis=1)))
        try:
            return vertices_of(self.sets, self.size)
        except TooManyVertices as error:
            raise Unsuited(error.cause) from None


@dataclass(frozen=True, eq=False)
class Problem:
    """For each goal f, find max E[f·w] / E[w], where w is the product of the nodes' weights.

    Members with E[w] = 0 are left out, which is regular extension. If not ``conditional``, find max E[f·w].
    """

    sizes: Sequence[int]
    nodes: dict[int, Node]  # parents first
    scope: Scope
    goals: Floats  # [goal, entry of a table over the scope]
    conditional: bool = True

    def shape(self, scope: Iterable[int]) -> list[int]:
        return [self.sizes[variable] for variable in scope]

    def volume(self, scope: Iterable[int]) -> int:
        return math.prod(self.shape(scope))

    def spread(self, table: NDArray[Any], scope: Scope, over: Scope) -> NDArray[Any]:
        """Give the last axis of ``table``, a flat table over ``scope``, an axis for each variable of ``over``."""
        lead = table.shape[:-1]
        order = sorted(range(len(scope)), key=lambda axis: over.index(scope[axis]))
        axes = (*range(len(lead)), *(len(lead) + axis for axis in order))
        arranged = table.reshape((*lead, *self.shape(scope))).transpose(axes)
        return arranged.reshape((*lead, *(self.sizes[variable] if variable in scope else 1 for variable in over)))

    def stretched(self, table: NDArray[Any], scope: Scope, over: Scope) -> NDArray[Any]:
        """Return a flat table over ``scope`` as a flat table over more variables."""
        if scope == over:
            return table
        result = np.empty(self.shape(over), table.dtype)
        result[...] = self.spread(table, scope, over)
        return result.ravel()

    def factors(self, tables: Tables) -> Factors:
        """Return one member's tables, in the nodes' order, and then the weights."""
        weights = [((v,), node.weights) for v, node in self.nodes.items() if node.weights is not None]
        return Factors.of(self.sizes, [*((node.scope, tables[v]) for v, node in self.nodes.items()), *weights])

    @cached_property
    def children(self) -> dict[int, list[int]]:
        return children_of(self.nodes)

    @property
    def centre(self) -> Tables:
        """The member inside every set. It gives the evidence a probability above zero if any member does."""
        return {variable: node.centre for variable, node in self.nodes.items()}

    @property
    def is_precise(self) -> bool:
        return all(node.sets.is_precise for node in self.nodes.values())

    @property
    def is_polytree(self) -> bool:
        """Whether there is no loop, whatever the arcs' directions."""
        unseen, components = set(self.nodes), 0
        while unseen:
            unseen -= reached([unseen.pop()], lambda v: (*self.nodes[v].parents, *self.children[v]))
            components += 1
        return sum(len(node.parents) for node in self.nodes.values()) == len(self.nodes) - components


def children_of(nodes: Mapping[int, Node]) -> dict[int, list[int]]:
    children: dict[int, list[int]] = {variable: [] for variable in nodes}
    for variable, node in nodes.items():
        for parent in node.parents:
            children[parent].append(variable)
    return children


def reached(starts: Iterable[int], neighbours: Callable[[int], Iterable[int]]) -> set[int]:
    seen = set(waiting := list(starts))
    while waiting:
        fresh = [variable for variable in neighbours(waiting.pop()) if variable not in seen]
        seen.update(fresh)
        waiting += fresh
    return seen


class Conditioned:
    """A network with its evidence, in which every set is separately specified.

    An extensive set becomes a precise table with one more parent, a root about which nothing is known.
    Cano, Cano and Moral (1994), "Convex sets of probabilities propagation by simulated annealing".
    """

    def __init__(
        self,
        network: CredalNetwork,
        observed: Mapping[int, int],
        likelihoods: Iterable[tuple[int, Floats]] = (),
        strong: bool = True,
    ) -> None:
        self.network, self.observed, self.strong = network, observed, strong
        self.sizes: list[int] = network.skeleton.factors.sizes.tolist()
        self.weights = {variable: np.eye(1, self.sizes[variable], state)[0] for variable, state in observed.items()}
        self.log_scale = 0.0  # of the likelihoods, which are kept to at most one
        for variable, weights in likelihoods:
            product = self.weights.get(variable, 1.0) * weights
            self.weights[variable] = product / (top := product.max() or 1.0)
            self.log_scale += math.log(top)
        self.nodes: dict[int, Node] = {}
        self.selectors: dict[int, int] = {}
        for variable in network.skeleton.order:
            self._add(variable)
        self._places = {variable: place for place, variable in enumerate(self.nodes)}
        self._above_evidence = self._ancestral(self.weights)
        self._children = children_of({variable: self.nodes[variable] for variable in self._above_evidence})

    def _add(self, variable: int) -> None:
        size, local = self.sizes[variable], self.network.tables[variable]
        parents = tuple(self.network.parents[variable])
        if isinstance(local, Extensive):
            self.selectors[variable] = selector = len(self.sizes)
            self.sizes.append(count := len(local.tables))
            self.nodes[selector] = Node(selector, count, (), interval_rows(np.zeros(count), np.ones(count), count))
            parents, local = (selector, *parents), precise_rows(local.tables, size)
        rows = None
        # Under epistemic irrelevance a row may still vary with what lies above an observed parent, so the arc stays.
        if self.strong and not self.observed.keys().isdisjoint(parents):
            parents, rows = self.fixed(parents, np.arange(len(local)))
            local = local.take(rows).with_columns(np.arange(len(rows) * size))
        self.nodes[variable] = Node(variable, size, parents, local, self.weights.get(variable), rows)

    def fixed(self, scope: Scope, tables: NDArray[Any]) -> tuple[Scope, NDArray[Any]]:
        """Take the observed variables out of the last axis, which is a flat table over the scope."""
        lead = tables.shape[:-1]
        shaped = tables.reshape((*lead, *(self.sizes[variable] for variable in scope)))
        part = shaped[(..., *(self.observed.get(variable, slice(None)) for variable in scope))]
        return tuple(variable for variable in scope if variable not in self.observed), part.reshape(*lead, -1).copy()

    def _ancestral(self, variables: Iterable[int]) -> set[int]:
        return reached(variables, lambda variable: self.nodes[variable].parents)

    def problem(self, scope: Scope, goals: Floats, conditional: bool = True) -> Problem:
        """Drop the barren nodes and, from a posterior, all that is d-separated from the scope (Cozman, 2000)."""
        scope, goals = self.fixed(scope, goals)
        kept = self._connected(scope) if conditional else self._above_evidence | self._ancestral(scope)
        inner = {*scope, *(parent for variable in kept for parent in self.nodes[variable].parents)}
        nodes = {v: node if v in inner else replace(node, is_leaf=True) for v, node in self._ordered(kept).items()}
        return Problem(self.sizes, nodes, scope, goals, conditional)

    def around(self, variables: Iterable[int]) -> Problem:
        """Return all that the posteriors of some variables depend on, with no goals."""
        return Problem(self.sizes, self._ordered(self._connected(variables)), (), np.empty((0, 1)))

    def _connected(self, variables: Iterable[int]) -> set[int]:
        return reached(variables, lambda variable: (*self.nodes[variable].parents, *self._children.get(variable, ())))

    def _ordered(self, variables: set[int]) -> dict[int, Node]:
        return {variable: self.nodes[variable] for variable in sorted(variables, key=self._places.__getitem__)}

    def rows_named(self, node: Node) -> str:
        """Return words for the rows of a node that agree with the evidence."""
        if node.rows is None or len(node.rows) > 1:
            return row_name(self.network.variables, (), node.variable, 0)
        return row_name(self.network.variables, self.network.parents[node.variable], node.variable, int(node.rows[0]))

    def whole_member(self, chosen: Tables) -> Factors:
        """Return the member with these tables. It is central elsewhere, so the evidence stays possible."""
        tables = []
        for variable, (scope, centre) in enumerate(self.network.skeleton.factors):
            node, local = self.nodes[variable], self.network.tables[variable]
            table = centre.reshape(-1, node.size).copy()
            if isinstance(local, Extensive):
                if self.selectors[variable] in chosen:
                    table = np.tensordot(chosen[self.selectors[variable]][0], local.tables, 1)
            elif variable in chosen:
                table[slice(None) if node.rows is None else node.rows] = chosen[variable]
            tables.append((scope, table))
        return Factors.of(self.network.skeleton.factors.sizes, tables)
