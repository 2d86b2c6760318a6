"""Separation in chain graphs, of which d-separation in DAGs and plain separation in undirected graphs are cases.

A section of a route is a longest stretch of links. It is a collider if arcs point into it from both sides. Given Z,
a route is open if each collider is in Z or has a descendant there, and no other section meets Z. X and Y are
separated if no open route joins them. Studený and Bouckaert (1998), "On chain graph models for description of
conditional independence structures"; in a DAG the search is Shachter's Bayes-ball (1998).
"""

from collections.abc import Collection, Iterator
from enum import IntEnum
from typing import NamedTuple

from gmtool.model.graph import Graph, reachable


class Edge(IntEnum):
    """How a route leaves a node."""

    TO_CHILD = 0
    TO_PARENT = 1
    LINK = 2


class _Section(IntEnum):
    FREE = 0  # no arc points into it, so it is no collider
    ENTERED = 1  # by an arc, and it is taken to be no collider
    COLLIDER = 2


class Route(NamedTuple):
    nodes: list[int]
    edges: list[Edge]


_State = tuple[int, _Section]


def open_route(
    graph: Graph, sources: Collection[int], targets: Collection[int], given: Collection[int]
) -> Route | None:
    """Return a shortest open route, or None if there is none. In a DAG it repeats no node. Cost: O(nodes + edges)."""
    wanted, came_from = set(targets), dict[_State, tuple[_State, Edge] | None]()
    for state in _search(graph, sources, set(given), came_from):
        if state[0] in wanted:
            nodes, edges = [state[0]], []
            while before := came_from[state]:
                state = before[0]
                nodes.append(state[0])
                edges.append(before[1])
            return Route(nodes[::-1], edges[::-1])
    return None


def separated_from(graph: Graph, sources: Collection[int], given: Collection[int]) -> list[int]:
    joined = {node for node, _ in _search(graph, sources, set(given), {})}.union(given)
    return [node for node in range(len(graph.names)) if node not in joined]


def _search(
    graph: Graph, sources: Collection[int], given: set[int], came_from: dict[_State, tuple[_State, Edge] | None]
) -> Iterator[_State]:
    """Yield the states at which an open route may end, nearest first, and note how each state was reached."""
    above_given = reachable(given, graph.parents, graph.neighbours)
    queue = [(source, _Section.FREE) for source in sources]
    came_from.update(dict.fromkeys(queue))

    def reach(nodes: list[int], section: _Section, before: _State, edge: Edge) -> None:
        for node in nodes:
            is_open = node in above_given if section is _Section.COLLIDER else node not in given
            if is_open and (node, section) not in came_from:
                came_from[node, section] = before, edge
                queue.append((node, section))

    for state in queue:
        node, section = state
        reach(graph.neighbours[node], section, state, Edge.LINK)
        if section is not _Section.ENTERED:
            reach(graph.parents[node], _Section.FREE, state, Edge.TO_PARENT)
        if section is not _Section.COLLIDER:
            yield state
            reach(graph.children[node], _Section.ENTERED, state, Edge.TO_CHILD)
            reach(graph.children[node], _Section.COLLIDER, state, Edge.TO_CHILD)


def written(graph: Graph, route: Route) -> str:
    """Return a route as text, such as ``a -> b <- c``."""
    steps = zip(route.edges, route.nodes[1:], strict=True)
    return graph.names[route.nodes[0]] + "".join(f" {('->', '<-', '--')[e]} {graph.names[n]}" for e, n in steps)


def reasons(graph: Graph, route: Route, given: Collection[int]) -> list[str]:
    """Say of each inner section of an open route why it lets the route through."""
    opener = _nearest_given_below(graph, given)
    sentences, start = [], 0
    for stop in range(len(route.nodes)):
        if stop < len(route.edges) and route.edges[stop] is Edge.LINK:
            continue
        section, entry = route.nodes[start : stop + 1], route.edges[start - 1] if start else None
        if entry is Edge.TO_CHILD and route.edges[stop : stop + 1] == [Edge.TO_PARENT]:
            inside = [node for node in section if node in given]
            why = (
                f"{graph.names[inside[0]]} is given" if inside else f"it leads to {opener[section[0]]}, which is given"
            )
            sentences.append(f"{' -- '.join(graph.named(section))} is a collider, and {why}")
        else:
            inner = route.nodes[max(start, 1) : min(stop + 1, len(route.edges))]
            sentences += [f"{graph.names[node]} is no collider, and is not given" for node in inner]
        start = stop + 1
    return sentences


def _nearest_given_below(graph: Graph, given: Collection[int]) -> dict[int, str]:
    nearest = {node: graph.names[node] for node in given}
    queue = list(nearest)
    for node in queue:
        for other in (*graph.parents[node], *graph.neighbours[node]):
            if other not in nearest:
                nearest[other] = nearest[node]
                queue.append(other)
    return nearest
