"""``gmtool.info``."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Unpack, cast

import numpy as np

from gmtool.api.loading import any_model, graph_of, label_of, loaded, loaded_network
from gmtool.errors import blaming
from gmtool.formats import PathLike
from gmtool.inference import difficulty
from gmtool.inference.planning.search import WIDEST
from gmtool.model.base import Model
from gmtool.model.chain_graph import ChainGraph
from gmtool.model.graph import Graph
from gmtool.model.network import Kind, Network
from gmtool.stream.answer import Report
from gmtool.stream.budget import Budget, Limits
from gmtool.stream.driver import drive
from gmtool.stream.job import Job


@dataclass(frozen=True, kw_only=True)
class Description(Report):
    kind: str
    command: str  # that answers questions about it
    facts: dict[str, Any]  # which there are depends on the kind; docs/graphs.md lists them

    def as_dict(self) -> dict[str, Any]:
        return {key: value for key, value in super().as_dict().items() if key != "facts"} | self.facts


def info(
    model: Model | PathLike, *, check: bool = False, encoding: str = "utf-8", **budget: Unpack[Limits]
) -> Description:
    """Describe a model: its sizes, its shape, and what exact inference would cost. With ``check``, only read it."""

    def solve(job: Job) -> Iterator[Description]:
        found = any_model(model, encoding)
        facts = {} if check else _facts(found, job)
        yield Description(model=label_of(model), kind=str(found.kind), command=found.command, facts=facts)

    with blaming(label_of(model)):
        return drive(solve, Budget(**budget), lambda description: description)


def _facts(model: Model, job: Job) -> dict[str, Any]:
    """Each kind's code is imported only for a model of that kind."""
    match model.kind:
        case "graph":
            return {"variables": len(graph_of(model).names), **_shape(graph_of(model))}
        case "credal-network":
            from gmtool.model.credal_network import CredalNetwork

            skeleton = (credal := loaded(model, "", CredalNetwork)).skeleton
            return _sizes(skeleton) | _shape(skeleton.graph) | _width(skeleton, job) | credal.facts()
        case "mdp" | "imprecise-mdp" | "pomdp":
            from gmtool.decision.portrait import facts
            from gmtool.model.mdp import MDP, POMDP

            return facts(cast(MDP | POMDP, model))
        case "influence-diagram":
            from gmtool.decision.diagrams.portrait import diagram_facts
            from gmtool.model.diagram import InfluenceDiagram

            return diagram_facts(loaded(model, "", InfluenceDiagram)) | _shape(graph_of(model))
        case "decision-tree":
            from gmtool.decision.diagrams.portrait import tree_facts
            from gmtool.model.decision_tree import DecisionTree

            return tree_facts(loaded(model, "", DecisionTree))
    if own_facts := getattr(model, "facts", None):
        return own_facts() | (_shape(graph_of(model)) if hasattr(model, "graph") else {})
    return _network_facts(model, job)


def _network_facts(model: Model, job: Job) -> dict[str, Any]:
    network = loaded_network(model, "", job)
    tables = model.potentials if isinstance(model, ChainGraph) else network
    seconds, peak_bytes = difficulty.prediction(network.factors, job)
    return {
        **_sizes(tables),
        **_numbers(tables),
        **_shape(graph_of(model)),
        **_width(network, job),
        "predicted_seconds": seconds,
        "predicted_bytes": peak_bytes,
    }


def _sizes(network: Network) -> dict[str, Any]:
    shown = list(network.variables.numbers.values())
    return {
        "variables": len(shown),
        "most_states": int(network.factors.sizes.max(initial=0)),
        "factors": len(shown) if network.kind is Kind.BAYESIAN else len(network.factors),
        "entries": len(network.factors.values),
    }


def _numbers(network: Network) -> dict[str, Any]:
    """A row of a Bayesian network must sum to one, and any other factor can be scaled at will."""
    factors = network.factors
    rows = (np.diff(factors.table_starts) // factors.sizes).sum() if network.kind is Kind.BAYESIAN else len(factors)
    zeros = len(factors.values) - np.count_nonzero(factors.values)
    return {
        "free_parameters": len(factors.values) - int(rows),
        "zero_share": float(zeros / max(len(factors.values), 1)),
    }


def _shape(graph: Graph) -> dict[str, Any]:
    edges = [*graph.arcs, *graph.links]
    components = len(set(Graph(graph.names, links=edges).block_of))
    most_parents = max(map(len, graph.parents), default=0)
    shape = "loopy"
    if len(edges) == len(graph.names) - components:
        shape = ("poly" if most_parents > 1 else "") + ("tree" if components == 1 else "forest")
    counts = {"arcs": len(graph.arcs), "links": len(graph.links), "most_parents": most_parents}
    return counts | {"components": components, "shape": shape}


def _width(network: Network, job: Job) -> dict[str, Any]:
    order = difficulty.narrowest_order(network.factors.sizes, network.factors.scopes, job)
    if order.width > WIDEST:
        return {"width": None, "log2_largest_table": None}
    return {"width": order.width, "log2_largest_table": order.log2_largest}
