"""The program decomposed along the graph: a column for each combination of states in each clique of a junction tree.

Tables that agree on their separators are the marginals of some joint distribution, so nothing is lost, and the size
is exponential in the width alone.
Van der Gaag (1991), "Computing probability intervals under independency constraints".
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.credal.logic.program import Program, Row, Terms
from gmtool.inference.difficulty import narrowest_order
from gmtool.inference.planning.cliques import junction_tree
from gmtool.inference.planning.search import WIDEST
from gmtool.model.circuit import Circuit, Truth
from gmtool.model.factors import Scope
from gmtool.stream.job import Job


class Tree(NamedTuple):
    cliques: list[Scope]  # each in ascending order
    columns: list[int]  # of each clique
    edges: list[tuple[int, int]]  # these also join the components


def decomposition(sizes: Sequence[int], scopes: Sequence[Scope], most_columns: int, job: Job) -> Tree | None:
    order = narrowest_order(np.array(sizes, np.intp), scopes, job)
    if order.width > WIDEST or order.log2_largest > math.log2(most_columns):
        return None
    cliques, edges = junction_tree(scopes, order.variables.tolist())
    columns = [math.prod(sizes[variable] for variable in clique) for clique in cliques]
    roots = sorted(set(range(len(cliques))).difference(sender for sender, _ in edges))
    tree = Tree([tuple(sorted(clique)) for clique in cliques], columns, [*edges, *pairwise(roots)])
    return tree if sum(columns) <= most_columns else None


class CliqueProgram(Program):
    method = "decomposed-lp"

    def __init__(self, rows: Sequence[Row], condition: Truth, circuit: Circuit, tree: Tree, job: Job) -> None:
        super().__init__(rows, condition, job)
        cliques, columns, edges = tree
        self.sizes, self.cliques, self.starts = circuit.sizes, cliques, len(self.misses) + starts_of(columns)
        self.holders: list[set[int]] = [set() for _ in self.sizes]
        for number, clique in enumerate(cliques):
            for variable in clique:
                self.holders[variable].add(number)
        upper = np.full(self.starts[-1], np.inf)
        for scope, table in circuit.factors:
            upper[self._columns(Truth(scope, table == 0))] = 0
        self.highs.addVars(count := len(upper) - len(self.misses), np.zeros(count), upper[len(self.misses) :])
        self.add_statements()
        if agreements := [row for edge in edges for row in self._agreement(*edge)]:
            self.add_rows(agreements, *np.zeros((2, len(agreements))))

    def values(self, terms: Terms) -> tuple[Ints, Floats]:
        parts = [self._columns(truth) for truth, _ in terms]
        columns, places = np.unique(np.concatenate(parts), return_inverse=True)
        values = np.bincount(places, np.repeat([weight for _, weight in terms], list(map(len, parts))), len(columns))
        return columns[values != 0], values[values != 0]

    def add_better_columns(self, costs: Terms) -> bool:
        return False

    def enforce(self) -> set[int] | None:
        """Try with no misses first, since presolving can then shrink the program a good deal."""
        self.allow_misses(0)
        if self.is_solved():
            return None
        self.allow_misses(math.inf)
        return super().enforce()

    def _columns(self, truth: Truth) -> Ints:
        clique = min(set.intersection(*sorted((self.holders[v] for v in truth.scope), key=len)))
        return self.starts[clique] + np.flatnonzero(self._spread(truth.table, truth.scope, clique))

    def _spread(self, table: NDArray[Any], scope: Scope, clique: int) -> NDArray[Any]:
        """Return the table's entry for each of a clique's columns."""
        own = self.cliques[clique]
        aligned = table.transpose(np.argsort(scope)).reshape([self.sizes[v] if v in scope else 1 for v in own])
        return np.broadcast_to(aligned, [self.sizes[v] for v in own]).ravel()

    def _agreement(self, one: int, other: int) -> list[tuple[Ints, Floats]]:
        """Return a row for each state of the separator. Without one, the two cliques agree on their total."""
        self.job.advance()
        separator = tuple(v for v in self.cliques[one] if v in self.cliques[other])
        states = np.arange(math.prod(shape := [self.sizes[v] for v in separator])).reshape(shape)
        mine, theirs = (
            self.starts[clique] + np.argsort(self._spread(states, separator, clique)).reshape(states.size, -1)
            for clique in (one, other)
        )
        signs = np.repeat([1.0, -1.0], [mine.shape[1], theirs.shape[1]])
        return [(columns, signs) for columns in np.hstack([mine, theirs])]
