"""Orders of elimination, found greedily."""

import heapq
from collections.abc import Callable, Iterable

import numpy as np

from gmtool.credal.problem import Problem


def children_first(problem: Problem, noise: "np.random.Generator | None" = None) -> list[int]:
    """Return the nodes with every child before its parents, each chosen to leave a small table behind.

    Where a node is summed out, its rows can tell apart the states of the other variables in its bucket, which they
    may not in a real member. So small tables also make for a tight relaxation. ``noise`` varies the order.
    """
    waiting = {variable: len(children) for variable, children in problem.children.items()}
    buckets = _Buckets(problem, [problem.scope])

    def cost(variable: int) -> float:
        left_behind = problem.volume({*buckets.around(variable), *problem.nodes[variable].parents})
        return min(left_behind, 1 << 200) * shake[variable]

    def eliminate(variable: int) -> Iterable[int]:
        parents = problem.nodes[variable].parents
        buckets.eliminate(variable, parents)
        for parent in parents:
            waiting[parent] -= 1
        return [parent for parent in parents if not waiting[parent]]

    shake = {variable: noise.lognormal(0, 1.5) if noise else 1.0 for variable in problem.nodes}
    return _greedy([variable for variable, count in waiting.items() if not count], cost, eliminate)


def smallest_first(problem: Problem) -> list[int]:
    """Return the nodes outside the problem's scope, each chosen to leave a small table behind."""
    buckets = _Buckets(problem, [node.scope for node in problem.nodes.values()])
    left = dict.fromkeys(variable for variable in problem.nodes if variable not in problem.scope)

    def cost(variable: int) -> float:
        return problem.volume(buckets.around(variable)) if len(buckets.around(variable)) < 64 else np.inf

    def eliminate(variable: int) -> Iterable[int]:
        del left[variable]
        return [other for other in buckets.eliminate(variable, ()) if other in left]

    return _greedy(list(left), cost, eliminate)


def _greedy(ready: list[int], cost: Callable[[int], float], eliminate: Callable[[int], Iterable[int]]) -> list[int]:
    """``eliminate`` returns the variables that are newly ready, or whose cost may have fallen."""
    heap = sorted((cost(variable), -variable) for variable in ready)
    order: dict[int, None] = {}
    while heap:
        known, negated = heapq.heappop(heap)
        if (variable := -negated) in order:
            continue
        if (now := cost(variable)) > known:
            heapq.heappush(heap, (now, negated))
            continue
        order[variable] = None
        for other in eliminate(variable):
            heapq.heappush(heap, (cost(other), -other))
    return list(order)


class _Buckets:
    """Which variables share a table with which."""

    def __init__(self, problem: Problem, scopes: Iterable[Iterable[int]]) -> None:
        self._neighbours: dict[int, set[int]] = {variable: set() for variable in problem.nodes}
        for scope in scopes:
            self._join(set(scope))

    def around(self, variable: int) -> set[int]:
        return self._neighbours[variable]

    def eliminate(self, variable: int, extra: Iterable[int]) -> set[int]:
        scope = {*self._neighbours.pop(variable), *extra}
        for other in scope:
            self._neighbours[other].discard(variable)
        self._join(scope)
        return scope

    def _join(self, scope: set[int]) -> None:
        if len(scope) <= 64:  # a wider table is refused or split by whoever follows the order
            for variable in scope:
                self._neighbours[variable] |= scope - {variable}
