"""The linear program over weights y ≥ 0 of worlds, where y(φ) is the weight of those in which φ holds.

A statement is the rows y(e ∧ c) − lower·y(c) ≥ 0 and upper·y(c) − y(e ∧ c) ≥ 0. They hold at any scale, so the scale
is fixed by y(condition) = 1, and a conditional probability becomes linear. Nilsson (1986), "Probabilistic logic";
Charnes and Cooper (1962). A subclass says what the columns are, since there are too many worlds for one each.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from typing import NamedTuple

import highspy
import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.errors import NoAnswer
from gmtool.model.circuit import Truth
from gmtool.stream.job import Job

TOLERANCE = 1e-10
_DUAL, _PRIMAL = 1, 4  # the primal simplex method can go on from the last basis when only the costs have changed
_DEAR = 1000.0  # the price of missing the scale, or else y = 0 would be the easy way to meet every statement

Terms = Sequence[tuple[Truth, float]]  # Σ coefficient·y(φ)


class Row(NamedTuple):
    """Says that its terms are not negative."""

    statement: int
    terms: Terms


class Program(ABC):
    """Row 0 fixes the scale, and the statements' rows follow. Each of them has a column by which it may be missed."""

    method: str

    def __init__(self, rows: Sequence[Row], condition: Truth, job: Job) -> None:
        self.job, self.highs = job, highspy.Highs()  # type: ignore[no-untyped-call]
        self.terms: list[Terms] = [[(condition, 1.0)], *(row.terms for row in rows)]
        self.statement_of = np.array([-1, *(row.statement for row in rows)])
        self.misses = np.arange(len(self.terms), dtype=np.int32)
        self.highs.setOptionValue("output_flag", False)
        self.highs.setOptionValue("small_matrix_value", 1e-12)
        self.highs.setOptionValue("primal_feasibility_tolerance", TOLERANCE)
        self.highs.setOptionValue("dual_feasibility_tolerance", TOLERANCE)
        self.highs.addVars(len(self.misses), np.zeros(len(self.misses)), np.full(len(self.misses), np.inf))

    @abstractmethod
    def values(self, terms: Terms) -> tuple[Ints, Floats]:
        """Return the columns that the terms weigh, and by how much."""

    @abstractmethod
    def add_better_columns(self, costs: Terms) -> bool:
        """Add columns that would lower the cost of the present solution, and say whether there are any."""

    def add_rows(self, rows: Sequence[tuple[Ints, Floats]], lower: Floats, upper: Floats) -> None:
        starts = starts_of([len(columns) for columns, _ in rows]).astype(np.int32)
        columns, values = map(np.concatenate, zip(*rows, strict=True))
        self.highs.addRows(len(rows), lower, upper, len(values), starts[:-1], columns.astype(np.int32), values)

    def add_statements(self) -> None:
        """A subclass calls this once it has columns, and before it adds rows of its own."""
        rows = [self.values(terms) for terms in self.terms]
        lower, upper = np.zeros(len(rows)), np.full(len(rows), np.inf)
        lower[0] = upper[0] = 1
        self.add_rows([(np.append(c, miss), np.append(v, 1)) for miss, (c, v) in enumerate(rows)], lower, upper)

    def culprits(self, among: Collection[int] | None = None) -> set[int] | None:
        """Return statements that together deny the condition any chance, or None if they allow it one.

        Those are the ones with a dual price when the total by which the rows are missed is least (Farkas' lemma).
        """
        prices = np.ones(len(self.misses)) if among is None else np.isin(self.statement_of, list(among)).astype(float)
        prices[0] = _DEAR
        if self._least([], prices) <= TOLERANCE:
            return None
        duals = np.array(self.highs.getSolution().row_dual[1 : len(self.misses)])
        return set(self.statement_of[1:][(duals != 0) & (prices[1:] > 0)].tolist())

    def enforce(self) -> set[int] | None:
        """Return the culprits or, if there are none, let no row be missed from now on."""
        if (culprits := self.culprits()) is None:
            self.allow_misses(0)
        return culprits

    def allow_misses(self, most: float) -> None:
        count = len(self.misses)
        self.highs.changeColsBounds(count, self.misses, np.zeros(count), np.full(count, float(most)))

    def is_solved(self) -> bool:
        self.job.advance()
        self.highs.setOptionValue("time_limit", self.highs.getRunTime() + max(self.job.seconds_left(), 0) + 1)
        self.highs.run()
        return self.highs.getModelStatus() == highspy.HighsModelStatus.kOptimal

    def extreme(self, event: Truth, sign: int) -> float:
        """Return the least y(event) for the sign 1, and the greatest for −1."""
        return min(max(0.0, round(sign * self._least([(event, sign)], np.zeros(len(self.misses))), 10)), 1.0)

    def has_fading_prices(self) -> bool:
        """Whether the dual prices run down into the tolerance, as they do along a long chain of small factors."""
        prices = np.abs(self.highs.getSolution().row_dual)
        return bool(((prices > TOLERANCE / 1000) & (prices < 1000 * TOLERANCE)).any())

    def _least(self, costs: Terms, prices: Floats) -> float:
        dense = np.zeros(self.highs.getNumCol())
        dense[self.misses] = prices
        if costs:
            columns, values = self.values(costs)
            dense[columns] = values
        self.highs.changeColsCost(len(dense), np.arange(len(dense), dtype=np.int32), dense)
        self._solve()
        while self.add_better_columns(costs):
            self._solve()
        return float(self.highs.getObjectiveValue())

    def _solve(self) -> None:
        for presolve, simplex in ("choose", _PRIMAL), ("choose", _DUAL), ("off", _DUAL):
            self.highs.setOptionValue("presolve", presolve)
            self.highs.setOptionValue("simplex_strategy", simplex)
            if self.is_solved():
                return
            self.highs.clearSolver()  # a cold start may succeed where a warm one lost its way
        raise NoAnswer("the linear program failed, most likely since the statements force probabilities below 1e-9")
