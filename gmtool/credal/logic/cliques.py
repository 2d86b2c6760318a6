"""The program decomposed along the graph: a column for each combination of states in each clique of a junction tree.

Tables that agree on their separators are the marginals of some joint distribution, so nothing is lost, and the size
is exponential in the width alone. Van der Gaag (1991), "Computing probability intervals under independency constraints".
"""

import math
from collections.abc import Sequence

import numpy as np

from gmtool.arrays import Flags, Floats, Ints, starts_of
from gmtool.credal.logic.program import Program, Row, Terms
from gmtool.inference.planning.cliques import junction_tree
from gmtool.model.circuit import Circuit, Truth
from gmtool.model.factors import Scope
from gmtool.stream.job import Job


class CliqueProgram(Program):
    method = "decomposed-lp"

    def __init__(
        self, rows: Sequence[Row], condition: Truth, circuit: Circuit, scopes: Sequence[Scope], order: Ints, job: Job
    ) -> None:
        super().__init__(rows, condition, job)
        cliques, edges = junction_tree(scopes, order.tolist())
        self.sizes, self.cliques = circuit.sizes, [tuple(sorted(clique)) for clique in cliques]
        self.starts = len(self.misses) + starts_of([math.prod(self.sizes[v] for v in clique) for clique in cliques])
        self.holders: list[set[int]] = [set() for _ in self.sizes]
        for number, clique in enumerate(cliques):
            for variable in clique:
                self.holders[variable].add(number)
        upper = np.full(self.starts[-1], np.inf)
        for scope, table in circuit.factors:
            upper[self._columns(Truth(scope, table == 0))] = 0
        self.highs.addVars(count := len(upper) - len(self.misses), np.zeros(count), upper[len(self.misses) :])
        self.add_statements()
        roots = sorted(set(range(len(cliques))).difference(sender for sender, _ in edges))
        if agreements := [row for edge in (*edges, *zip(roots, roots[1:], strict=False)) for row in self._agreement(*edge)]:
            self.add_rows(agreements, *np.zeros((2, len(agreements))))

    def values(self, terms: Terms) -> tuple[Ints, Floats]:
        parts = [self._columns(truth) for truth, _ in terms]
        columns, places = np.unique(np.concatenate(parts), return_inverse=True)
        values = np.bincount(places, np.repeat([weight for _, weight in terms], list(map(len, parts))), len(columns))
        return columns[values != 0], values[values != 0]

    def add_better_columns(self, costs: Terms) -> bool:
        return False

    def _columns(self, truth: Truth) -> Ints:
        clique = min(set.intersection(*sorted((self.holders[v] for v in truth.scope), key=len)))
        return self.starts[clique] + np.flatnonzero(self._spread(truth.table, truth.scope, clique))

    def _spread(self, table: Flags | Ints, scope: Scope, clique: int) -> Flags | Ints:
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
