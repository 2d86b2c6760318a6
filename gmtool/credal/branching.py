"""Branch and bound on the multilinear program: maximise a goal over one vertex for each row.

The bound is the circuit's relaxation, and the row to branch on is the one that gains most from it. Its vertices that
act alike stay in one branch, to be parted later if need be. The best bound is taken first, so the outer bound falls
steadily. Exponential at worst, since the problem is NP^PP-complete (de Campos and Cozman, 2005).
"""

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from gmtool.credal.circuit import MOST_SLOTS, Layout, count_slots
from gmtool.credal.circuit_kernel import NO_ROW
from gmtool.credal.ledger import Ledger
from gmtool.credal.local_search import Climber
from gmtool.credal.orders import children_first
from gmtool.credal.problem import Problem, Unsuited
from gmtool.stream.job import Job

Path = tuple[int, list[int], Any] | None  # a row, the vertices that are left to it, and the rest of the path

_SLICE = 1e6  # multiplications, about, of the first evaluation in each expansion
_BRANCH_BYTES = 250
_MOST_BRANCHES = 2_000_000  # that may wait at once; beyond that the search goes depth first
_BELOW_ALL = -2.0  # goals lie between -1 and 1
_ROUNDS = 100
_ORDERS = 24
_REORDER_WORK = 1.5e7  # multiplications, about, of one evaluation for each order and goal that is tried


def branch_and_bound(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    """Try each goal briefly. Then look for an order that relaxes less, and work on whichever gap is widest."""
    climber = Climber(Layout(problem, children_first(problem), job), ledger, job)
    searches = {goal: _Search(climber, goal) for goal in ledger.open_goals}
    for search in searches.values():
        search.advance(_MOST_BRANCHES)
    yield
    if not (searches := {goal: search for goal, search in searches.items() if ledger.gap(goal)}):
        return
    for goal in searches:
        climber.anneal(goal, 10)
        yield
    yield from _reorder(climber, searches)
    room = int(job.room_for(_MOST_BRANCHES * _BRANCH_BYTES) / _BRANCH_BYTES / len(searches))
    while waiting := [search for goal, search in searches.items() if ledger.gap(goal) and not search.is_over]:
        # A wide gap comes first, but not for ever: a narrow one may be about to close.
        search = max(waiting, key=lambda one: ledger.gap(one.goal) / (1 + one.slices) ** 0.5)
        if search.slices % 16 == 1:
            search.climber.anneal(search.goal, 10)
        search.advance(room)
        yield


def _reorder(first: Climber, searches: dict[int, "_Search"]) -> Iterator[None]:
    """Start again, on another order of elimination, each search whose root then has a much smaller gap.

    The smallest circuits are tried first, and few of them if they are large.
    """
    problem, ledger, job = first.layout.problem, first.ledger, first.job
    noise, slots, work = np.random.default_rng(job.seed), dict[tuple[int, ...], int](), 0
    for _ in range(_ORDERS):
        job.advance()
        if (order := tuple(children_first(problem, noise))) not in slots:
            slots[order] = count_slots(problem, order)
    slots.pop(tuple(children_first(problem)), None)
    for order in sorted(slots, key=slots.__getitem__):
        if work > _REORDER_WORK:
            return
        try:
            climber = Climber(Layout(problem, order, job, min(MOST_SLOTS, 8 * len(first.layout.values))), ledger, job)
        except Unsuited:
            continue
        for goal in set(ledger.open_goals) & searches.keys():
            searches[goal] = min(searches[goal], _Search(climber, goal), key=_Search.difficulty)
            work += climber.layout.cost
        yield


class _Search:
    def __init__(self, climber: Climber, goal: int) -> None:
        self.climber, self.goal = climber, goal
        self.ledger, self.circuit = climber.ledger, climber.circuit
        self.function = climber.layout.problem.goals[goal]
        self.slices = self.expansions = 0
        self.heap: list[tuple[float, int, Path]] = []  # bounds are negated
        self.stack: list[tuple[float, int, Path]] = []
        self.unresolved = -math.inf  # the best bound among single members whose value rounding leaves open
        self.numbers = count(0, -1)  # among equal bounds, the latest comes first
        self.pivots = np.full(len(climber.layout.steps), -1, np.intp)
        self.circuit.aim(self.function)
        self.circuit.set_pivots(self.pivots)
        self.circuit.restrict(None)
        self.root_bound = self.circuit.bound(self.level, float(self.function.max(initial=0)), _ROUNDS)
        if self.circuit.contested_row(self.root_bound - 1e-6 * abs(self.root_bound) - 1e-12) is not None:
            self.circuit.choose_favourites()
            climber.climb(goal)
        if self.ledger.conditional and self.root_bound > self.level:
            self._try_pivots()
        self.heap.append((-self.root_bound, 0, None))
        self.ledger.bound(goal, self.root_bound)

    def _try_pivots(self) -> None:
        """Much of a message's imprecision scales all its entries alike, and cancels in a posterior. Pivots drop it."""
        self.circuit.restrict(None)
        pivots = self.circuit.promising_pivots((self.level + self.root_bound) / 2)
        self.circuit.set_pivots(pivots)
        if (bound := self.circuit.bound(self.level, self.root_bound, _ROUNDS)) < self.root_bound:
            self.pivots, self.root_bound = pivots, bound

    @property
    def level(self) -> float:
        """What a branch must be able to beat."""
        return max(self.ledger.inner[self.goal] + self.ledger.tolerance(self.goal), _BELOW_ALL)

    @property
    def is_over(self) -> bool:
        return not self.heap and not self.stack

    def difficulty(self) -> float:
        return max(self.root_bound - self.level, 0) * self.climber.layout.cost**0.15

    def advance(self, room: int) -> None:
        self.slices += 1
        self.circuit.aim(self.function)
        self.circuit.set_pivots(self.pivots)
        for _ in range(math.ceil(_SLICE / self.climber.layout.cost)):
            if self.heap and -self.heap[0][0] <= self.level:
                self.heap.clear()
            if self.is_over:
                break
            negated, _, path = self.stack.pop() if self.stack else heapq.heappop(self.heap)
            for branch in self._expand(-negated, path):
                if len(self.heap) < room:
                    heapq.heappush(self.heap, branch)
                else:
                    self.stack.append(branch)
        waiting = (-negated for negated, _, _ in (*self.heap[:1], *self.stack))
        self.ledger.bound(self.goal, max(self.level, self.unresolved, *waiting))

    def _expand(self, bound: float, path: Path) -> list[tuple[float, int, Path]]:
        circuit, level = self.circuit, self.level
        circuit.restrict(path)
        if bound <= level or (row := circuit.contested_row(level)) is None:
            return []
        self.expansions += 1
        if circuit.regret < 1e-9 or self.expansions % 32 == 0:
            circuit.choose_favourites()
            if self.climber.climb(self.goal) > level - self.ledger.tolerance(self.goal) / 2:
                return [(-bound, next(self.numbers), path)]
            level = self.level
            circuit.restrict(path)
        if row == NO_ROW:
            self.unresolved = max(self.unresolved, circuit.bound(level, bound, _ROUNDS))
            return []
        branches = circuit.branches(row, level, bound)
        return [(-own, next(self.numbers), (row, vertices, path)) for vertices, own in branches]
