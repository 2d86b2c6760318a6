"""Sum-product on tables that have one more axis, the last, for the rows of a batch."""

import math
from typing import Any, NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, log, log_sum
from gmtool.inference.planning.plan import Step
from gmtool.model.factors import Scope

_RANGE = 600.0  # e^±600 is a float, with room to spare


class RowTable(NamedTuple):
    scope: Scope
    values: Floats  # the last axis has length one if all the rows agree
    log_scale: Floats | float = 0.0  # of each row
    spread: float = 0.0  # each entry is zero, or within a factor of e^spread of one


class Underflow(ArithmeticError):
    """One scale for each row is not enough, so the batch must be done in logarithms."""


class RowSums:
    unit = RowTable((), np.ones(1))

    def __init__(self, sizes: Ints) -> None:
        self.sizes = sizes.tolist()

    def leaf(self, scope: Scope, values: Floats, spread: float) -> RowTable:
        return RowTable(scope, values, 0.0, spread)

    def contract(self, left: RowTable, right: RowTable, keep: Scope) -> RowTable:
        labels = {variable: label for label, variable in enumerate(dict.fromkeys(left.scope + right.scope), start=1)}
        growth = math.log(math.prod(self.sizes[variable] for variable in labels if variable not in keep))
        if left.spread + right.spread + growth > _RANGE:
            left, right = _rescaled(left), _rescaled(right)
            if left.spread + right.spread + growth > _RANGE:
                raise Underflow
        one, other, kept = ([*map(labels.__getitem__, scope), 0] for scope in (left.scope, right.scope, keep))
        operands: list[Any] = [left.values, one, right.values, other, kept]
        values = np.einsum(*operands, order="C")
        return RowTable(keep, values, left.log_scale + right.log_scale, left.spread + right.spread + growth)

    def reverse(self, _: Step, message: RowTable, left: RowTable, right: RowTable) -> tuple[RowTable, RowTable]:
        """Return the derivatives by the two inputs. They lack the variables along which they are constant."""

        def towards(own: RowTable, other: RowTable) -> RowTable:
            return self.contract(message, other, tuple(v for v in own.scope if v in message.scope or v in other.scope))

        return towards(left, right), towards(right, left)

    def normalised(self, table: RowTable) -> tuple[Floats, Floats]:
        """Return each row's entries as shares, which are zero if they all are, and the logarithm of their sum."""
        totals = table.values.sum(axis=tuple(range(len(table.scope))))
        return table.values / np.where(totals > 0, totals, 1.0), log(totals) + table.log_scale


class RowLogSums(RowSums):
    unit = RowTable((), np.zeros(1))

    def leaf(self, scope: Scope, values: Floats, spread: float) -> RowTable:
        return RowTable(scope, log(values))

    def contract(self, left: RowTable, right: RowTable, keep: Scope) -> RowTable:
        summed = tuple(variable for variable in dict.fromkeys(left.scope + right.scope) if variable not in keep)
        product = self._aligned(left, summed + keep) + self._aligned(right, summed + keep)
        return RowTable(keep, self.added(product.reshape(-1, *product.shape[len(summed) :])))

    def added(self, logs: Floats) -> Floats:
        return log_sum(logs)

    def normalised(self, table: RowTable) -> tuple[Floats, Floats]:
        totals = log_sum(table.values.reshape(-1, table.values.shape[-1]))
        return np.exp(table.values - np.where(totals > -np.inf, totals, 0.0)), totals

    def _aligned(self, table: RowTable, scope: Scope) -> Floats:
        axes = [table.scope.index(variable) for variable in scope if variable in table.scope]
        shape = [self.sizes[variable] if variable in table.scope else 1 for variable in scope]
        return table.values.transpose(*axes, -1).reshape(*shape, -1)


def spread_of(values: Floats) -> float:
    return max(-math.log(values.min(where=values > 0, initial=1.0)), math.log(values.max(initial=1.0)))


def _rescaled(table: RowTable) -> RowTable:
    if table.spread > _RANGE:
        raise Underflow
    if not table.spread:
        return table
    peaks = table.values.max(axis=tuple(range(len(table.scope))))
    peaks = np.where(peaks > 0, peaks, 1.0)
    values = table.values / peaks
    if np.count_nonzero(values) < np.count_nonzero(table.values):
        raise Underflow
    return RowTable(table.scope, values, table.log_scale + np.log(peaks), spread_of(values))
