"""The one model of sequences: a hybrid network for the first step, and another for each step given the one before."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from gmtool import limits
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.circuit import Circuit
from gmtool.model.factors import Factor, Scope
from gmtool.model.graph import Graph
from gmtool.model.hybrid import Gaussian, HybridNetwork, Node
from gmtool.model.network import Network
from gmtool.model.variables import Variable, Variables

if TYPE_CHECKING:
    from gmtool.model.state_space import Matrices

BEFORE = "[t-1]"  # ends the name of a variable at the step before
MOST_REAL = 500  # variables in a step
MOST_UNROLLED = 1_000_000  # variables
_QUOTED = r""""[^"]*"|'[^']*'"""
_NAME = rf"""{_QUOTED}|(?:(?!<->|->|!=)[^\s"'(){{}},=])+"""
# In a formula: an arrow, states, or else the name of a variable or a connective.
_TOKEN = re.compile(rf"<?->|[!=]?=\s*(?:{_NAME})|\{{(?:{_QUOTED}|[^}}\"'])*\}}|({_NAME})")


@dataclass(frozen=True, eq=False, repr=False)
class DynamicNetwork(Model):
    """p(x₁, …, x_T) ∝ first(x₁) · Πₜ step(xₜ | xₜ₋₁) · [every step meets the constraints].

    ``step`` has the n variables, and then their n copies at the step before, which are roots whose numbers mean
    nothing. Dean and Kanazawa (1989); Gogate, Dechter, Bidyuk, Rindt and Marca (2005) for the constraints.
    """

    command = "track"

    first: HybridNetwork
    step: HybridNetwork
    observed: Scope = ()  # the variables that data are expected to hold; if empty, any
    diffuse: Scope = ()  # real variables of which nothing is known at the first step
    name: str = ""
    kind: str = "dynamic-network"  # or the short form that it is written in: hmm or state-space
    circuits: tuple[Circuit, Circuit] | None = None  # the two networks' constraints as factors
    matrices: "Matrices | None" = None  # of a state-space model

    def __post_init__(self) -> None:
        if self.step.variables != two_slices(self.variables) or any(self.step.parents[len(self.variables) :]):
            raise InputError(f"a step must have the first one's variables, and then a root NAME{BEFORE} for each")
        if self.step.constraints and self.circuits is None:
            raise InputError("the constraints have not been read")
        check_real_count(len(self.reals))

    @classmethod
    def of(cls, variables: Variables, first: Sequence[Node], step: Sequence[Node], **fields: Any) -> "DynamicNetwork":
        """Build a model with no constraints. In ``step``, variable v at the step before is number n + v."""
        copies = [stand_in(len(variables) + v, variable) for v, variable in enumerate(variables)]
        return cls(HybridNetwork(variables, first), HybridNetwork(two_slices(variables), [*step, *copies]), **fields)

    @property
    def variables(self) -> Variables:
        return self.first.variables

    @property
    def reals(self) -> list[int]:
        return list(self.first.gaussians)

    @property
    def described(self) -> str:
        return {"hmm": "a hidden Markov model", "state-space": "a state-space model"}.get(
            self.kind, "a dynamic network"
        )

    def factors(self, is_first: bool) -> list[Factor]:
        """Return the discrete variables' tables, and then the constraints', whose gates are numbered from 2n on."""
        count, network = len(self.variables), self.first if is_first else self.step
        factors = [node for node in network.nodes[:count] if isinstance(node, Factor)]
        for scope, table in self.circuits[not is_first].factors if self.circuits else ():
            factors.append(Factor(tuple(v + count if is_first and v >= count else v for v in scope), table))
        return factors

    @cached_property
    def carried(self) -> list[int]:
        """The variables on which the next step depends."""
        count = len(self.variables)
        scopes = [*self.step.parents, *(scope for scope, _ in self.factors(is_first=False))]
        return sorted({v - count for scope in scopes for v in scope if count <= v < 2 * count})

    @cached_property
    def graph(self) -> Graph:
        """One step, after the variables of the step before that it depends on."""
        names = [variable.name for variable in self.step.variables]
        arcs = [(names[parent], names[child]) for child, own in enumerate(self.step.parents) for parent in own]
        return Graph.from_names([*(names[v] + BEFORE for v in self.carried), *self.variables.numbers], arcs)

    def facts(self) -> dict[str, Any]:
        shown = {key: value for key, value in self.first.facts().items() if key != "free_parameters"}
        return shown | {"constraints": len(self.step.constraints), "carried_variables": len(self.carried)}

    def unrolled(self, steps: int) -> Network | HybridNetwork:
        """Return the static model of this many steps, whose variables are NAME_1, NAME_2, …"""
        count = len(self.variables)
        if self.diffuse:
            name = quoted(self.variables[self.diffuse[0]].name)
            raise InputError(
                f"{name} has a diffuse start, which no static network can hold; give it a mean and variance"
            )
        entries = steps * sum(node.table.size for node in self.step.nodes[:count])
        if steps * (count + len(self.step.constraints)) > MOST_UNROLLED or entries > limits.TABLE_ENTRIES:
            most = f"{MOST_UNROLLED:,} variables and constraints, or {limits.TABLE_ENTRIES:,} numbers"
            raise InputError(f"{steps:,} steps pass the limit of {most}")
        variables, nodes, constraints = list[Variable](), list[Node](), list[str]()
        for step in range(steps):
            network = self.step if step else self.first
            places = [*range(step * count, (step + 1) * count), *range((step - 1) * count, step * count)]
            variables += (Variable(f"{one.name}_{step + 1}", one.states) for one in self.variables)
            nodes += (renumbered(node, places) for node in network.nodes[:count])
            names = {name: variables[places[v]].name for name, v in network.variables.numbers.items()}
            constraints += (_renamed(formula, names) for formula in network.constraints)
        whole = HybridNetwork(Variables(variables), nodes, tuple(constraints), self.name)
        if constraints or self.reals:
            return whole
        return Network(whole.discrete.kind, whole.variables, whole.discrete.factors, self.name)

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.variables)} variables a step>"


def check_real_count(count: int) -> None:
    if count > MOST_REAL:
        raise InputError(f"a step has {count:,} real variables, and the limit is {MOST_REAL}")


def two_slices(variables: Variables) -> Variables:
    for variable in variables:
        if variable.name.endswith(BEFORE):
            raise InputError(
                f"{quoted(variable.name)} cannot be a variable's name, since {BEFORE} means the step before"
            )
    return Variables([*variables, *(Variable(one.name + BEFORE, one.states) for one in variables)])


def stand_in(number: int, variable: Variable) -> Node:
    return Factor((number,), np.eye(1, len(variable.states))[0]) if variable.states else Gaussian.constant(0.0)


def renumbered(node: Node, places: Sequence[int] | Mapping[int, int]) -> Node:
    def moved(scope: Scope) -> Scope:
        return tuple(places[variable] for variable in scope)

    if isinstance(node, Factor):
        return Factor(moved(node.scope), node.table)
    return Gaussian(moved(node.switches), moved(node.inputs), node.table)


def names_in(formula: str) -> list[str]:
    """Return the names in a formula that are not of states. The connectives are among them."""
    return [_plain(name) for name in _TOKEN.findall(formula) if name]


def _renamed(formula: str, names: Mapping[str, str]) -> str:
    def replaced(token: re.Match[str]) -> str:
        if not token[1] or (name := _plain(token[1])) not in names:
            return token[0]
        return token[1].replace(name, names[name], 1)

    return _TOKEN.sub(replaced, formula)


def _plain(name: str) -> str:
    return name[1:-1] if name[0] in "\"'" else name
