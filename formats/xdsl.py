"""GeNIe's XDSL, with the kinds of node in ``_DEFINITIONS``. Names are the ``id``s, not the captions."""

import math
from itertools import pairwise
from xml.etree.ElementTree import Element

import numpy as np

from gmtool.errors import InputError, listed, quoted
from gmtool.model.base import Model
from gmtool.model.variables import Variable, first_repeat

from .diagram_builder import DiagramBuilder
from .noisy_max import define_noisy_max
from .source import Source
from .xml_tree import XmlTree


def parse(source: Source) -> Model:
    tree = XmlTree(source)
    if tree.root.tag != "smile":
        raise tree.error(f"this is no XDSL file: it starts with <{tree.root.tag}>, not <smile>", tree.root)
    if (dynamic := tree.root.find("dynamic")) is not None:
        raise tree.error("this is a dynamic network (<dynamic>); gmtool cannot read that", dynamic)
    builder = DiagramBuilder(source.label, tree.line_of)
    nodes = tree.only(tree.root, "nodes")
    variables = [_declared(node, tree, builder) for node in nodes]
    for node, variable in zip(nodes, variables, strict=True):
        parents = node.findtext("parents", "").split()
        if len(set(parents)) < len(parents):
            raise tree.error(f"{quoted(variable.name)} has the parent {quoted(first_repeat(parents))} twice", node)
        _DEFINITIONS[node.tag](node, variable, parents, tree, builder)
    several = [node for node in nodes if len(node.findtext("parents", "").split()) > 1]
    if several and any(genie.get("app", "").startswith("aGrUM") for genie in tree.root.iter("genie")):
        names = listed(node.get("id", "") for node in several)
        doubt = f"pyAgrum writes XDSL tables with the parents reversed, so those of {names} may not be as meant"
        builder.warn(f"{doubt}; save the network as XMLBIF instead", several[0])
    return builder.model(tree.root.get("id", ""))


def _declared(node: Element, tree: XmlTree, builder: DiagramBuilder[Element]) -> Variable:
    if not (name := node.get("id")):
        raise tree.error(f"this <{node.tag}> has no id", node)
    if node.tag not in _DEFINITIONS:
        raise tree.error(f"{quoted(name)} is a node of the kind <{node.tag}>; gmtool cannot read that", node)
    if node.tag in ("utility", "mau"):
        builder.declare_utility(name, node)
        return Variable(name, ())
    states = [state.get("id", "") for state in node.findall("state")]
    if not all(states):
        bounds = node.findtext("intervals", "").split()
        if len(bounds) != len(states) + 1:
            raise tree.error(f"a state of {quoted(name)} has no id, and no interval to be named after", node)
        states = [state or f"{low} - {high}" for state, (low, high) in zip(states, pairwise(bounds), strict=True)]
    variable = Variable(name, tuple(states))
    declare = builder.declare_decision if node.tag == "decision" else builder.declare
    declare(variable, node)
    return variable


def _table(node: Element, child: Variable, parents: list[str], tree: XmlTree, builder: DiagramBuilder[Element]) -> None:
    place = tree.only(node, "probabilities")
    builder.define(builder.family(child.name, parents, node), tree.numbers(place), place)


def _deterministic(
    node: Element, child: Variable, parents: list[str], tree: XmlTree, builder: DiagramBuilder[Element]
) -> None:
    family, place = builder.family(child.name, parents, node), tree.only(node, "resultingstates")
    results, rows = (place.text or "").split(), math.prod(family.shape[:-1])
    if len(results) != rows:
        raise tree.error(f"{quoted(child.name)} has {len(results)} resulting states, and needs {rows}", place)
    try:
        numbers = {state: child.state_index(state) for state in dict.fromkeys(results)}
    except InputError as error:
        raise tree.error(error.cause, place) from None
    table = np.zeros((rows, len(child.states)))
    table[np.arange(rows), [numbers[state] for state in results]] = 1
    builder.define(family, table.ravel(), place)


def _noisy_max(
    node: Element, child: Variable, parents: list[str], tree: XmlTree, builder: DiagramBuilder[Element]
) -> None:
    """``strengths`` lists each parent's states from the strongest on, and ``parameters`` follows that order."""
    title, place = f"the noisy-MAX {quoted(child.name)}", tree.only(node, "parameters")
    sizes = [len(builder.variable(parent, node).states) for parent in parents]
    strengths = tree.numbers(tree.only(node, "strengths")) if parents else np.empty(0)
    parameters = tree.numbers(place)
    if len(parameters) != (wanted := (sum(sizes) + 1) * len(child.states)):
        raise tree.error(f"{title} has {len(parameters)} parameters, and needs {wanted}", place)
    rows = builder.checked_rows(parameters.reshape(-1, len(child.states)), title, place)
    effects, start = [], 0
    for parent, size in zip(parents, sizes, strict=True):
        order = strengths[start : start + size]
        if len(strengths) != sum(sizes) or sorted(order) != list(range(size)):
            raise tree.error(f"the strengths of {title} do not list each state of {quoted(parent)} once", node)
        effects.append((parent, rows[start : start + size][np.argsort(order)]))
        start += size
    define_noisy_max(builder, child, effects, rows[-1], node)


def _decision(node: Element, child: Variable, parents: list[str], _: XmlTree, builder: DiagramBuilder[Element]) -> None:
    builder.inform(child.name, parents, node)


def _utility(
    node: Element, child: Variable, parents: list[str], tree: XmlTree, builder: DiagramBuilder[Element]
) -> None:
    builder.value(child.name, parents, tree.numbers(tree.only(node, "utilities")), node)


def _weighted_sum(
    node: Element, child: Variable, parents: list[str], tree: XmlTree, builder: DiagramBuilder[Element]
) -> None:
    if node.find("weights") is None:
        raise tree.error(f"{quoted(child.name)} has no <weights>; gmtool reads only sums of utilities", node)
    if len(weights := tree.numbers(tree.only(node, "weights"))) != len(parents):
        raise tree.error(f"{quoted(child.name)} has {len(weights)} weights, and needs {len(parents)}", node)
    builder.combine(child.name, dict(zip(parents, weights.tolist(), strict=True)), node)


_DEFINITIONS = {
    "cpt": _table,
    "deterministic": _deterministic,
    "noisymax": _noisy_max,
    "decision": _decision,
    "utility": _utility,
    "mau": _weighted_sum,
}
