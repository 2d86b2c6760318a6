"""The independences that define a graph: its local and its pairwise Markov statements.

A node's descendants are those that a route with an arc, and no arc backwards, leads to; an undirected graph has none.
Lauritzen (1996), "Graphical Models", section 3.2.
"""

from collections.abc import Iterator
from typing import NamedTuple

from gmtool.model.graph import Graph, reachable


class Statement(NamedTuple):
    xs: list[int]
    ys: list[int]
    given: list[int]


def local_statements(graph: Graph) -> Iterator[Statement]:
    """Each node is independent of its other non-descendants, given its parents and neighbours."""
    for node in range(len(graph.names)):
        boundary, rest = _around(graph, node)
        if rest:
            yield Statement([node], rest, boundary)


def pairwise_statements(graph: Graph) -> Iterator[Statement]:
    """Each node is independent of each non-adjacent non-descendant, given all its other non-descendants."""
    for node in range(len(graph.names)):
        boundary, rest = _around(graph, node)
        for other in rest:
            if other > node or graph.block_of[other] != graph.block_of[node]:  # within a block both ways are the same
                yield Statement([node], [other], sorted({*boundary, *rest} - {other}))


def _around(graph: Graph, node: int) -> tuple[list[int], list[int]]:
    """Return a node's parents and neighbours, and then its other non-descendants."""
    boundary = {*graph.parents[node], *graph.neighbours[node]}
    block = reachable([node], graph.neighbours)
    descendants = reachable(block, graph.children, graph.neighbours) - block
    excluded = descendants | boundary | {node}
    return sorted(boundary), [other for other in range(len(graph.names)) if other not in excluded]
