"""Ordering a directed graph that is given as each node's parents."""

from collections.abc import Sequence

from gmtool.errors import InputError


class Cycle(InputError):
    def __init__(self, nodes: Sequence[int], names: Sequence[str]) -> None:
        path = [names[node] for node in (*nodes, nodes[0])]
        super().__init__("the graph has a cycle: " + " -> ".join(path if len(path) <= 40 else [*path[:40], "..."]))
        self.nodes = nodes


def parents_first(parents: Sequence[Sequence[int]], names: Sequence[str]) -> list[int]:
    """Return the nodes with every parent before its children, or raise an error that names a whole cycle."""
    if all(parent < child for child, family in enumerate(parents) for parent in family):
        return list(range(len(parents)))
    from graphlib import CycleError, TopologicalSorter

    try:
        return list(TopologicalSorter(dict(enumerate(parents))).static_order())
    except CycleError as error:
        raise Cycle(error.args[1][:-1], names) from None
