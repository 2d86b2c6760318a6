"""An influence diagram: chance variables, decisions, and utilities that add up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.dag import Cycle, parents_first
from gmtool.model.factors import Scope
from gmtool.model.graph import Graph
from gmtool.model.network import Network

LARGEST_UTILITY = 1e100

Bounds = tuple[Floats, Floats]  # lower, upper


class Utility(NamedTuple):
    name: str
    scope: Scope
    table: Floats  # one axis for each variable of the scope
    bounds: Bounds | None = None  # in an interval diagram, where ``table`` lies between them


@dataclass(frozen=True, eq=False, repr=False)
class InfluenceDiagram(Model):
    """Maximise E Σⱼ uⱼ over the rules by which each decision follows from what it observes.

    ``network`` has the chance variables, and the decisions as roots whose tables mean nothing. In an interval diagram
    it holds one distribution that fits ``intervals``. Howard and Matheson (1981), "Influence diagrams".
    """

    kind = "influence-diagram"
    command = "decide"

    network: Network
    observes: Mapping[int, Scope]  # by decision
    utilities: Sequence[Utility]
    intervals: Mapping[int, Bounds] = field(default_factory=dict)  # by chance variable
    order: list[int] = field(init=False)  # of the variables, each after its parents and what it observes

    def __post_init__(self) -> None:
        if not self.utilities:
            raise InputError("the diagram has no utility node, so no decision is better than another")
        for name, scope, table, bounds in self.utilities:
            if table.shape != tuple(self.network.factors.sizes[list(scope)]):
                raise InputError(f"the table of {quoted(name)} does not fit its parents")
            if not np.abs(table if bounds is None else bounds).max() <= LARGEST_UTILITY:
                raise InputError(f"the utilities of {quoted(name)} must lie within ±{LARGEST_UTILITY:g}")
        names = [variable.name for variable in self.network.variables]
        try:
            object.__setattr__(self, "order", parents_first(self.parents, names))
        except Cycle as cycle:
            seen, decision = next(arc for arc in pairwise([*cycle.nodes, cycle.nodes[0]]) if arc[1] in self.observes)
            cause = f"the decision {quoted(names[decision])} observes its own descendant {quoted(names[seen])}"
            raise InputError(f"{cause}: {cycle.cause}") from None

    @cached_property
    def parents(self) -> list[Scope]:
        return [self.observes.get(variable, own) for variable, own in enumerate(self.network.parents)]

    @cached_property
    def decisions(self) -> list[int]:
        """Earliest first."""
        return [variable for variable in self.order if variable in self.observes]

    @cached_property
    def unordered(self) -> tuple[int, int] | None:
        """Two decisions with no directed path between them, if there are any. Such a path runs along ``order``."""
        latest, swayed = None, set[int]()  # the last decision so far, and its descendants
        for variable in self.order:
            if not swayed.isdisjoint(self.parents[variable]):
                swayed.add(variable)
            if variable in self.observes:
                if latest is not None and variable not in swayed:
                    return latest, variable
                latest, swayed = variable, {variable}
        return None

    @property
    def is_precise(self) -> bool:
        return not self.intervals and all(utility.bounds is None for utility in self.utilities)

    @cached_property
    def graph(self) -> Graph:
        """Every node and arc, the utilities last. Auxiliary variables are passed over."""
        shown, variables = self.network.graph, self.network.variables
        families = [(variables[decision].name, seen) for decision, seen in self.observes.items()]
        families += [(utility.name, utility.scope) for utility in self.utilities]
        arcs = [(shown.names[parent], shown.names[child]) for parent, child in shown.arcs]
        arcs += [(variables[parent].name, name) for name, parents in families for parent in parents]
        return Graph.from_names([*shown.names, *(utility.name for utility in self.utilities)], arcs)

    def __repr__(self) -> str:
        chance = len(self.network.variables.numbers) - len(self.observes)
        return (
            f"<{self.kind} of {chance} chance, {len(self.observes)} decision and {len(self.utilities)} utility nodes>"
        )
