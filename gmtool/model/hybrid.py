"""Networks of discrete and real variables, with constraints on the discrete ones."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.dag import parents_first
from gmtool.model.factors import Factor, Factors, Scope
from gmtool.model.graph import Graph
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variable, Variables, first_repeat

LARGEST = 1e150  # of a mean, a weight or a value, so that its square is a float
_STAND_IN = ("any real number",)
_ROUNDING = 1e-12


class Gaussian(NamedTuple):
    """x ~ N(intercept + weights · inputs, variance), with other numbers for each combination of the switches."""

    switches: Scope  # the discrete parents
    inputs: Scope  # the real parents
    table: Floats  # a row for each combination, the last switch fastest: the weights, the intercept, the variance

    @classmethod
    def constant(cls, mean: float, variance: float = 0.0) -> "Gaussian":
        return cls((), (), np.array([[mean, variance]], np.float64))

    @property
    def weights(self) -> Floats:
        return self.table[:, :-2]

    @property
    def intercepts(self) -> Floats:
        return self.table[:, -2]

    @property
    def variances(self) -> Floats:
        return self.table[:, -1]


Node = Factor | Gaussian  # a discrete variable's factor is over its parents and then itself


@dataclass(frozen=True, eq=False, repr=False)
class HybridNetwork(Model):
    """p(d, x) ∝ Πᵢ P(dᵢ | parents) · Πⱼ N(xⱼ | parents) · [d meets the constraints]. A real variable has no states.

    Lauritzen (1992) for conditional Gaussian networks; Gogate and Dechter (2005) for the constraints.
    """

    kind = "hybrid-network"
    command = "infer"

    variables: Variables
    nodes: Sequence[Node]  # one for each variable
    constraints: tuple[str, ...] = ()  # formulas over the discrete variables
    name: str = ""
    discrete: Network = field(init=False)  # numbered alike: each real variable stands in it alone, with one state
    order: list[int] = field(init=False)  # every parent stands before its children

    def __post_init__(self) -> None:
        if [not variable.states for variable in self.variables] != [isinstance(n, Gaussian) for n in self.nodes]:
            raise InputError("each discrete variable needs a table, and each real one a Gaussian")
        for child in range(len(self.nodes)):
            self._check_family(child)
        self._check_numbers()
        variables = Variables(one if one.states else Variable(one.name, _STAND_IN) for one in self.variables)
        one = np.ones(1)
        tables = (node if isinstance(node, Factor) else ((child,), one) for child, node in enumerate(self.nodes))
        discrete = Network(Kind.BAYESIAN, variables, Factors.of([len(v.states) for v in variables], tables))
        if not discrete.is_normalised:
            raise InputError("each row of a discrete variable's table must sum to one")
        object.__setattr__(self, "discrete", discrete)
        object.__setattr__(self, "order", parents_first(self.parents, [variable.name for variable in variables]))

    def _check_family(self, child: int) -> None:
        variables, node, parents = self.variables, self.nodes[child], self.parents[child]
        name = variables[child].name
        if parents and not 0 <= min(parents) <= max(parents) < len(variables):
            raise InputError(f"{quoted(name)} has a parent that does not exist")
        if len(set(parents)) < len(parents):
            raise InputError(
                f"{quoted(name)} has the parent {quoted(first_repeat(variables[p].name for p in parents))} twice"
            )
        if isinstance(node, Factor):
            check_discrete_parents(name, [variables[parent] for parent in parents])
            return
        shape = math.prod(len(variables[switch].states) for switch in node.switches), len(node.inputs) + 2
        if node.table.shape != shape or not shape[0] or any(variables[parent].states for parent in node.inputs):
            raise InputError(f"the Gaussian of {quoted(name)} does not fit its parents")

    def _check_numbers(self) -> None:
        """Look at all the tables at once, since there may be a great many small ones."""

        def are_sound(nodes: Sequence[Gaussian]) -> bool:
            means = np.concatenate([np.zeros(1), *(node.table[:, :-1] for node in nodes)], axis=None)
            variances = np.concatenate([np.zeros(1), *(node.variances for node in nodes)])
            return bool(np.abs(means).max() <= LARGEST and 0 <= variances.min() <= variances.max() <= LARGEST**2)

        if not are_sound(list(self.gaussians.values())):
            child = next(child for child, node in self.gaussians.items() if not are_sound([node]))
            name = quoted(self.variables[child].name)
            if self.gaussians[child].variances.min() < 0:
                raise InputError(f"the variance of {name} is negative, so it is not positive semi-definite")
            raise InputError(f"{name} has a mean, a weight or a standard deviation beyond ±{LARGEST:g}, the limit")

    @cached_property
    def gaussians(self) -> dict[int, Gaussian]:
        return {child: node for child, node in enumerate(self.nodes) if isinstance(node, Gaussian)}

    @cached_property
    def parents(self) -> list[Scope]:
        return [node.scope[:-1] if isinstance(node, Factor) else node.switches + node.inputs for node in self.nodes]

    @cached_property
    def graph(self) -> Graph:
        """The DAG. The constraints are not in it."""
        arcs = [(parent, child) for child, parents in enumerate(self.parents) for parent in parents]
        return Graph([variable.name for variable in self.variables], arcs)

    @property
    def free_parameters(self) -> int:
        rows = (math.prod(node.table.shape[:-1]) for node in self.nodes if isinstance(node, Factor))
        return sum(node.table.size for node in self.nodes) - sum(rows)

    def facts(self) -> dict[str, Any]:
        return {
            "variables": len(self.variables),
            "discrete_variables": len(self.variables) - len(self.gaussians),
            "real_variables": len(self.gaussians),
            "constraints": len(self.constraints),
            "free_parameters": self.free_parameters,
        }

    def intervened(self, settings: Mapping[int, float]) -> "HybridNetwork":
        """Return the network under do(x). A discrete variable's setting is the index of a state."""
        nodes = list(self.nodes)
        for child, value in settings.items():
            size = len(self.variables[child].states)
            nodes[child] = Factor((child,), np.eye(1, size, int(value))[0]) if size else Gaussian.constant(value)
        return replace(self, nodes=nodes) if settings else self

    def __repr__(self) -> str:
        return f"<{self.kind} of {len(self.variables)} variables, {len(self.gaussians)} of them real>"


def check_discrete_parents(child: str, parents: Sequence[Variable]) -> None:
    for parent in parents:
        if not parent.states:
            cause = f"the discrete variable {quoted(child)} has the continuous parent {quoted(parent.name)}"
            raise InputError(f"{cause}, which a conditional Gaussian network cannot hold; reverse that arc")


def chained(covariance: Floats, title: str) -> tuple[Floats, Floats]:
    """Return B, strictly lower triangular, and d such that e = B·e + N(0, diag d) has this covariance.

    This is the LDLᵀ factorisation, which takes singular matrices too. ``title`` names the matrix in a refusal.
    """
    scales = np.sqrt(np.abs(np.diag(covariance)))
    sizes = np.outer(scales, scales)
    if (np.abs(covariance - covariance.T) > 1e-9 * sizes).any():
        raise InputError(f"{title} is not symmetric")
    scales[scales == 0] = 1
    is_bounded = (np.abs(covariance) <= (1 + 1e-9) * sizes).all()
    if not is_bounded or np.linalg.eigvalsh(covariance / np.outer(scales, scales))[0] < -_ROUNDING * len(scales):
        least = np.linalg.eigvalsh(covariance)[0]
        raise InputError(f"{title} is not positive semi-definite: it has the eigenvalue {least:.3g}")
    rest, inverse, variances = covariance.copy(), np.eye(len(scales)), np.zeros(len(scales))
    for at, scale in enumerate(scales):
        if rest[at, at] > _ROUNDING / 100 * scale**2:
            variances[at], gains = rest[at, at], rest[at + 1 :, at] / rest[at, at]
            rest[at + 1 :, at + 1 :] -= np.outer(gains, rest[at, at + 1 :])
            inverse[at + 1 :] -= np.outer(gains, inverse[at])
    return np.eye(len(scales)) - inverse, variances
