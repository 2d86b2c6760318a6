"""The search for a cheap tree: orders of several kinds, then annealing, for a share of what the tree would cost."""

import math
import random
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.inference.planning.costs import CostModel
from gmtool.inference.planning.hypergraph import Hypergraph
from gmtool.inference.planning.order_kernel import EliminationGraph
from gmtool.inference.planning.tree_kernel import Tree
from gmtool.limits import TABLE_AXES
from gmtool.stream.job import Job

# The search counts its own work instead of reading a clock, so that a plan does not depend on the machine's load.
_NANOSECONDS_PER_ROTATION = 90.0
_NANOSECONDS_PER_VISIT = 4.0
WIDEST = 500  # where an order is wanted however wide it is, its width is followed up to this
_SWEEP_WORK = 2e7  # nanoseconds between two chances to stop
_SPARE_AXES = 6  # by which annealing may widen a table
_HOT, _COLD = 4.0, 16.0  # the range of the coldness β


class Order(NamedTuple):
    variables: Ints
    width: int
    log2_largest: float  # of the entries in its largest clique
    log2_product: float  # of the entries in all its cliques


def orders(graph: Hypergraph, free: Ints, widest: int = TABLE_AXES) -> Iterator[Order]:
    """Yield orders of the ``free`` variables without end: min-fill, sweeps, and then random blends of those.

    Min-fill suits most models, but on a grid it closes in from all sides, where a sweep keeps one short front.
    """
    size, chance = len(graph.sizes), random.Random(0)
    for attempt in count():
        elimination = EliminationGraph(graph)
        noise = np.frombuffer(chance.randbytes(2 * size), np.uint16) / 65536
        bias: Floats = noise * (0.01 if attempt < 4 else chance.choice([0.1, 0.3, 0.6, 1.0]))
        size_share = (0.0, 0.2, 0.9, 0.2)[attempt] if attempt < 4 else chance.choice([0.0, 0.0, 0.1, 0.3, 0.6])
        if attempt % 6 == 1:
            pull = 4.0 if attempt == 1 else chance.choice([0.1, 0.3, 1.0, 4.0])
            bias += pull * elimination.distances(chance.randrange(max(size, 1)))
        elif attempt == 3:
            bias += 100 * np.arange(size)
        variables = elimination.eliminate(free, bias, size_share, widest)
        yield Order(variables, elimination.width, elimination.log2_largest, elimination.log2_product)


class TreeSearch:
    """Holds the cheapest tree found so far. There is none while every order is too wide for a table."""

    def __init__(self, graph: Hypergraph, free: Ints, model: CostModel, joined: bool, job: Job) -> None:
        self._graph, self._model, self._joined, self._job = graph, model, joined, job
        self._kept = int(np.count_nonzero(np.delete(np.bincount(graph.members, minlength=len(graph.sizes)), free)))
        self._orders = orders(graph, free)
        self.tree: Tree | None = None
        self.nanoseconds = math.inf  # of one forward pass, without the interpreter's share
        self.spent = 0.0
        self.narrowest = Order(free, len(graph.sizes), math.inf, math.inf)
        self._adopt(self._next_tree())

    def improve(self, share: float, most: float) -> None:
        """Search until the work done is ``share`` of the best tree's cost, or ``most`` nanoseconds."""
        while self.spent < min(share * self.nanoseconds, most):
            effort = min(max(self.spent, 2e5), (most - self.spent) / 2 + 2e5)
            stop, fresh = self.spent + effort / 2, None
            while self.spent < stop:
                self._job.advance()
                tree = self._next_tree()
                if _cost(tree) < _cost(fresh):
                    fresh = tree
            for tree in (self.tree, fresh):
                if tree is not None and _cost(tree) < 30 * self.nanoseconds:
                    self.anneal(tree, min(effort / 2, share * self.nanoseconds / 2))
                    self._adopt(tree)

    def anneal(self, tree: Tree, nanoseconds: float, hot: float = _HOT) -> None:
        """Anneal a tree for about this long, and leave it as it was if that made it worse."""
        costs, before = tree.costs(), _cost(tree)
        negligible = before / len(costs) / 300
        per_sweep = _NANOSECONDS_PER_VISIT * len(costs) + _NANOSECONDS_PER_ROTATION * (costs > negligible).sum()
        sweeps = max(int(nanoseconds / per_sweep), 8)
        coldness = np.geomspace(hot if sweeps > 100 else 8.0, _COLD, sweeps)
        saved = tree.snapshot()
        for part in np.array_split(coldness, min(sweeps, math.ceil(sweeps * per_sweep / _SWEEP_WORK))):
            self._job.advance()
            self.spent += _NANOSECONDS_PER_ROTATION * tree.anneal(part, negligible)
        self.spent += _NANOSECONDS_PER_VISIT * len(costs) * sweeps + 30_000
        if _cost(tree) > before:
            tree.restore(saved)

    def _next_tree(self) -> Tree | None:
        order = next(self._orders)
        self.spent += 50_000 + len(self._graph.members) * (100 + 12 * min(order.width, TABLE_AXES))
        if order.log2_largest < self.narrowest.log2_largest:
            self.narrowest = order
        if order.width >= TABLE_AXES:
            return None
        axes = max(order.width + 1, np.diff(self._graph.scope_starts).max(initial=0), self._kept * self._joined)
        tree = Tree(self._graph, axes + _SPARE_AXES, self._model)
        tree.grow(order.variables, self._joined)
        return tree

    def _adopt(self, tree: Tree | None) -> None:
        if _cost(tree) <= self.nanoseconds:
            self.tree, self.nanoseconds = tree, _cost(tree)


def _cost(tree: Tree | None) -> float:
    return math.inf if tree is None else float(tree.costs().sum())
