"""Networks of discrete and Gaussian variables in gmtool's JSON."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gmtool import limits
from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model import hybrid
from gmtool.model.circuit import Circuit
from gmtool.model.factors import Factor, Scope
from gmtool.model.hybrid import Gaussian, HybridNetwork, chained, check_discrete_parents
from gmtool.model.variables import Variable, Variables, first_repeat

from . import json_networks
from .json_document import Document, Part
from .json_networks import States, Table

Numbers = float | list[Any]  # one value for all the combinations of the discrete parents' states, or one for each


class HybridNode(Part, kw_only=True):
    """A discrete variable, with states and a table; a real one, with a variance; or several, with a covariance."""

    states: States | None = None
    components: list[str] | None = None
    parents: list[str] = []
    table: Table | None = None
    mean: Numbers | None = None
    intercept: Numbers | None = None
    weights: dict[str, Numbers] = {}
    variance: Numbers | None = None
    sd: Numbers | None = None
    covariance: list[Any] | None = None


class HybridModel(Document, tag="hybrid-network", kw_only=True):
    variables: dict[str, HybridNode]
    constraints: list[str] = []


DOCUMENTS = (HybridModel,)
_KEYS = {
    "a discrete variable": ("table",),
    "a real variable": ("mean", "intercept", "weights", "variance", "sd"),
    "a group of components": ("components", "mean", "intercept", "weights", "covariance"),
}
_FOREIGN_KEYS = {
    what: [key for key in HybridNode.__struct_fields__ if key not in (*own, "states", "parents")]
    for what, own in _KEYS.items()
}


def to_model(document: HybridModel) -> HybridNetwork:
    return network_of(document.variables, document.constraints, document.name)


def network_of(described: Mapping[str, HybridNode], constraints: Sequence[str] = (), name: str = "") -> HybridNetwork:
    variables = Variables(one for key, node in described.items() for one in variables_of(key, node))
    if not variables:
        raise InputError("the file declares no variables")
    if len(variables.numbers) < len(variables):
        raise InputError(f"there are two variables named {quoted(first_repeat(one.name for one in variables))}")
    tables, nodes, room = _tables(described, variables), list[hybrid.Node](), limits.TABLE_ENTRIES
    for key, node in described.items():
        own = [tables[key]] if key in tables else _gaussians(key, node, variables, room)
        room -= sum(one.table.size for one in own)
        nodes += own
    network = HybridNetwork(variables, nodes, tuple(constraints), name)
    if constraints:
        from .formula import FormulaReader

        reader = FormulaReader(network.discrete.variables, Circuit(network.discrete.factors.sizes.tolist()))
        for text in constraints:
            reader.read(text)
    return network


def variables_of(name: str, node: HybridNode) -> list[Variable]:
    """Return the variables that an entry declares."""
    what = "a discrete variable" if node.states else "a group of components" if node.components else "a real variable"
    if node.states == [] or (node.states is None and node.table is not None):
        raise InputError(f"{quoted(name)} has no states")
    for key in _FOREIGN_KEYS[what]:
        if getattr(node, key) not in (None, {}):
            raise InputError(f"{quoted(name)} is {what}, which takes no {quoted(key)}")
    return [Variable(own, tuple(map(str, node.states or ()))) for own in node.components or [name]]


def _tables(described: Mapping[str, HybridNode], variables: Variables) -> dict[str, Factor]:
    """Read the discrete variables as the Bayesian network that they are by themselves."""
    nodes = {}
    for name, node in described.items():
        if node.states:
            check_discrete_parents(name, [variables[variables.number(p)] for p in (*node.parents, *node.weights)])
            if node.table is None:
                raise InputError(f"{quoted(name)} has states, so it needs a table")
            nodes[name] = json_networks.Node(states=node.states, parents=node.parents, table=node.table)
    if not nodes:
        return {}
    network: Any = json_networks.to_model(json_networks.BayesianNetwork(gmtool=1, variables=nodes))
    numbers = list(map(variables.number, nodes))
    pairs = zip(nodes, network.factors, strict=True)
    return {name: Factor(tuple(numbers[v] for v in scope), table) for name, (scope, table) in pairs}


def _gaussians(name: str, node: HybridNode, variables: Variables, room: int) -> list[Gaussian]:
    switches, inputs = _parents(name, node, variables)
    shape, own = (
        [len(variables[switch].states) for switch in switches],
        [len(node.components)] if node.components else [],
    )
    width = math.prod(own)
    if math.prod(shape) * width * (len(inputs) + width + 1) > room or len(shape) > limits.TABLE_AXES - 2:
        raise InputError(f"the numbers of {quoted(name)} pass the limit for a model, {limits.TABLE_ENTRIES:,}")
    if node.mean is not None and (inputs or node.intercept is not None):
        raise InputError(f"{quoted(name)} has real parents or an intercept, so it takes an 'intercept' and no 'mean'")
    table = np.zeros((math.prod(shape), *own, len(inputs) + 2))
    for column, (parent, weight) in enumerate(node.weights.items()):
        table[..., column] = _numbers(weight, shape, own, f"weight of {quoted(parent)} in", name)
    if (key := "intercept" if node.mean is None else "mean") and getattr(node, key) is not None:
        table[..., -2] = _numbers(getattr(node, key), shape, own, f"{key} of", name)
    if node.components:
        if node.covariance is None:
            raise InputError(f"{quoted(name)} has components, so it needs a 'covariance'")
        covariances = np.broadcast_to(
            _numbers(node.covariance, shape, own * 2, "covariance of", name), (len(table), *own * 2)
        )
        return _chain(name, Gaussian(switches, inputs, table), covariances, variables.number(node.components[0]))
    if (node.variance is None) == (node.sd is None):
        raise InputError(f"{quoted(name)} needs either 'states' and a 'table', or one of 'variance' and 'sd'")
    if node.variance is not None:
        table[:, -1] = _numbers(node.variance, shape, own, "variance of", name)
    elif node.sd is not None:
        deviations = np.minimum(_numbers(node.sd, shape, own, "sd of", name), 2 * hybrid.LARGEST)
        if np.min(deviations) < 0:
            raise InputError(f"the sd of {quoted(name)} is negative")
        table[:, -1] = deviations**2
    return [Gaussian(switches, inputs, table)]


def _parents(name: str, node: HybridNode, variables: Variables) -> tuple[Scope, Scope]:
    """Return the discrete parents and the real ones. Whatever has a weight is a parent, listed or not."""
    switches, inputs = [], tuple(map(variables.number, node.weights))
    for parent in map(variables.number, node.parents):
        if variables[parent].states:
            switches.append(parent)
        elif parent not in inputs:
            raise InputError(f"{quoted(name)} has no weight for its real parent {quoted(variables[parent].name)}")
    for parent in inputs:
        if variables[parent].states:
            cause = f"{quoted(name)} has a weight for the discrete variable {quoted(variables[parent].name)}"
            raise InputError(f"{cause}; list that in 'parents', and give numbers for each of its states")
    return tuple(switches), inputs


def _numbers(given: Numbers, shape: list[int], own: list[int], what: str, name: str) -> Floats | float:
    """Take one value of the shape ``own``, or one for each combination: in a flat list, or a level for each parent."""
    if isinstance(given, float) and not own:
        return given
    title = f"the {what} {quoted(name)}"
    try:
        values = np.array(given)
    except ValueError:
        raise InputError(f"{title} has rows of different lengths") from None
    if values.dtype.kind not in "if" or not np.isfinite(values).all():
        raise InputError(f"{title} must hold finite numbers")
    if list(values.shape) not in (own, [math.prod(shape), *own], shape + own):
        found, wanted = (" x ".join(map(str, sides)) or "1" for sides in (values.shape, own))
        each = f", or that for each of the {math.prod(shape):,} combinations of its discrete parents" if shape else ""
        raise InputError(f"{title} has {found} numbers, and needs {wanted}{each}")
    return values.astype(np.float64).reshape(-1, *own)


def _chain(name: str, group: Gaussian, covariances: Floats, first: int) -> list[Gaussian]:
    """Make each component a regression on the group's parents and the components before it."""
    title = f"the covariance of {quoted(name)}"
    if max(np.abs(group.table).max(), math.sqrt(np.abs(covariances).max())) > hybrid.LARGEST:
        raise InputError(f"{quoted(name)} has a mean, a weight or a standard deviation beyond ±{hybrid.LARGEST:g}")
    parts = [
        chained(one, f"{title}, number {at + 1}," if group.switches else title) for at, one in enumerate(covariances)
    ]
    gains, variances = map(np.array, zip(*parts, strict=True))
    table = group.table - gains @ group.table
    table[..., -1] = variances
    nodes = []
    for at in range(table.shape[1]):
        earlier = np.flatnonzero(gains[:, at].any(axis=0))
        rows = np.hstack([table[:, at, :-2], gains[:, at, earlier], table[:, at, -2:]])
        nodes.append(Gaussian(group.switches, (*group.inputs, *(first + earlier).tolist()), rows))
    return nodes


def from_model(model: HybridNetwork) -> HybridModel:
    return HybridModel(gmtool=1, name=model.name, variables=entries_of(model), constraints=list(model.constraints))


def entries_of(model: HybridNetwork) -> dict[str, HybridNode]:
    names, entries = [variable.name for variable in model.variables], {}
    for (name, states, _), node in zip(model.variables, model.nodes, strict=True):
        if isinstance(node, Factor):
            rows = node.table.reshape(-1, len(states)) if node.scope[1:] else node.table.ravel()
            entries[name] = HybridNode(
                states=States(states), parents=[names[v] for v in node.scope[:-1]], table=Table(rows.tolist())
            )
            continue
        *weights, offset, variance = (own[0] if len(set(own)) == 1 else own for own in node.table.T.tolist())
        entries[name] = HybridNode(
            parents=[names[parent] for parent in node.switches],
            mean=None if weights else offset,
            intercept=offset if weights else None,
            weights={names[parent]: weight for parent, weight in zip(node.inputs, weights, strict=True)},
            variance=variance,
        )
    return entries
