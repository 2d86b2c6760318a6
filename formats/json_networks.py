"""Networks and bare graphs in gmtool's JSON."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from gmtool import limits
from gmtool.arrays import Floats
from gmtool.errors import InputError, quoted
from gmtool.model.base import Model
from gmtool.model.chain_graph import ChainGraph
from gmtool.model.factors import Factors
from gmtool.model.graph import Graph
from gmtool.model.network import Kind, Network
from gmtool.model.variables import Variable, Variables

from .builder import NetworkBuilder
from .json_document import Document, Part
from .writing import warn_of_auxiliaries

States = list[str | int]
Table = list[float | list[Any]]


class Node(Part, kw_only=True):
    """A variable with its table: a row for each combination of the parents' states, the last parent's fastest."""

    states: States
    parents: list[str] = []
    table: Table
    auxiliary: bool = False


class Potential(Part):
    """A table over some variables, the last one's states changing fastest."""

    variables: list[str]
    table: Table


class ChainPotential(Potential):
    """A table over the given variables and then its own."""

    given: list[str] = []


class BayesianNetwork(Document, tag="bayesian-network", kw_only=True):
    variables: dict[str, Node]


class MarkovNetwork(Document, tag="markov-network", kw_only=True):
    variables: dict[str, States]
    factors: list[Potential]


class FactorGraph(MarkovNetwork, tag="factor-graph"):
    pass


class ChainGraphModel(Document, tag="chain-graph", kw_only=True):
    variables: dict[str, States]
    factors: list[ChainPotential]


class BareGraph(Document, tag="graph", kw_only=True):
    variables: list[str] = []
    arcs: list[tuple[str, str]] = []
    links: list[tuple[str, str]] = []


DOCUMENTS = BayesianNetwork, MarkovNetwork, FactorGraph, ChainGraphModel, BareGraph


def to_model(document: BayesianNetwork | MarkovNetwork | ChainGraphModel | BareGraph) -> Model:
    if isinstance(document, BareGraph):
        return Graph.from_names(document.variables, document.arcs, document.links)
    if isinstance(document, BayesianNetwork):
        builder = NetworkBuilder[None](None, lambda _: None)
        for name, node in document.variables.items():
            builder.declare(Variable(name, tuple(map(str, node.states)), node.auxiliary), None)
        for name, node in document.variables.items():
            family = builder.family(name, node.parents, None)
            builder.define(family, flat_table(node.table, family.shape, family.title), None)
        return builder.finish(document.name)
    variables = Variables(Variable(name, tuple(map(str, states))) for name, states in document.variables.items())
    variables.check()
    sizes, factors = [len(variable.states) for variable in variables], []
    for number, factor in enumerate(document.factors, start=1):
        names = [*getattr(factor, "given", ()), *factor.variables]
        scope = [variables.number(name) for name in names[: limits.TABLE_AXES + 1]]
        title = f"factor {number}, over {quoted(', '.join(names))},"
        factors.append((scope, flat_table(factor.table, [sizes[variable] for variable in scope], title)))
    kind = Kind.MARKOV if type(document) is MarkovNetwork else Kind.FACTOR_GRAPH
    network = Network(kind, variables, Factors.of(sizes, factors), document.name)
    if isinstance(document, ChainGraphModel):
        return ChainGraph(network, [len(factor.given) for factor in document.factors])
    return network


def flat_table(entries: list[Any], shape: Sequence[int], title: str) -> Floats:
    """Take a table that is flat, a list of rows, or nested with a level for each variable."""
    try:
        table = np.array(entries)
    except ValueError:
        raise InputError(f"{title} has rows of different lengths") from None
    if table.dtype.kind not in "if" or not np.isfinite(table).all() or table.min(initial=0) < 0:
        raise InputError(f"{title} must hold finite numbers that are not negative")
    rows = math.prod(shape[:-1]), *shape[-1:]
    if table.shape not in (tuple(shape), rows, (math.prod(shape),)):
        found, wanted = (" x ".join(map(str, sides)) for sides in (table.shape, rows))
        raise InputError(f"{title} has {found} numbers, and needs {wanted}")
    return table.astype(np.float64).ravel()


def from_model(model: Network | ChainGraph | Graph) -> Document:
    if isinstance(model, Graph):
        arcs, links = ([(model.names[a], model.names[b]) for a, b in edges] for edges in (model.arcs, model.links))
        return BareGraph(gmtool=1, variables=list(model.names), arcs=arcs, links=links)
    network = model.potentials if isinstance(model, ChainGraph) else model
    names = [variable.name for variable in network.variables]
    states = {variable.name: States(variable.states) for variable in network.variables}
    tables = [([names[variable] for variable in scope], _rows(table)) for scope, table in network.factors]
    if isinstance(model, ChainGraph):
        parts = zip(model.given, tables, strict=True)
        chained = [ChainPotential(given=scope[:n], variables=scope[n:], table=table) for n, (scope, table) in parts]
        return ChainGraphModel(gmtool=1, name=network.name, variables=states, factors=chained)
    if network.kind is not Kind.BAYESIAN:
        warn_of_auxiliaries(network, "a factor graph in json")
        factors = [Potential(variables=scope, table=table) for scope, table in tables]
        form = MarkovNetwork if network.kind is Kind.MARKOV else FactorGraph
        return form(gmtool=1, name=network.name, variables=states, factors=factors)
    if not network.is_normalised:
        raise InputError("some rows do not sum to one, which a Bayesian network in json cannot hold; use uai")
    nodes = {
        name: Node(states=states[name], parents=scope[:-1], table=table, auxiliary=auxiliary)
        for (name, _, auxiliary), (scope, table) in zip(network.variables, tables, strict=True)
    }
    return BayesianNetwork(gmtool=1, name=network.name, variables=nodes)


def _rows(table: Floats) -> Table:
    return Table((table.reshape(-1, table.shape[-1]) if table.ndim > 1 else table.ravel()).tolist())
