"""The one model: named variables and a product of factors, which in a Bayesian network also spell out a DAG."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from itertools import combinations, pairwise

import numpy as np
from numpy.typing import ArrayLike

from gmtool import limits
from gmtool.arrays import row_sums, starts_of
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.dag import parents_first
from gmtool.model.factors import Factors, Scope
from gmtool.model.graph import Graph
from gmtool.model.variables import Variable, Variables

ROUNDING = 1e-12  # how far from one a sum of probabilities may be for no other reason than floating point


class Kind(StrEnum):
    BAYESIAN = "bayesian-network"
    MARKOV = "markov-network"
    FACTOR_GRAPH = "factor-graph"


@dataclass(frozen=True, eq=False, repr=False)
class Network(Model):
    """P(x) = Πᵢ fᵢ(x) / Z.

    In a Bayesian network, factor i is the table of variable i, and its scope is the parents, then the variable.
    """

    command = "infer"

    kind: Kind
    variables: Variables
    factors: Factors
    name: str = ""
    order: list[int] = field(init=False)  # every parent stands before its children

    def __post_init__(self) -> None:
        self.variables.check()
        if self.factors.sizes.tolist() != [len(variable.states) for variable in self.variables]:
            raise InputError("the factors are over other variables than the network's")
        self.factors.check()
        if np.diff(self.factors.scope_starts).max(initial=0) > limits.TABLE_AXES:
            raise InputError(f"a table is over more than {limits.TABLE_AXES} variables, which is the limit")
        if self.kind is Kind.BAYESIAN and not has_one_table_each(self.factors):
            raise InputError("a Bayesian network needs exactly one table for each variable, in the variables' order")
        object.__setattr__(self, "order", parents_first(self.parents, [variable.name for variable in self.variables]))

    @classmethod
    def from_tables(
        cls, kind: str, states: Mapping[str, Iterable[object]], tables: Iterable[tuple[Sequence[str], ArrayLike]]
    ) -> "Network":
        """Build a network from each variable's states, and from tables with one axis for each name in their scope.

        ``kind`` is ``bayesian-network``, ``markov-network`` or ``factor-graph``. In a Bayesian network a scope
        ends with the child, and each row must sum to one.
        """
        variables = Variables(Variable(name, tuple(map(str, own))) for name, own in states.items())
        sizes = [len(variable.states) for variable in variables]
        factors = []
        for names, entries in tables:
            scope, table = [variables.number(name) for name in names], np.asarray(entries, np.float64)
            if table.shape != (shape := tuple(sizes[variable] for variable in scope)):
                raise InputError(f"the table over {quoted(', '.join(names))} has the shape {table.shape}, not {shape}")
            factors.append((scope, table))
        if kind == Kind.BAYESIAN:
            factors.sort(key=lambda factor: factor[0][-1:])
        network = cls(Kind(kind), variables, Factors.of(sizes, factors))
        if kind == Kind.BAYESIAN and not network.is_normalised:
            raise InputError("each row of a Bayesian network's table must sum to one")
        return network

    @cached_property
    def parents(self) -> list[Scope]:
        if self.kind is Kind.BAYESIAN:
            return [scope[:-1] for scope in self.factors.scopes]
        return [()] * len(self.variables)

    @cached_property
    def graph(self) -> Graph:
        """The DAG, or else the graph that links the variables of each factor. Auxiliary variables are passed over."""
        shown = {number: node for node, number in enumerate(self.variables.numbers.values())}
        if self.kind is not Kind.BAYESIAN:
            scopes = ([shown[variable] for variable in scope] for scope in self._scopes_without_auxiliaries())
            links = dict.fromkeys(pair for scope in scopes for pair in combinations(sorted(scope), 2))
            return Graph(list(self.variables.numbers), links=list(links))
        arcs = []
        for child, node in shown.items():
            waiting, seen = list(reversed(self.parents[child])), set()
            while waiting:
                if (parent := waiting.pop()) not in seen:
                    seen.add(parent)
                    arcs += [(shown[parent], node)] if parent in shown else []
                    waiting += [] if parent in shown else reversed(self.parents[parent])
        return Graph(list(self.variables.numbers), arcs)

    def _scopes_without_auxiliaries(self) -> Iterable[Collection[int]]:
        """Merge the scopes that auxiliary variables tie together, as summing those out would."""
        if len(self.variables.numbers) == len(self.variables):
            return self.factors.scopes
        hidden = [[v for v in scope if self.variables[v].auxiliary] for scope in self.factors.scopes]
        block = Graph([""] * len(self.variables), links=[pair for own in hidden for pair in pairwise(own)]).block_of
        merged: dict[int, set[int]] = {}
        for number, (scope, own) in enumerate(zip(self.factors.scopes, hidden, strict=True)):
            merged.setdefault(block[own[0]] if own else -1 - number, set()).update(set(scope).difference(own))
        return merged.values()

    @cached_property
    def is_normalised(self) -> bool:
        """Whether this is a Bayesian network whose every row sums to one, so that Z = 1. UAI files may break that."""
        if self.kind is not Kind.BAYESIAN:
            return False
        sizes = self.factors.sizes
        row_starts = starts_of(np.repeat(sizes, np.diff(self.factors.table_starts) // sizes))
        return bool(np.abs(row_sums(self.factors.values, row_starts) - 1).max(initial=0) <= ROUNDING)

    def intervened(self, settings: Mapping[int, int]) -> "Network":
        """Return the network under do(x): each set variable loses its parents and takes its state for certain.

        Pearl (2009), "Causality", section 3.2.
        """
        if not settings:
            return self
        if self.kind is not Kind.BAYESIAN:
            raise InputError(f"an intervention needs a Bayesian network, and this is {self.described}")
        sizes = self.factors.sizes
        tables = (
            ((child,), np.eye(1, sizes[child], settings[child])) if child in settings else factor
            for child, factor in enumerate(self.factors)
        )
        return replace(self, factors=Factors.of(sizes, tables))

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.variables.numbers)} variables and {len(self.factors)} factors>"


def has_one_table_each(factors: Factors) -> bool:
    """Whether factor i ends with variable i, for every variable."""
    if len(factors) != len(factors.sizes) or not np.diff(factors.scope_starts).all():
        return False
    return np.array_equal(factors.members[factors.scope_starts[1:] - 1], np.arange(len(factors)))
