"""Statements about the probabilities of formulas, with no independence assumed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from gmtool.errors import InputError
from gmtool.model.base import Model
from gmtool.model.formula import Atom, Formula
from gmtool.model.graph import Graph
from gmtool.model.variables import Variables

TRUTH = ("false", "true")  # the states of an atom that is not declared
_MOST_LINKS = 1_000_000


class Conditional(NamedTuple):
    """What stands between the brackets of P(event | condition)."""

    text: str
    event: Formula
    condition: Formula | None = None

    @property
    def atoms(self) -> list[Atom]:
        return self.event.atoms + (self.condition.atoms if self.condition else [])


class Statement(NamedTuple):
    """lower·P(c) ≤ P(e ∧ c) ≤ upper·P(c), which also holds where the condition has no chance."""

    text: str
    line: int
    about: Conditional
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeBase(Model):
    kind = "probabilistic-logic"
    command = "credal-bounds"

    variables: Variables
    statements: Sequence[Statement]
    questions: Sequence[Conditional] = ()
    name: str = ""

    @cached_property
    def graph(self) -> Graph:
        """Links the atoms of each statement. It shows how the bounds decompose, and implies no independence."""
        scopes = {tuple(sorted({self.variables.number(a.name) for a in s.about.atoms})): 0 for s in self.statements}
        if sum(len(scope) ** 2 for scope in scopes) > 2 * _MOST_LINKS:
            raise InputError(f"the statements' graph would have over {_MOST_LINKS:,} links, which is the limit")
        links = dict.fromkeys(pair for scope in scopes for pair in combinations(scope, 2))
        return Graph(list(self.variables.numbers), links=list(links))

    def facts(self) -> dict[str, Any]:
        return {"variables": len(self.variables), "statements": len(self.statements), "questions": len(self.questions)}

    @property
    def described(self) -> str:
        return "a set of statements in probabilistic logic"

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.statements)} statements>"
