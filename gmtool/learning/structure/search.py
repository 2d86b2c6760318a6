"""What a search for a graph is asked, and what it answers."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags
from gmtool.errors import InputError, quoted
from gmtool.learning import limits
from gmtool.learning.scores import Parents, Score, Scorer
from gmtool.model.dag import parents_first
from gmtool.model.data import Data
from gmtool.model.factors import Scope
from gmtool.model.variables import Variables
from gmtool.stream.job import Job

Arc = tuple[int, int]  # parent, child


@dataclass(frozen=True, eq=False)
class Constraints:
    allowed: Flags  # [child, parent]
    required: Parents
    most_parents: int

    @classmethod
    def of(
        cls,
        variables: Variables,
        required: Iterable[Arc] = (),
        forbidden: Iterable[Arc] = (),
        tiers: Sequence[Sequence[int]] = (),
        most_parents: int | None = None,
    ) -> "Constraints":
        """Check that some graph meets them all. No arc may lead to an earlier tier."""
        count, names = len(variables), [variable.name for variable in variables]
        if count > limits.COLUMNS:
            raise InputError(f"a search takes at most {limits.COLUMNS:,} columns, and there are {count:,}")
        allowed = ~np.eye(count, dtype=np.bool_)
        for parent, child in forbidden:
            allowed[child, parent] = False
        for number, tier in enumerate(tiers):
            for later in tiers[number + 1 :]:
                if twice := set(tier) & set(later):
                    raise InputError(f"{quoted(names[min(twice)])} stands in two tiers")
                allowed[np.ix_(tier, later)] = False
        constraints = cls(allowed, parents_of(required, count), count if most_parents is None else most_parents)
        constraints.check(constraints.required, variables, "required")
        return constraints

    def check(self, parents: Parents, variables: Variables, what: str) -> None:
        names = [variable.name for variable in variables]
        parents_first(parents, names)
        for child, own in enumerate(parents):
            if len(own) > self.most_parents:
                raise InputError(f"{quoted(names[child])} has {len(own)} {what} parents, which is over --max-parents")
            if math.prod(len(variables[variable].states) for variable in (*own, child)) > limits.TABLE_ENTRIES:
                most = f"{limits.TABLE_ENTRIES:,} entries"
                raise InputError(f"with its {what} parents, the table of {quoted(names[child])} is over {most}")
            for parent in own:
                if not self.allowed[child, parent]:
                    raise InputError(f"the {what} arc {quoted(f'{names[parent]} -> {names[child]}')} is forbidden")

    @property
    def restricts_arcs(self) -> bool:
        return any(self.required) or self.allowed.sum() < self.allowed.size - len(self.allowed)


@dataclass(frozen=True, eq=False)
class Search:
    data: Data  # its rows are distinct, and their weights above zero
    constraints: Constraints
    score: Score
    start: Parents  # meets the constraints
    target: int | None = None  # the class of a classifier
    test: str = "g2"
    alpha: float = 0.01
    effort: float = 1.0  # scales the work of a search that has no natural end
    seed: int = 0

    @cached_property
    def scorer(self) -> Scorer:
        return Scorer(self.data, self.score)


class Found(NamedTuple):
    method: str
    parents: Parents
    is_optimal: bool = False  # proved to have the best score under the constraints
    links: Sequence[Arc] | None = None  # of a Markov network, which has no parents
    pattern: Sequence[tuple[int, int, str]] | None = None  # what tests say of each adjacent pair


Searcher = Callable[[Search, Job], Iterator[Found]]


def parents_of(arcs: Iterable[Arc], count: int) -> list[Scope]:
    parents: list[set[int]] = [set() for _ in range(count)]
    for parent, child in arcs:
        parents[child].add(parent)
    return [tuple(sorted(own)) for own in parents]


def arcs_of(parents: Parents) -> list[Arc]:
    return [(parent, child) for child, own in enumerate(parents) for parent in own]


def topological_order(parents: Parents) -> list[int]:
    return parents_first(parents, [""] * len(parents))
