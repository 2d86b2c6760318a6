"""A chain graph with numbers, under the Lauritzen-Wermuth-Frydenberg reading."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, product

from gmtool.errors import InputError
from gmtool.model.base import Model
from gmtool.model.graph import Graph
from gmtool.model.network import Network


@dataclass(frozen=True, eq=False, repr=False)
class ChainGraph(Model):
    """P(x) = Π_B P(x_B | parents of B) over the blocks B, where each term is its block's factors, normalised.

    A factor's scope starts with variables that it is given, and ends with its own. Links join a factor's own
    variables, and arcs lead to them from the given ones.
    """

    kind = "chain-graph"
    command = "infer"

    potentials: Network  # the factors, before any normalising
    given: list[int]  # how many of each scope's variables are given

    def __post_init__(self) -> None:
        if any(given >= len(scope) for given, scope in zip(self.given, self.potentials.factors.scopes, strict=True)):
            raise InputError("each factor of a chain graph needs a variable of its own")
        self.graph.check_acyclic()

    @cached_property
    def graph(self) -> Graph:
        parts = [(s[:given], s[given:]) for given, s in zip(self.given, self.potentials.factors.scopes, strict=True)]
        arcs = dict.fromkeys(arc for parents, own in parts for arc in product(parents, own))
        links = dict.fromkeys(link for _, own in parts for link in combinations(sorted(own), 2))
        return Graph([variable.name for variable in self.potentials.variables], list(arcs), list(links))

    def __repr__(self) -> str:
        return f"<chain-graph of {len(self.potentials.variables)} variables and {len(self.given)} factors>"
