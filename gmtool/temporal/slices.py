"""Elimination over the discrete variables of one step, given what is known of it and of the step before.

The variables are numbered as in the model's ``step``, and then come the constraints' gates.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.inference.elimination import collect
from gmtool.inference.planning.costs import MAXIMISING
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Plan
from gmtool.inference.planning.search import TreeSearch
from gmtool.learning.row_algebra import RowLogSums, RowTable
from gmtool.model.dynamic import DynamicNetwork
from gmtool.model.factors import Factor, Scope
from gmtool.stream.job import Job

_MOST_PLANS = 1000  # that are remembered, one for each pattern of gaps


class Logs(RowLogSums):
    """Sum-product, or max-product, that can be stopped between any two steps."""

    def __init__(self, sizes: Ints, job: Job, maximise: bool = False) -> None:
        super().__init__(sizes)
        self.job, self.maximise = job, maximise

    def added(self, logs: Floats) -> Floats:
        self.job.advance()
        return logs.max(axis=0) if self.maximise else super().added(logs)


class Solved(NamedTuple):
    plan: Plan
    nodes: dict[int, RowTable]

    @property
    def root(self) -> RowTable:
        return self.nodes[self.plan.root]


class Slices:
    def __init__(self, model: DynamicNetwork, seen: Collection[int], job: Job, maximise: bool = False) -> None:
        self.model, self.job, self.count = model, job, len(model.variables)
        self.factors = {kind: [Factor(s, log(table)) for s, table in model.factors(kind)] for kind in (True, False)}
        top = max((max(scope, default=0) for own in self.factors.values() for scope, _ in own), default=0)
        self.sizes = np.append(model.step.discrete.factors.sizes, np.full(max(top + 1 - 2 * self.count, 0), 2))
        self.algebra = Logs(self.sizes, job, maximise)
        self.discrete = [v for v, variable in enumerate(model.variables) if variable.states]
        self.carried = [v for v in model.carried if v in self.discrete]
        self.outputs = outputs_of(model, seen)
        self._plans: dict[tuple[tuple[Scope, ...], Scope], tuple[Plan | None, float]] = {}

    def leaves(self, is_first: bool, known: Mapping[int, Ints], without: Collection[int] = ()) -> list[RowTable]:
        """Return the factors, cut down to the states that are known in each row, but for some variables' own."""
        return [cut(factor, known) for factor in self.factors[is_first] if factor.scope[-1] not in without]

    def plan(self, scopes: Sequence[Scope], keep: Scope) -> tuple[Plan | None, float]:
        """Return a plan that leaves one table over ``keep``, if there is any, and its operations for each row."""
        if (key := (tuple(scopes), keep)) not in self._plans:
            if len(self._plans) > _MOST_PLANS:
                self._plans.clear()
            self._plans[key] = self._planned(scopes, keep)
        return self._plans[key]

    def _planned(self, scopes: Sequence[Scope], keep: Scope) -> tuple[Plan | None, float]:
        # One variable with one state stands in each empty scope, so that the tree takes those factors in too.
        spare = len(self.sizes)
        graph = Hypergraph.of_scopes(np.append(self.sizes, 1), [scope or (spare,) for scope in scopes])
        search = TreeSearch(graph, np.setdiff1d(graph.members, keep).astype(np.intp), MAXIMISING, True, self.job)
        search.improve(20.0, 2e7)
        if search.tree is None:
            return None, math.inf
        ((steps, operations),) = search.tree.steps()
        steps = [(node, left, right, tuple(v for v in kept if v != spare)) for node, left, right, kept in steps]
        return Plan([steps], len(scopes), operations), operations

    def solved(self, leaves: Sequence[RowTable], keep: Scope = ()) -> Solved:
        leaves = leaves or [self.algebra.unit]
        plan, _ = self.plan([leaf.scope for leaf in leaves], keep)
        assert plan is not None
        return Solved(plan, collect(plan, leaves, self.algebra))

    def choose(self, solved: Solved, states: Ints, rows: Ints, random: np.random.Generator | None) -> None:
        """Fill in ``states`` [variable, draw] given those at the root: at random, or the best. Each draw has a row."""
        for _, left, right, keep in reversed(solved.plan.steps):
            tables = solved.nodes[left], solved.nodes[right]
            if summed := tuple(v for v in dict.fromkeys(tables[0].scope + tables[1].scope) if v not in keep):
                self.pick(tables, summed, states, rows, random)

    def pick(
        self, tables: Sequence[RowTable], scope: Scope, states: Ints, rows: Ints, random: np.random.Generator | None
    ) -> Floats:
        """Choose some variables' states by a product of tables, given the others'. Return the sums' logarithms."""
        shape = self.sizes[list(scope)].tolist()
        grid = dict(zip(scope, np.indices(shape).reshape(len(scope), math.prod(shape), 1), strict=True))
        logs = np.zeros((math.prod(shape), len(rows)))
        for table in tables:
            places = (grid[v] if v in grid else states[v] for v in table.scope)
            logs += table.values[(*places, rows if table.values.shape[-1] > 1 else 0)]
        peaks = np.maximum(logs.max(axis=0), -1e308)
        below = np.exp(logs - peaks).cumsum(axis=0)
        chosen = (
            logs.argmax(axis=0) if random is None else (below[:-1] < (1 - random.random(len(rows))) * below[-1]).sum(0)
        )
        if scope:
            states[list(scope)] = np.unravel_index(chosen, shape)
        return log(below[-1]) + peaks


def cut(factor: Factor, known: Mapping[int, Ints]) -> RowTable:
    left = tuple(variable for variable in factor.scope if variable not in known)
    fixed = [variable for variable in factor.scope if variable in known]
    table = factor.table.transpose([factor.scope.index(variable) for variable in (*left, *fixed)])
    places: Any = (..., *(known[variable] for variable in fixed))
    return RowTable(left, table[places] if fixed else table[..., None])


def outputs_of(model: DynamicNetwork, seen: Collection[int]) -> list[int]:
    """Return the discrete variables that are meant to be observed, have nothing depending on them, and follow their own
    step alone, always by the same table. A gap in one of these can simply be left out.
    """
    count, used = len(model.variables), set(model.carried)
    for is_first, network in ((True, model.first), (False, model.step)):
        rules = model.factors(is_first)[count - len(model.reals) :]
        used.update(*network.parents, *(scope for scope, _ in rules))
    return [
        v
        for v, (one, other) in enumerate(zip(model.first.nodes, model.step.nodes, strict=False))
        if isinstance(one, Factor)
        and isinstance(other, Factor)
        and v not in used
        and (v in seen or v in model.observed)
        if one.scope == other.scope and np.array_equal(one.table, other.table)
    ]
