"""The algebra of probability-utility pairs, for the elimination loop.

A pair (p, w) holds a probability and the utility weighted by it: (p, w) ⊗ (q, v) = (pq, pv + qw), and ⊕ adds both.
Its parts lie along one more axis of an ordinary table, so sum-product does all the work, and nothing underflows.
Gains and losses are separate parts, since tables hold nothing negative. Under exponential utility the second part is
p·exp(−x/R), and ⊗ multiplies part by part.
Jensen, Jensen and Dittmer (1994), "From influence diagrams to junction trees".
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.decision.diagrams.problem import Problem
from gmtool.inference.contraction.algebras import SumProduct
from gmtool.inference.contraction.table import LN2, Table
from gmtool.model.factors import Factor, Scope
from gmtool.stream.job import Job

TIE = 1e-12  # values that differ by this share of their size are equal


class Outlook(NamedTuple):
    """For each combination of some variables' states."""

    log_weight: Floats
    value: Floats  # the expected utility or the certainty equivalent; NaN where the weight is zero


class Pairs:
    def __init__(self, problem: Problem, job: Job) -> None:
        self.problem, self.part = problem, len(problem.sizes)  # the variable of the extra axis
        has_losses = problem.tolerance is None and any(table.min() < 0 for _, table in problem.utilities)
        self.parts = 3 if has_losses else 2
        self.sizes = np.append(problem.sizes, [self.parts] * 3)
        self._sums = SumProduct(self.sizes, job)
        self.unit = self._sums.unit
        self._rule = np.zeros((self.parts,) * 3)  # [left part, right part, resulting part]
        each = np.arange(self.parts)
        if problem.tolerance is None:
            self._rule[0, each, each] = self._rule[each, 0, each] = 1
        else:
            self._rule[each, each, each] = 1

    def probability(self, factor: Factor) -> Table:
        scope, table = self.problem.sliced(factor)
        return _measured(Table(scope, np.array(table, np.float64).flatten()))

    def utility(self, factor: Factor) -> Table:
        scope, table = self.problem.sliced(factor)
        values = np.ravel(table)
        if (tolerance := self.problem.tolerance) is not None:
            return Table((self.part, *scope), np.concatenate([0 * values, -values / tolerance]), logarithmic=True)
        parts = [np.ones(len(values)), np.maximum(values, 0), np.maximum(-values, 0)]
        return _measured(Table((self.part, *scope), np.concatenate(parts[: self.parts])))

    def scopes(self, leaves: Iterable[Table]) -> list[Scope]:
        return [tuple(variable for variable in leaf.scope if variable != self.part) for leaf in leaves]

    def contract(self, left: Table, right: Table, keep: Scope) -> Table:
        part, held = self.part, {*left.scope, *right.scope}
        keep = tuple(variable for variable in keep if variable in held and variable != part)
        if part not in left.scope or part not in right.scope:
            return self._sums.contract(left, right, (part, *keep) if part in held else keep)
        small, large = sorted((left, right), key=lambda table: len(table.values))
        rule = Table((part, part + 1, part + 2), self._rule.flatten(), low=0.0, high=0.0)
        spread = self._sums.contract(small, rule, (part + 1, part + 2, *(v for v in small.scope if v != part)))
        product = self._sums.contract(_renamed(spread, part + 1, part), large, (part + 2, *keep))
        return _renamed(product, part + 2, part)

    def laid_out(self, table: Table, scope: Scope) -> Floats:
        """Return a table's entries with an axis for the parts, and then one for each variable."""
        axes = (self.part, *scope)
        entries = table.ordered(table.values, tuple(v for v in axes if v in table.scope), self.sizes)
        entries = np.expand_dims(entries, [axis for axis, v in enumerate(axes) if v not in table.scope])
        return np.broadcast_to(entries, [len(entries), *self.problem.shape(scope)])

    def values(self, entries: Floats, logarithmic: bool) -> Floats:
        """Return the value that each of some laid-out pairs stands for."""
        tolerance = self.problem.tolerance
        with np.errstate(divide="ignore", invalid="ignore"):
            if len(entries) == 1:
                return np.where(entries[0] > (-math.inf if logarithmic else 0), 0.0, math.nan)
            if tolerance is not None:
                logs = entries if logarithmic else log(entries)
                return np.asarray(tolerance * (logs[0] - logs[1]))
            parts = np.exp(entries - entries[0]) if logarithmic else entries
            return np.asarray((parts[1] - parts[2] if self.parts == 3 else parts[1]) / parts[0])

    def outlook(self, table: Table, scope: Scope) -> Outlook:
        entries = self.laid_out(table, scope)
        logs = entries[0] if table.logarithmic else log(entries[0])
        return Outlook(np.asarray(logs + table.shift * LN2), self.values(entries, table.logarithmic))


def first_best(values: Floats) -> Ints:
    """Return the best along the last axis. Ties go to the first, so that rounding cannot lengthen a policy."""
    best = values[..., 0]
    for option in range(1, values.shape[-1]):  # NumPy reduces a short last axis slowly
        best = np.fmax(best, values[..., option])
    return np.asarray((values >= np.asarray(best - TIE * np.abs(best))[..., None]).argmax(axis=-1))


def _measured(table: Table) -> Table:
    table.measure()
    return table


def _renamed(table: Table, old: int, new: int) -> Table:
    table.scope = tuple(new if variable == old else variable for variable in table.scope)
    return table
