"""Sets that separate: the Markov blanket, a minimal separator, and a back-door adjustment set.

All three are found in the moral graph, which links the parents of each block. It is walked without being built, so
each takes O(nodes + edges).
"""

from collections.abc import Collection, Container
from itertools import combinations

from gmtool.model.graph import Graph, Pair, reachable


def markov_blanket(graph: Graph, nodes: Collection[int]) -> list[int]:
    """Return the least set that separates the nodes from all the others: their neighbours in the moral graph."""
    everything = range(len(graph.names))
    return sorted(_first_met(graph, nodes, everything, everything))


def minimal_separator(
    graph: Graph, xs: Collection[int], ys: Collection[int], given: Collection[int] = (), barred: Collection[int] = ()
) -> list[int] | None:
    """Return a separator that holds ``given``, avoids ``barred``, and needs each of its other nodes; or None.

    Only ancestors can help. Of those, keep the ones first met from X, and of these the ones first met from Y.
    Van der Zander and Liśkiewicz (2019), "Finding minimal d-separators in linear time and applications".
    """
    ancestors = reachable([*xs, *ys, *given], graph.parents, graph.neighbours)
    near_x = _first_met(graph, xs, ancestors, ancestors.difference(barred).union(ys, given))
    if not near_x.isdisjoint(ys):
        return None
    return sorted(_first_met(graph, ys, ancestors, near_x).union(given))


def backdoor_set(
    graph: Graph, causes: Collection[int], effects: Collection[int], given: Collection[int], barred: Collection[int]
) -> list[int] | None:
    """Return a minimal Z with P(y | do(x)) = Σ_z P(y | x, z)·P(z) by the back-door criterion, or None.

    Z holds no descendant of X, and separates X from Y once the arcs out of X are cut. Pearl (1993).
    """
    descendants, sources = reachable(causes, graph.children), set(causes)
    if not descendants.isdisjoint(given):
        return None
    cut = Graph(graph.names, [arc for arc in graph.arcs if arc[0] not in sources])
    return minimal_separator(cut, causes, effects, given, descendants.union(barred))


def moral_links(graph: Graph) -> list[Pair]:
    """Return the links that moralising adds."""
    present = {frozenset(edge) for edge in (*graph.arcs, *graph.links)}
    married = dict.fromkeys(pair for parents in graph.block_parents for pair in combinations(sorted(parents), 2))
    return [pair for pair in married if frozenset(pair) not in present]


def _first_met(graph: Graph, sources: Collection[int], within: Container[int], stops: Container[int]) -> set[int]:
    """Walk the moral graph of an ancestral set, going no further than ``stops``, and return the stops reached."""
    seen, queue, met, blocks = set(sources), list(sources), set[int](), set[int]()
    for node in queue:
        children = [child for child in graph.children[node] if child in within]
        around = [*graph.parents[node], *graph.neighbours[node], *children]
        for block in {graph.block_of[child] for child in children}.difference(blocks):
            blocks.add(block)
            around += graph.block_parents[block]
        for other in around:
            if other not in seen:
                seen.add(other)
                if other in stops:
                    met.add(other)
                else:
                    queue.append(other)
    return met
