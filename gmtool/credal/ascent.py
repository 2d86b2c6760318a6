"""Inner bounds from the derivatives of precise inference. They need no vertices, and take any network that it can.

A posterior is N / D, where both are linear in each table. One reverse pass over each gives, for every table at once,
the coefficients of those linear functions.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.credal.ledger import Ledger
from gmtool.credal.problem import Node, Problem, Tables, Unsuited
from gmtool.credal.selectors import PATIENCE
from gmtool.inference.contraction.algebras import SumProduct
from gmtool.inference.contraction.table import Table, linear_tables
from gmtool.inference.elimination import collect, distribute
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.plan import Step
from gmtool.inference.planning.planner import Passes, TooCostly, schedule
from gmtool.inference.slices import slices
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_RESTARTS = 5
_MOST_STEPS = 200
_OFFSET = 2.0  # lifts a goal above zero, so that it can be a factor


class _Point(NamedTuple):
    tables: Tables
    value: float
    gains: Tables  # the derivatives of log N
    losses: Tables  # those of log D


Moves = Callable[[Problem, _Point], Iterator[Tables]]  # members to try, the boldest first


def approx_lp(problem: Problem, ledger: Ledger, job: Job, restarts: int = _RESTARTS) -> Iterator[None]:
    """With all other tables fixed, the best table of a node is a linear-fractional program. Solve one for each node.

    Cost: two precise inferences of every marginal for each member that is tried.
    Antonucci, de Campos, Huber and Zaffalon (2015), "Approximate credal network updating by linear programming".
    """
    return _ascend(problem, ledger, job, _program_moves, restarts)


def gradient_search(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    """Move every table towards the vertex that the gradient points at, halving the step until it gains.

    Frank and Wolfe (1956); Cozman (1997), "Robustness analysis of Bayesian networks with local convex sets".
    """
    return _ascend(problem, ledger, job, _gradient_moves, _RESTARTS)


def _program_moves(problem: Problem, point: _Point) -> Iterator[Tables]:
    """All the nodes' answers at once usually gain most. The best one alone is certain to gain."""
    solved = [(*_best_table(node, point), variable) for variable, node in problem.nodes.items()]
    better = sorted((entry for entry in solved if entry[0] > 1 + 1e-14), key=lambda entry: -entry[0])
    while better:
        yield point.tables | {variable: table for _, table, variable in better}
        better = better[: len(better) // 2]


def _best_table(node: Node, point: _Point) -> tuple[float, Floats]:
    """Return by what factor the node alone can raise N / D, and with which table (Dinkelbach, 1967)."""
    gains, losses = point.gains[node.variable], point.losses[node.variable]
    ratio, best = 1.0, point.tables[node.variable]
    while True:
        table = node.highest(gains - ratio * losses)
        numerator, denominator = float((table * gains).sum()), float((table * losses).sum())
        if not (denominator > 0 and numerator > ratio * denominator * (1 + 1e-14)):
            return ratio, best
        ratio, best = numerator / denominator, table


def _gradient_moves(problem: Problem, point: _Point) -> Iterator[Tables]:
    targets = {v: node.highest(point.gains[v] - point.losses[v]) for v, node in problem.nodes.items()}
    for step in 0.5 ** np.arange(8):
        yield {v: (1 - step) * point.tables[v] + step * target for v, target in targets.items()}


def _ascend(problem: Problem, ledger: Ledger, job: Job, moves: Moves, restarts: int) -> Iterator[None]:
    """Start at the centre, where the evidence is possible, and then near random vertices."""
    random, evaluator = np.random.default_rng(job.seed), _Evaluator(problem, job)
    for restart in range(restarts):
        for goal in ledger.open_goals:
            start = problem.centre
            if restart:
                far = {v: node.highest(random.normal(size=node.centre.shape)) for v, node in problem.nodes.items()}
                start = {v: 0.01 * start[v] + 0.99 * far[v] for v in start}
            point = evaluator.at(start, problem.goals[goal])
            for _ in range(_MOST_STEPS):
                if point is None:
                    break
                ledger.attain(goal, point.value, partial(dict, point.tables))
                yield
                tried = (evaluator.at(tables, problem.goals[goal]) for tables in moves(problem, point))
                wanted = point.value + 1e-12 * abs(point.value)
                point = next((moved for moved in tried if moved and moved.value > wanted), None)


class _Evaluator:
    def __init__(self, problem: Problem, job: Job) -> None:
        self.problem = problem
        graph = Hypergraph.of(self._factors(problem.centre, problem.goals[0]))
        try:
            plans = schedule(graph, job, Passes.MARGINALS, joined=True, patience=PATIENCE)
        except TooCostly as error:
            raise Unsuited(error.cause) from None
        (self.plan,), self.algebra = plans.plans, SumProduct(plans.sizes, job)

    def at(self, tables: Tables, goal: Floats) -> _Point | None:
        """Return the member's value and derivatives, or None if it makes the evidence impossible."""
        log_d, losses = self._differentiated(tables, np.ones(len(goal)))
        if not self.problem.conditional:  # the goal is a constant: 1 for the upper P(evidence), and -1 for the lower
            flat = {v: np.full(table.shape, 1 / len(table)) for v, table in tables.items()}
            ratio = (losses, flat) if goal[0] > 0 else (flat, losses)
            return _Point(tables, float(goal[0]) * math.exp(log_d), *ratio)
        if log_d == -math.inf:
            return None
        log_n, gains = self._differentiated(tables, goal + _OFFSET)
        return _Point(tables, math.exp(log_n - log_d) - _OFFSET, gains, losses)

    def _factors(self, tables: Tables, goal: Floats) -> Factors:
        sizes, factors = self.problem.sizes, [*self.problem.factors(tables), (self.problem.scope, goal)]
        return Factors.of(sizes, (([v for v in scope if sizes[v] > 1], table) for scope, table in factors))

    def _differentiated(self, tables: Tables, goal: Floats) -> tuple[float, Tables]:
        """Return log Z, and its derivatives in each node's table."""
        factors, algebra = self._factors(tables, goal), self.algebra
        nodes = list(self.problem.nodes.values())
        logs = [np.full(factors[leaf].table.shape, -np.inf) for leaf in range(len(nodes))]
        log_z = -math.inf
        for states, leaves in slices(self.plan, linear_tables(factors), factors.sizes):
            collected = collect(self.plan, leaves, algebra)
            log_z = float(np.logaddexp(log_z, collected[self.plan.root].log_value()))
            for leaf, table, message in distribute(self.plan, collected, algebra, self._reverse, algebra.unit):
                if leaf < len(nodes):
                    scope = factors.scopes[leaf]
                    derivative = algebra.contract(Table(table.scope, np.ones(len(table.values))), message, scope)
                    part = tuple(slice(states[v], states[v] + 1) if v in states else slice(None) for v in scope)
                    own = derivative.ordered(derivative.logs(), scope, algebra.sizes)
                    logs[leaf][part] = np.logaddexp(logs[leaf][part], own)
        scale = max(log_z, -1e300)
        return log_z, {
            node.variable: np.exp(np.minimum(own - scale, 300)).reshape(-1, node.size)
            for node, own in zip(nodes, logs, strict=True)
        }

    def _reverse(self, _: Step, message: Table, left: Table, right: Table) -> tuple[Table, Table]:
        return self.algebra.contract(message, right, left.scope), self.algebra.contract(message, left, right.scope)
