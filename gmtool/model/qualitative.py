"""A qualitative probabilistic network: a DAG that holds the signs of its influences and synergies, and no numbers.

Wellman (1990), "Fundamental concepts of qualitative probabilistic networks".
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from gmtool.errors import InputError, listed, quoted
from gmtool.model.base import Model
from gmtool.model.dag import parents_first
from gmtool.model.graph import Graph, Pair
from gmtool.model.variables import Variable, Variables

Sign = Literal["+", "-", "0", "?"]  # + and - include no change at all
MOST_VARIABLES = 20_000  # since propagation keeps a set of variables for each


def sign_of(may_rise: bool, may_fall: bool) -> Sign:
    return ("?" if may_fall else "+") if may_rise else ("-" if may_fall else "0")


def sign_sum(one: Sign, other: Sign) -> Sign:
    return other if one in ("0", other) else one if other == "0" else "?"


def states_upwards(variable: Variable) -> tuple[str, ...]:
    """Return the states as they are listed, except that one which is plainly true is the higher of two."""
    with suppress(InputError):
        if len(variable.states) == 2 and variable.true_state() == 0:
            return variable.states[::-1]
    return variable.states


class Synergy(NamedTuple):
    """How two parents act together on their child."""

    additive: Sign  # + if raising both raises the child by more than the sum of raising each
    product: Mapping[int, Sign]  # by the child's state: - if, given it, one parent explains the other away


class Family(NamedTuple):
    influences: Mapping[int, Sign]  # by parent: + if a higher state makes the child's higher states more probable
    synergies: Mapping[Pair, Synergy]  # by two parents in ascending order; whatever is left out is ?


@dataclass(frozen=True, eq=False, repr=False)
class QualitativeNetwork(Model):
    """Each variable's states stand from the lowest to the highest."""

    kind = "qualitative-network"
    command = "infer"

    variables: Variables
    families: Sequence[Family]
    name: str = ""

    def __post_init__(self) -> None:
        self.variables.check()
        if not 1 <= len(self.variables) <= MOST_VARIABLES:
            raise InputError(f"a qualitative network must have between 1 and {MOST_VARIABLES:,} variables")
        parents_first(self.graph.parents, self.graph.names)
        for name, family in zip(self.graph.names, self.families, strict=True):
            for pair in family.synergies:
                if len(set(pair) & set(family.influences)) < 2:
                    raise InputError(
                        f"a synergy on {quoted(name)} needs two of its parents, not {listed(self.graph.named(pair))}"
                    )

    @cached_property
    def graph(self) -> Graph:
        return Graph([variable.name for variable in self.variables], list(self.arc_labels))

    @cached_property
    def arc_labels(self) -> dict[Pair, Sign]:
        return {(p, child): sign for child, family in enumerate(self.families) for p, sign in family.influences.items()}

    def facts(self) -> dict[str, Any]:
        return {
            "variables": len(self.variables),
            "ambiguous_influences": list(self.arc_labels.values()).count("?"),
            "synergies": sum(len(family.synergies) for family in self.families),
        }

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.variables)} variables>"
