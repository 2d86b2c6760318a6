"""Linear Gaussian networks in the JSON that pgmpy writes, and keeps bnlearn's networks in."""

from typing import Any

import msgspec

from gmtool.errors import InputError, listed, quoted
from gmtool.model.hybrid import HybridNetwork

from .json_hybrid import HybridNode, network_of

_INTERCEPT = "(Intercept)"
Name = str | int
Number = float | tuple[float]  # R wraps each number in a list


class _Regression(msgspec.Struct):
    coefficients: dict[str, Number]
    variance: Number
    parents: list[Name] = []


class _Network(msgspec.Struct):
    cpds: dict[str, _Regression]
    nodes: list[Name] = []
    arcs: list[tuple[Name, Name]] | None = None


def to_network(value: dict[str, Any]) -> HybridNetwork:
    try:
        document = msgspec.convert(value, _Network)
    except msgspec.ValidationError as error:
        raise InputError(f"this is no linear Gaussian network of pgmpy: {error}".replace("`", "'")) from None
    names = list(dict.fromkeys([*map(str, document.nodes), *document.cpds]))
    if absent := [name for name in names if name not in document.cpds]:
        raise InputError(f"there is no entry in 'cpds' for {listed(absent)}")
    nodes = {name: _node(name, document.cpds[name]) for name in names}
    if document.arcs is not None:
        implied = {(parent, child) for child, node in nodes.items() for parent in node.weights}
        if odd := implied.symmetric_difference((str(parent), str(child)) for parent, child in document.arcs):
            raise InputError(f"'arcs' and 'cpds' disagree about {quoted(' -> '.join(min(odd)))}")
    return network_of(nodes)


def _node(name: str, regression: _Regression) -> HybridNode:
    weights: dict[str, Any] = {key: _plain(number) for key, number in regression.coefficients.items()}
    if odd := weights.keys() ^ {_INTERCEPT, *map(str, regression.parents)}:
        raise InputError(f"the coefficients and the parents of {quoted(name)} disagree about {listed(sorted(odd))}")
    return HybridNode(intercept=weights.pop(_INTERCEPT), weights=weights, variance=_plain(regression.variance))


def _plain(number: Number) -> float:
    return number[0] if isinstance(number, tuple) else number
