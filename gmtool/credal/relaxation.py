"""Outer bounds on any network, by summing children out first with an interval for each entry.

This is the bound at the root of branch and bound, but it needs no vertices, works in logarithms, and keeps its
tables small: a variable that does not fit is dropped, by taking the widest interval over its states. On a tree it
is the exact answer under epistemic irrelevance, at a cost that is linear in the number of nodes.
de Cooman, Hermans, Antonucci and Zaffalon (2010), "Epistemic irrelevance in credal nets: the case of imprecise Markov
trees".
"""

import math
from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, log
from gmtool.credal.ledger import Ledger
from gmtool.credal.orders import children_first
from gmtool.credal.problem import Node, Problem
from gmtool.model.credal_sets import CredalSets
from gmtool.model.factors import Scope
from gmtool.stream.job import Job

MOST_ENTRIES = 1 << 14  # of a bucket's table, unless its node's own table is larger
_MOST_AXES = 24
_FAINT = -700.0  # a logarithm, relative to the largest in a row, below which an entry is rounded outwards


class _Interval(NamedTuple):
    """Bounds on a function that is never negative, as flat tables of logarithms."""

    scope: Scope
    lower: Floats
    upper: Floats
    # The scope, and the variables dropped from it. The function still varies with those, so it must meet the goal
    # before any of them is summed out of that: only then can the gains take its upper end, and the losses its lower.
    depends_on: frozenset[int]


class _Signed(NamedTuple):
    """An upper bound on a function of either sign."""

    scope: Scope
    negative: Flags
    logs: Floats  # of its size


def relaxation(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    relaxed = Relaxation(problem, job)
    for goal in ledger.open_goals:
        ledger.bound(goal, relaxed.bound(problem.goals[goal]))
        yield


class Relaxation:
    """Sums out, once, all that does not depend on the goal. What is left is one path of buckets."""

    def __init__(self, problem: Problem, job: Job) -> None:
        self.problem, self.job = problem, job
        self.has_rounded = False  # whether an entry was too faint to be kept as it is
        order = children_first(problem)
        self._places = {variable: place for place, variable in enumerate(order)}
        self._sets: dict[int, CredalSets] = {}
        self._path: list[tuple[Node, Scope, _Interval]] = []
        buckets: list[list[_Interval]] = [[] for _ in range(len(order) + 1)]
        signed_scope = problem.scope
        for bucket, variable in zip(buckets, order, strict=False):
            job.advance()
            node, on_path = problem.nodes[variable], variable in signed_scope
            if node.weights is not None:
                bucket.append(_Interval((variable,), log(node.weights), log(node.weights), frozenset()))
            scope = self._fitting(node, [*(signed_scope if on_path else ()), *(v for p in bucket for v in p.scope)])
            product = self._product(bucket, scope)
            if on_path:
                self._path.append((node, scope, product))
                signed_scope = scope[:-1]
                continue
            positive = np.zeros(len(product.upper), np.bool_)
            upper = self._expected(node, _Signed(scope, positive, product.upper))
            lower = self._expected(node, _Signed(scope, ~positive, product.lower))
            depends_on = product.depends_on - {variable}
            target = min(map(self._places.__getitem__, depends_on), default=-1)
            buckets[target].append(_Interval(upper.scope, lower.logs, upper.logs, depends_on))
        self._rest = self._product(buckets[-1], ())

    def upper_expectation(self, function: Floats) -> tuple[bool, float]:
        """Return a bound on E[function·weights]: whether it is negative, and the logarithm of its size."""
        signed = _Signed(self.problem.scope, function < 0, log(np.abs(function)))
        for node, scope, others in self._path:
            self.job.advance()
            signed = self._expected(node, self._times(signed, others, scope))
        signed = self._times(signed, self._rest, ())
        return bool(signed.negative[0]), float(signed.logs[0])

    def bound(self, goal: Floats) -> float:
        """Return the least m at which the bound on E[(goal − m)·weights] is not above zero.

        That bound is convex in m, so bisection alternates with a chord, which never crosses zero too early.
        """
        if not self.problem.conditional:
            is_negative, size = self.upper_expectation(goal)
            return (-1 if is_negative else 1) * math.exp(size)
        least, most = float(goal.min()), float(goal.max())
        is_negative, above = self.upper_expectation(goal - least)
        if is_negative or above == -math.inf:
            return least
        level = most
        while most - least > 1e-15 + 1e-13 * abs(most):
            is_negative, size = self.upper_expectation(goal - level)
            if is_negative or size == -math.inf:
                most = least + (level - least) / (1 + math.exp(min(size - above, 700)))
            else:
                least, above = level, size
            level = (least + most) / 2
        return most

    def _fitting(self, node: Node, wanted: list[int]) -> Scope:
        """Return the bucket's scope, with the node's own last. Variables that go soonest are the first to be kept."""
        scope = node.scope
        for variable in sorted(set(wanted) - set(scope), key=self._places.__getitem__):
            if self.problem.volume((variable, *scope)) <= MOST_ENTRIES and len(scope) < _MOST_AXES:
                scope = (variable, *scope)
        return scope

    def _onto(self, table: Floats, scope: Scope, over: Scope, widest: np.ufunc) -> Floats:
        if dropped := tuple(axis for axis, variable in enumerate(scope) if variable not in over):
            table = widest.reduce(table.reshape(self.problem.shape(scope)), dropped).ravel()
        return self.problem.stretched(table, tuple(variable for variable in scope if variable in over), over)

    def _product(self, parts: list[_Interval], scope: Scope) -> _Interval:
        one = np.zeros(self.problem.volume(scope))
        lower = reduce(np.add, (self._onto(part.lower, part.scope, scope, np.minimum) for part in parts), one)
        upper = reduce(np.add, (self._onto(part.upper, part.scope, scope, np.maximum) for part in parts), one)
        return _Interval(scope, lower, upper, frozenset(scope).union(*(part.depends_on for part in parts)))

    def _times(self, signed: _Signed, others: _Interval, scope: Scope) -> _Signed:
        gains = self._onto(np.where(signed.negative, -np.inf, signed.logs), signed.scope, scope, np.maximum)
        losses = self._onto(np.where(signed.negative, signed.logs, -np.inf), signed.scope, scope, np.minimum)
        negative = gains == -np.inf
        return _Signed(scope, negative, np.where(negative, losses + others.lower, gains + others.upper))

    def _expected(self, node: Node, signed: _Signed) -> _Signed:
        """Take upper expectations over the node, whose own scope ends the function's."""
        logs = signed.logs.reshape(-1, node.size)
        if (sets := self._sets.get(node.variable)) is None:
            sets = node.sets.take(np.arange(len(logs)) % len(node.sets)).with_columns(np.arange(logs.size))
            self._sets[node.variable] = sets
        logs = np.where(sets.upper.reshape(logs.shape) > 0, logs, -np.inf)
        tops = np.maximum(logs.max(axis=1), -1e300)
        relative = (logs - tops[:, None]).ravel()
        sizes, faint = np.exp(relative), (relative < _FAINT) & (relative > -np.inf)
        sizes[faint] = np.where(signed.negative[faint], 0, math.exp(_FAINT))
        values = sets.upper_expectation(np.where(signed.negative, -sizes, sizes))
        if faint.any():
            self.has_rounded |= bool((faint.reshape(logs.shape).any(axis=1) & (np.abs(values) < 1e-280)).any())
        return _Signed(signed.scope[:-1], values < 0, log(np.abs(values)) + tops)
