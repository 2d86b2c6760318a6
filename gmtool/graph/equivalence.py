"""Markov equivalence: which arcs of a DAG could be turned without changing what it says, and how two graphs differ."""

from collections.abc import Iterable, Iterator
from itertools import combinations

from gmtool.model.graph import Graph, Pair, reachable


class PartialDag:
    """A skeleton whose links are directed one by one. It never takes an arc that would close a cycle."""

    def __init__(self, count: int, edges: Iterable[Pair]) -> None:
        self.adjacent: list[set[int]] = [set() for _ in range(count)]
        for one, other in edges:
            self.adjacent[one].add(other)
            self.adjacent[other].add(one)
        self.linked = [set(own) for own in self.adjacent]
        self.parents: list[list[int]] = [[] for _ in range(count)]

    def arcs(self) -> list[Pair]:
        return sorted((parent, child) for child, own in enumerate(self.parents) for parent in own)

    def links(self) -> list[Pair]:
        return sorted((one, other) for one, own in enumerate(self.linked) for other in own if one < other)

    def unshielded_triples(self) -> Iterator[tuple[int, int, int]]:
        """Yield each a, b, c with b adjacent to both a and c, and those not to each other."""
        for middle, own in enumerate(self.adjacent):
            yield from ((a, middle, c) for a, c in combinations(sorted(own), 2) if c not in self.adjacent[a])

    def direct(self, parent: int, child: int) -> bool:
        """Turn a link into an arc, and return whether that was done."""
        if child not in self.linked[parent] or child in reachable([parent], self.parents):
            return False
        self.linked[parent].remove(child)
        self.linked[child].remove(parent)
        self.parents[child].append(parent)
        return True

    def close(self) -> None:
        """Direct each link whose other direction would force a cycle or a new collider.

        Meek (1995), "Causal inference and causal explanation with background knowledge".
        """
        changed = True
        while changed:
            ends = [pair for one, other in self.links() for pair in ((one, other), (other, one))]
            changed = False
            for a, b in ends:
                changed |= self._is_forced(a, b) and self.direct(a, b)

    def _is_forced(self, a: int, b: int) -> bool:
        """Say whether one of Meek's four rules, here in their order, directs the link from a to b."""
        adjacent, parents, linked = self.adjacent, self.parents, self.linked[a]
        beside = [c for c in parents[b] if c in adjacent[a]]
        return (
            any(c not in adjacent[b] for c in parents[a])
            or any(a in parents[c] for c in beside)
            or any(d not in adjacent[c] for c, d in combinations(linked.intersection(beside), 2))
            or any(d in linked and d not in adjacent[b] for c in beside for d in parents[c])
        )

    def extension(self) -> list[Pair]:
        """Return a DAG with these arcs and a direction for each link. It has no new collider if that can be had.

        Dor and Tarsi (1992), "A simple algorithm to construct a consistent extension of a partially oriented graph".
        """
        left, arcs = set(range(len(self.parents))), list[Pair]()

        def new_colliders(sink: int) -> int:
            around = self.adjacent[sink] & left
            return sum(len(around - self.adjacent[other]) - 1 for other in self.linked[sink] & left)

        while left:
            sinks = sorted(left - {parent for child in left for parent in self.parents[child]}, reverse=True)
            harmless = next((sink for sink in sinks if not new_colliders(sink)), None)
            last = min(sinks, key=new_colliders) if harmless is None else harmless
            left.remove(last)
            arcs += [(other, last) for other in self.adjacent[last] & left]
        return arcs


def equivalence_class(graph: Graph) -> Graph:
    """Return a DAG's CPDAG: an arc where all equivalent DAGs agree, and a link elsewhere.

    A graph that has links is taken to be such a class already. Verma and Pearl (1990).
    """
    if graph.links:
        return graph
    pattern = PartialDag(len(graph.names), graph.arcs)
    for a, middle, c in list(pattern.unshielded_triples()):
        if a in graph.parents[middle] and c in graph.parents[middle]:
            pattern.direct(a, middle)
            pattern.direct(c, middle)
    pattern.close()
    return Graph(graph.names, pattern.arcs(), pattern.links())


def differences(first: Graph, second: Graph) -> list[tuple[str, str, str | None, str | None]]:
    """Return each pair of names whose edge differs, with the edge in either graph: ``->``, ``<-``, ``--`` or None.

    Their number is the structural Hamming distance (Tsamardinos, Brown and Aliferis, 2006).
    """
    one, other = _edges(first), _edges(second)
    pairs = sorted(one.keys() | other.keys())
    return [(*pair, one.get(pair), other.get(pair)) for pair in pairs if one.get(pair) != other.get(pair)]


def _edges(graph: Graph) -> dict[tuple[str, str], str]:
    edges = {}
    for pairs, forwards, backwards in ((graph.arcs, "->", "<-"), (graph.links, "--", "--")):
        for a, b in map(graph.named, pairs):
            edges[min(a, b), max(a, b)] = forwards if a < b else backwards
    return edges
