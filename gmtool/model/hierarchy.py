"""A tree of hypotheses, each divided into its children, and sources that speak for or against one of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gmtool.errors import InputError, listed, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.belief import ANYTHING, check_discounts, checked_masses, within_source
from gmtool.model.dag import parents_first
from gmtool.model.graph import Graph


class Support(NamedTuple):
    """The masses of a hypothesis, of its complement, and of the whole frame."""

    hypothesis: int
    pro: float
    contra: float
    unknown: float

    def discounted(self, rate: float) -> "Support":
        kept = 1 - rate
        return Support(self.hypothesis, kept * self.pro, kept * self.contra, kept * self.unknown + rate)


@dataclass(frozen=True, eq=False, repr=False)
class Hierarchy(Model):
    """The leaves are the frame: just one of them is true. Several roots divide the frame between them."""

    kind = "belief-hierarchy"
    command = "belief"

    hypotheses: Mapping[str, Sequence[str]]  # the children of each that has any
    sources: Mapping[str, Mapping[str, float]]  # masses for "X", "not X" and "*"
    discounts: Mapping[str, float] = field(default_factory=dict)
    name: str = ""
    graph: Graph = field(init=False)
    supports: dict[str, Support] = field(init=False)

    def __post_init__(self) -> None:
        arcs = [(parent, child) for parent, children in self.hypotheses.items() for child in children]
        graph = Graph.from_names(self.hypotheses, arcs)
        object.__setattr__(self, "graph", graph)
        if ANYTHING in graph.numbers:
            raise InputError(f'"{ANYTHING}" stands for the whole frame, so it cannot name a hypothesis')
        for name, parents in zip(graph.names, graph.parents, strict=True):
            if len(parents) > 1:
                raise InputError(f"{quoted(name)} stands under {listed(graph.named(parents))}, and may have one parent")
        parents_first(graph.parents, graph.names)
        check_discounts(self.discounts, self.sources)
        object.__setattr__(self, "supports", {name: self._support(name) for name in self.sources})

    def number(self, name: str) -> int:
        if name not in self.graph.numbers:
            raise InputError(f"there is no hypothesis {quoted(name)}{suggestion(name, self.graph.names)}")
        return self.graph.numbers[name]

    def claim(self, text: str) -> tuple[int, bool]:
        """Read ``X`` or ``not X``."""
        if text in self.graph.numbers or not text.strip().startswith("not "):
            return self.number(text if text in self.graph.numbers else text.strip()), True
        return self.number(text.strip().removeprefix("not ").strip()), False

    def _support(self, name: str) -> Support:
        with within_source(name):
            masses = checked_masses(self.sources[name], lambda text: None if text == ANYTHING else self.claim(text))
            hypothesis, *others = sorted({claim[0] for claim in masses if claim}) or [0]
            if others:
                names = listed(self.graph.named([hypothesis, *others]))
                raise InputError(f"a source in a hierarchy is about one hypothesis, and this is about {names}")
        total = sum(masses.values())
        return Support(
            hypothesis, *(masses.get(key, 0) / total for key in ((hypothesis, True), (hypothesis, False), None))
        )

    def facts(self) -> dict[str, Any]:
        leaves = sum(not children for children in self.graph.children)
        return {"variables": len(self.graph.names), "leaves": leaves, "sources": len(self.sources)}

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.graph.names)} hypotheses and {len(self.sources)} sources>"
