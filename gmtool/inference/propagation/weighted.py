"""Weighted mini-bucket elimination: certain bounds on Z from tables of bounded size."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np

from gmtool.arrays import Flags, Floats, normalised_rows
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.contraction.algebras import SumProduct
from gmtool.inference.contraction.table import Table, linear_tables
from gmtool.inference.propagation.buckets import MiniBuckets
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

BYTES_PER_ENTRY = 44
_NEGATIVE_WEIGHT = -0.5
_FIRST_STEP = {False: 1.0, True: 0.2}  # for an upper bound and for a lower one
_MAXIMISING = 0.01
_BACK_OFF = 0.3


class WeightedMiniBuckets:
    """Hölder's inequality, Σₓ Πᵣ fᵣ ≤ Πᵣ (Σₓ fᵣ^(1/wᵣ))^wᵣ for weights above zero that sum to one, bounds a bucket by
    its mini-buckets. With one weight above one and the rest below zero it turns round, if no entry is zero.

    Before it eliminates a variable, the forward pass shifts weight between that variable's mini-buckets so that their
    beliefs agree, which leaves the product as it was and tightens the bound. The backward pass brings the beliefs up
    to date. Cost of either: a few passes over each table. Liu and Ihler (2011), "Bounding the partition function
    using Hölder's inequality".
    """

    def __init__(
        self, factors: Factors, structure: MiniBuckets, job: Job, *, lower: bool = False, maximised: Flags | None = None
    ) -> None:
        """A ``maximised`` variable's weights sum to nearly zero, where the power sum tends to the maximum."""
        self.factors, self.structure, self.lower = factors, structure, lower
        self.algebra = SumProduct(factors.sizes, job)
        tables = linear_tables(factors)
        self.constant = math.fsum(tables[number].log_value() for number in structure.buckets.constants)
        self.own = [self._product([tables[number] for number in mini.factors]) for mini in structure.minis]
        unit = self.algebra.unit
        self.messages, self.shifts, self.outside = ([unit] * len(self.own) for _ in range(3))
        self.step, self.marginals = _FIRST_STEP[lower], np.empty(0)
        self.weights = [
            weight * (_MAXIMISING if maximised is not None and maximised[variable] else 1)
            for variable, own in structure.of_variable.items()
            for weight in self._weights(len(own))
        ]
        self.bound = self._forward()  # on log Z
        self._is_informed = False  # whether ``outside`` and ``marginals`` belong to these messages

    def tighten(self) -> float:
        """Make one more round of matching, and return what the bound gained.

        Many buckets shift at once on the same old beliefs, and together may overshoot. Such a round is undone, and
        later ones take a shorter step.
        """
        self.beliefs()
        before = self.bound, list(self.messages), list(self.shifts)
        self.bound = self._forward()
        if (gain := (before[0] - self.bound) * (-1 if self.lower else 1)) >= 0:
            self._is_informed = False
            return gain
        self.bound, self.messages, self.shifts = before
        self.step *= _BACK_OFF
        return gain

    def beliefs(self) -> Floats:
        """Return an estimate of each variable's marginal."""
        if not self._is_informed:
            self.marginals, self._is_informed = self._backward(), True
        return self.marginals

    def _weights(self, count: int) -> list[float]:
        if self.lower:
            return [1 - _NEGATIVE_WEIGHT * (count - 1), *[_NEGATIVE_WEIGHT] * (count - 1)]
        return [1 / count] * count

    def _times(self, one: Table, other: Table) -> Table:
        if one is self.algebra.unit or other is self.algebra.unit:
            return other if one is self.algebra.unit else one
        return self.algebra.contract(one, other, one.scope + other.scope)

    def _product(self, tables: Sequence[Table]) -> Table:
        return reduce(self._times, sorted(tables, key=lambda table: len(table.values)), self.algebra.unit)

    def _powered(self, number: int) -> Table:
        """Return all that a mini-bucket holds, to the power 1 / w."""
        inputs = [
            self.own[number],
            self.shifts[number],
            *(self.messages[s] for s in self.structure.minis[number].senders),
        ]
        return self._product(inputs).powered(1 / self.weights[number])

    def _forward(self) -> float:
        """Eliminate every variable, and return the bound on log Z."""
        minis, bound = self.structure.minis, self.constant
        for own in self.structure.of_variable.values():
            tables = [self._powered(number) for number in own]
            corrections = self._match(own, tables) if len(own) > 1 else [self.algebra.unit]
            for number, table, correction in zip(own, tables, corrections, strict=True):
                summed = self.algebra.contract(table, correction, minis[number].scope[1:])
                self.messages[number] = summed.powered(self.weights[number])
                if not summed.scope:
                    bound += self.messages[number].log_value()
        if bound == -math.inf and not self.lower:
            raise ImpossibleEvidence
        return bound

    def _match(self, own: range, tables: list[Table]) -> list[Table]:
        """Shift each mini-bucket towards the beliefs' weighted geometric mean, and return what its table gains."""
        shared = tuple(set.intersection(*(set(self.structure.minis[number].scope) for number in own)))
        beliefs = [self.algebra.contract(t, self.outside[n], shared) for n, t in zip(own, tables, strict=True)]
        mean = self._product([belief.powered(self.weights[n]) for n, belief in zip(own, beliefs, strict=True)])
        gains = [self._times(mean, belief.powered(-1)).powered(self.step) for belief in beliefs]
        for number, gain in zip(own, gains, strict=True):
            self.shifts[number] = self._times(self.shifts[number], gain.powered(self.weights[number]))
        return gains

    def _backward(self) -> Floats:
        """Tell each mini-bucket what lies outside it, and return each variable's belief."""
        minis, starts, contract = self.structure.minis, self.factors.state_starts, self.algebra.contract
        weights = np.ones(starts[-1])
        for number in reversed(range(len(minis))):
            variable, scope, _, senders = minis[number]
            table = self._powered(number)
            if len(scope) == 1:
                self.outside[number] = contract(table, self.algebra.unit, ()).powered(-1)
            for sender in senders:
                marginal = contract(table, self.outside[number], minis[sender].scope[1:])
                self.outside[sender] = self._times(marginal, self.messages[sender].powered(-1 / self.weights[sender]))
            if number == self.structure.of_variable[variable][0]:
                weights[starts[variable] : starts[variable + 1]] = contract(
                    table, self.outside[number], (variable,)
                ).proportions()
        return normalised_rows(np.maximum(weights, 1e-300), starts)
