"""A bare graph with arcs and links: a DAG, an undirected graph, or a chain graph."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from gmtool.errors import InputError, quoted, suggestion
from gmtool.model.base import Model
from gmtool.model.dag import parents_first

Pair = tuple[int, int]


@dataclass(frozen=True, eq=False, repr=False)
class Graph(Model):
    kind = "graph"
    command = "dsep"

    names: Sequence[str]
    arcs: Sequence[Pair] = ()  # from parent to child
    links: Sequence[Pair] = ()  # undirected

    @classmethod
    def from_names(
        cls, names: Iterable[str] = (), arcs: Sequence[tuple[str, str]] = (), links: Sequence[tuple[str, str]] = ()
    ) -> "Graph":
        """Build a graph on the given nodes and on those that the edges mention. Repeated edges count once."""
        every = list(dict.fromkeys([*names, *(name for edge in (*arcs, *links) for name in edge)]))
        if loop := next((edge for edge in (*arcs, *links) if edge[0] == edge[1]), None):
            raise InputError(f"the graph has a cycle: an edge joins {quoted(loop[0])} to itself")
        if not every:
            raise InputError("the graph has no nodes")
        number = {name: node for node, name in enumerate(every)}
        numbered = [(number[a], number[b]) for a, b in arcs], [(number[a], number[b]) for a, b in links]
        return cls(every, list(dict.fromkeys(numbered[0])), list(dict.fromkeys((min(e), max(e)) for e in numbered[1])))

    def __repr__(self) -> str:
        return f"<graph of {len(self.names)} nodes, {len(self.arcs)} arcs and {len(self.links)} links>"

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.names)}

    def number(self, name: str) -> int:
        if name not in self.numbers:
            raise InputError(f"there is no variable {quoted(name)}{suggestion(name, self.names)}")
        return self.numbers[name]

    def named(self, nodes: Iterable[int]) -> list[str]:
        return [self.names[node] for node in nodes]

    @cached_property
    def children(self) -> list[list[int]]:
        return self._adjacent(self.arcs)

    @cached_property
    def parents(self) -> list[list[int]]:
        return self._adjacent((child, parent) for parent, child in self.arcs)

    @cached_property
    def neighbours(self) -> list[list[int]]:
        """Those at the other end of a link."""
        return self._adjacent(pair for one, other in self.links for pair in ((one, other), (other, one)))

    def _adjacent(self, pairs: Iterable[Pair]) -> list[list[int]]:
        adjacent: list[list[int]] = [[] for _ in self.names]
        for one, other in pairs:
            adjacent[one].append(other)
        return adjacent

    @cached_property
    def block_of(self) -> list[int]:
        """For each node, the first node of its block: the nodes that links join it to, or its chain component."""
        block = [-1] * len(self.names)
        for first in range(len(self.names)):
            if block[first] < 0:
                for node in reachable([first], self.neighbours):
                    block[node] = first
        return block

    @cached_property
    def block_parents(self) -> list[list[int]]:
        """The parents of each block's nodes, kept at the block's first node."""
        return self._adjacent(dict.fromkeys((self.block_of[child], parent) for parent, child in self.arcs))

    def check_acyclic(self) -> None:
        """Raise if a cycle follows its arcs forwards. It may use links, since a chain graph forbids that too."""
        block = self.block_of
        for parent, child in self.arcs:
            if block[parent] == block[child] and parent != child:
                raise InputError(f"the arc {' -> '.join(self.named((parent, child)))} closes a cycle with links")
        parents_first([[block[parent] for parent in parents] for parents in self.block_parents], self.names)


def reachable(start: Iterable[int], *adjacencies: Sequence[Sequence[int]]) -> set[int]:
    """Return the starting nodes and all that some steps along these adjacency lists lead to."""
    found = set(start)
    waiting = list(found)
    while waiting:
        node = waiting.pop()
        for adjacent in adjacencies:
            for other in adjacent[node]:
                if other not in found:
                    found.add(other)
                    waiting.append(other)
    return found
