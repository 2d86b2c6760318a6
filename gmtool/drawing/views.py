"""The pictures of a network. Each view takes the variables' nodes as they are to look."""

from collections.abc import Sequence
from itertools import pairwise

from gmtool.drawing.picture import Edge, Node, Picture
from gmtool.graph.separators import moral_links
from gmtool.inference.planning.cliques import junction_tree
from gmtool.model.factors import Scope
from gmtool.model.graph import Graph


def graph_view(graph: Graph, nodes: list[Node], path: Sequence[int] = ()) -> Picture:
    on_path = set(map(frozenset, pairwise(path)))
    edges = [
        Edge(*pair, directed=pairs is graph.arcs, tone="marked" if frozenset(pair) in on_path else "plain")
        for pairs in (graph.arcs, graph.links)
        for pair in pairs
    ]
    return Picture(nodes, edges, layout="down" if graph.arcs else "free")


def moral_view(graph: Graph, nodes: list[Node]) -> Picture:
    edges = [Edge(*pair, directed=False) for pair in (*graph.arcs, *graph.links)]
    edges += [Edge(*pair, directed=False, tone="faint") for pair in moral_links(graph)]
    return Picture(nodes, edges, layout="free")


def factor_view(scopes: Sequence[Scope], nodes: list[Node]) -> Picture:
    edges = [Edge(len(nodes) + factor, v, directed=False) for factor, scope in enumerate(scopes) for v in scope]
    return Picture([*nodes, *(Node("", "dot") for _ in scopes)], edges, layout="free")


def junction_tree_view(scopes: Sequence[Scope], order: Sequence[int], nodes: list[Node]) -> Picture:
    """Each edge is labelled with its separator. An observed variable is written with its state."""
    cliques, joins = junction_tree(scopes, order)

    def written(variables: set[int]) -> str:
        return ", ".join(nodes[v].title + (f" = {nodes[v].note}" if nodes[v].note else "") for v in sorted(variables))

    edges = [Edge(b, a, directed=False, label=written(cliques[a] & cliques[b])) for a, b in joins]
    return Picture([Node(written(clique), "box") for clique in cliques], edges)
