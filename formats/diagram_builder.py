"""Assembling a model from a file that may hold decisions and utilities as well as chance variables."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from gmtool import limits
from gmtool.arrays import Floats
from gmtool.errors import quoted
from gmtool.model.dag import Cycle, parents_first
from gmtool.model.network import Network
from gmtool.model.variables import Variable, first_repeat

from .builder import NetworkBuilder, Place, Rows

if TYPE_CHECKING:
    from gmtool.model.diagram import Bounds, InfluenceDiagram, Utility


class DiagramBuilder(NetworkBuilder[Place]):
    """Declare every node; ``define`` tables, ``inform`` decisions and ``value`` utilities; then ``model``."""

    def __init__(self, label: str | None, line_of: Callable[[Place], int | None]) -> None:
        super().__init__(label, line_of)
        self.decisions: dict[str, tuple[int, ...] | None] = {}  # what each observes, once that is known
        self.utilities: dict[str, Place] = {}
        self.intervals: dict[int, Bounds] = {}
        self._values: dict[str, Utility] = {}
        self._weights: dict[str, Mapping[str, float]] = {}

    def declare(self, variable: Variable, place: Place) -> None:
        if variable.name in self.utilities:
            raise self.error(f"{quoted(variable.name)} is declared twice", place)
        super().declare(variable, place)

    def declare_decision(self, variable: Variable, place: Place) -> None:
        self.declare(variable, place)
        self.define(
            self.family(variable.name, (), place), np.full(len(variable.states), 1 / len(variable.states)), place
        )
        self.decisions[variable.name] = None

    def declare_utility(self, name: str, place: Place) -> None:
        if name in self or name in self.utilities:
            raise self.error(f"{quoted(name)} is declared twice", place)
        self.utilities[name] = place

    def variable(self, name: str, place: Place) -> Variable:
        if name in self.utilities:
            cause = "may have no children but sums of utilities"
            raise self.error(f"the utility node {quoted(name)} is a parent here, and {cause}", place)
        return super().variable(name, place)

    def scope(self, child: str, parents: Sequence[str], place: Place) -> tuple[int, ...]:
        if len(set(parents)) < len(parents):
            raise self.error(f"{quoted(child)} has the parent {quoted(first_repeat(parents))} twice", place)
        return tuple(self._numbers[self.variable(parent, place).name] for parent in parents)

    def inform(self, decision: str, observed: Sequence[str], place: Place) -> None:
        scope = self.scope(decision, observed, place)
        if self.decisions[decision] not in (None, scope):  # files that pyAgrum reads may say the same twice
            raise self.error(f"the decision {quoted(decision)} is defined twice, and differently", place)
        self.decisions[decision] = scope

    def value(
        self, name: str, parents: Sequence[str], table: Floats, place: Place, bounds: "Bounds | None" = None
    ) -> None:
        """Take a utility's flat table, in which the last parent changes fastest."""
        from gmtool.model.diagram import Utility

        scope = self.scope(name, parents, place)
        shape = [len(self.variables[parent].states) for parent in scope]
        if name in self._values:
            raise self.error(f"{quoted(name)} has two tables", place)
        if len(scope) >= limits.TABLE_AXES:
            raise self.error(f"the table of {quoted(name)} is over too many variables", place)
        if table.size != (wanted := math.prod(shape)):
            raise self.error(f"the table of {quoted(name)} has {table.size} numbers, and needs {wanted}", place)
        shaped = bounds and (bounds[0].reshape(shape), bounds[1].reshape(shape))
        self._values[name] = Utility(name, scope, table.reshape(shape), shaped)

    def combine(self, name: str, weights: Mapping[str, float], place: Place) -> None:
        """Make a utility the weighted sum of others, which then count through it alone."""
        if strangers := [part for part in weights if part not in self.utilities]:
            raise self.error(f"{quoted(name)} adds up utilities, and {quoted(strangers[0])} is none", place)
        self._weights[name] = weights

    def model(self, name: str = "", rows: Rows = Rows.PROBABILITIES) -> "Network | InfluenceDiagram":
        network = self.finish(name, rows)
        if not self.decisions and not self.utilities:
            return network
        from gmtool.model.diagram import InfluenceDiagram

        observes = {self._numbers[decision]: seen or () for decision, seen in self.decisions.items()}
        return InfluenceDiagram(network, observes, self._weighted(), self.intervals)

    def _weighted(self) -> "list[Utility]":
        for name, place in self.utilities.items():
            if name not in self._values and name not in self._weights:
                raise self.error(f"there is no table for {quoted(name)}; is the file cut short?", place)
        if not self._weights:
            return [self._values[name] for name in self.utilities]
        names, parts = list(self.utilities), {part for weights in self._weights.values() for part in weights}
        numbers = {name: number for number, name in enumerate(names)}
        try:
            order = parents_first([[numbers[part] for part in self._weights.get(name, ())] for name in names], names)
        except Cycle as cycle:
            raise self.error(cycle.cause, self.utilities[names[cycle.nodes[0]]]) from None
        totals = {name: float(name not in parts) for name in names}
        for number in reversed(order):
            for part, weight in self._weights.get(names[number], {}).items():
                totals[part] += weight * totals[names[number]]
        with np.errstate(over="ignore", invalid="ignore"):  # the diagram refuses what is not finite
            return [own._replace(table=np.asarray(totals[name] * own.table)) for name, own in self._values.items()]
