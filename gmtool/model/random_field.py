"""Linear-chain conditional random fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError
from gmtool.model.base import Model
from gmtool.model.factors import Scope
from gmtool.model.graph import Graph
from gmtool.model.variables import Variables

LARGEST = 1e100  # of a weight


@dataclass(frozen=True, eq=False, repr=False)
class RandomField(Model):
    """P(y | x) ∝ exp(start[y₁] + Σₜ transition[yₜ₋₁, yₜ] + Σₜ Σᵢ wᵢ(xᵢₜ, yₜ)), for labels y and inputs x.

    Lafferty, McCallum and Pereira (2001), "Conditional random fields".
    """

    kind = "crf"
    command = "track"
    described = "a conditional random field"

    variables: Variables  # the label, and then the inputs
    start: Floats
    transition: Floats
    weights: Sequence[Floats]  # of each input: [state, label], or for a real one [1, label], which its value multiplies
    name: str = ""

    def __post_init__(self) -> None:
        labels = len(self.variables[0].states)
        Variables(one._replace(states=one.states or ("",)) for one in self.variables).check()
        shapes = [(labels,), (labels, labels), *((len(one.states) or 1, labels) for one in self.variables[1:])]
        tables = [self.start, self.transition, *self.weights]
        if not labels or not self.weights or [table.shape for table in tables] != shapes:
            raise InputError("a random field needs labels, inputs, and weights that fit them")
        if not all(np.abs(table).max() <= LARGEST for table in tables):
            raise InputError(f"a weight is beyond ±{LARGEST:g}, which is the limit")

    @property
    def observed(self) -> Scope:
        return tuple(range(1, len(self.variables)))

    @property
    def graph(self) -> Graph:
        label, *inputs = self.variables.numbers
        return Graph.from_names(arcs=[(name, label) for name in inputs], links=[(f"{label}[t-1]", label)])

    def facts(self) -> dict[str, Any]:
        weights = sum(table.size for table in (self.start, self.transition, *self.weights))
        return {"variables": len(self.variables), "labels": len(self.start), "free_parameters": weights}

    def __repr__(self) -> str:
        return f"<crf of {len(self.start)} labels and {len(self.weights)} inputs>"
