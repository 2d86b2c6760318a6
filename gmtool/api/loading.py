"""Every function takes a model or the path of one, so that reading can count against the time limit."""

import os
import re
from typing import TypeVar

from gmtool import formats
from gmtool.errors import InputError
from gmtool.formats import PathLike
from gmtool.model.base import Model
from gmtool.model.graph import Graph
from gmtool.model.network import Network
from gmtool.stream.job import Job

Wanted = TypeVar("Wanted", bound=Model)


def path_of(model: Model | PathLike) -> PathLike | None:
    return None if isinstance(model, Model) else model


def label_of(file: Model | PathLike | None) -> str | None:
    return None if file is None or isinstance(file, Model) else formats.label_of(file)


def any_model(model: Model | PathLike, encoding: str) -> Model:
    """Return the model, read if need be. Text with an edge in it, that names no file, is a bare graph."""
    if isinstance(model, Model):
        return model
    if isinstance(model, str) and re.search("->|<-| -- ", model) and not os.path.exists(model):
        return formats.parse_graph(model)
    return formats.read(model, encoding=encoding)


def loaded(model: Model | PathLike, encoding: str, *kinds: type[Wanted]) -> Wanted:
    """Return the model. If it is of none of these kinds, say which command takes it."""
    if not isinstance(found := any_model(model, encoding), kinds):
        raise wrong_command(found)
    return found


def wrong_command(model: Model) -> InputError:
    return InputError(f"this is {model.described}; the command for it is 'gmtool {model.command}'")


def loaded_network(model: Model | PathLike, encoding: str, job: Job) -> Network:
    """Return a network, or a chain graph as the factor graph that it stands for."""
    if (found := any_model(model, encoding)).kind != "chain-graph":
        return loaded(found, encoding, Network)
    from gmtool.inference.chain_graphs import as_factor_graph
    from gmtool.model.chain_graph import ChainGraph

    return as_factor_graph(loaded(found, encoding, ChainGraph), job)


def graph_of(model: Model) -> Graph:
    """Return the graph of any model that has one."""
    return loaded(getattr(getattr(model, "skeleton", model), "graph", model), "", Graph)


def graph_with_constraints(model: Model) -> tuple[Graph, list[str]]:
    """Return the graph, with a child for each of the model's own constraints, and their names: they are given."""
    if model.kind != "hybrid-network":
        return graph_of(model), []
    from gmtool.api.hybrid_conditions import constrained_graph
    from gmtool.model.hybrid import HybridNetwork

    return constrained_graph(loaded(model, "", HybridNetwork))
