"""Rules with certainty factors, as in MYCIN."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.dag import parents_first
from gmtool.model.formula import Atom, Formula
from gmtool.model.graph import Graph

THRESHOLD = 0.2  # MYCIN's


def propositions(atom: Atom) -> list[str]:
    """Each ``name=value`` has a certainty of its own: the values of one name need not exclude each other."""
    return [f"{atom.name}={state}" for state in atom.states] or [atom.name]


class Rule(NamedTuple):
    premise: Formula
    conclusion: Formula  # of one proposition
    factor: float

    @property
    def concluded(self) -> str:
        return propositions(self.conclusion.atoms[0])[0]


@dataclass(frozen=True, eq=False, repr=False)
class RuleBase(Model):
    kind = "certainty-factors"
    command = "belief"

    rules: Sequence[Rule]
    known: Mapping[str, float]  # the certainties that hold before any rule fires
    threshold: float = THRESHOLD  # a rule fires if its premise is more certain than this
    name: str = ""
    graph: Graph = field(init=False)
    order: list[int] = field(init=False)  # premises before conclusions

    def __post_init__(self) -> None:
        if not self.rules:
            raise InputError("there are no rules")
        if not 0 <= self.threshold < 1:
            raise InputError(f"the threshold must be at least 0 and below 1, and is {self.threshold:g}")
        arcs = []
        for number, rule in enumerate(self.rules, start=1):
            premise, _, factor = rule
            if not -1 <= factor <= 1:
                raise InputError(f"the factor of rule {number} must lie between -1 and 1, and is {factor:g}")
            if {"xor", "implies", "iff"}.intersection(premise.steps):
                raise InputError(f"the premise of rule {number} may use only 'and', 'or' and 'not'")
            arcs += [(name, rule.concluded) for atom in premise.atoms for name in propositions(atom)]
        object.__setattr__(self, "graph", graph := Graph.from_names(arcs=arcs))
        object.__setattr__(self, "order", parents_first(graph.parents, graph.names))
        for name, certainty in self.known.items():
            self.number(name)
            if not -1 <= certainty <= 1:
                raise InputError(f"the certainty of {quoted(name)} must lie between -1 and 1, and is {certainty:g}")

    def number(self, name: str) -> int:
        if name not in self.graph.numbers:
            raise InputError(f"no rule mentions {quoted(name)}{suggestion(name, self.graph.names)}")
        return self.graph.numbers[name]

    def facts(self) -> dict[str, Any]:
        return {"variables": len(self.graph.names), "rules": len(self.rules), "facts": len(self.known)}

    @property
    def described(self) -> str:
        return "a rule base with certainty factors"

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.rules)} rules>"
