"""What is known so far of a problem's goals. Every method writes to one ledger, so each gains from the others."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from gmtool.arrays import Floats
from gmtool.credal.problem import Member, Problem
from gmtool.stream.job import Job

_RELATIVE = 1e-10
_ABSOLUTE = 1e-15  # goals are at most one in size, so this is rounding


class Ledger:
    """For each goal, ``inner`` ≤ the maximum ≤ ``outer``, and the member that attains ``inner``."""

    def __init__(self, goals: Floats, conditional: bool = True) -> None:
        self.conditional = conditional
        self.inner = [-math.inf] * len(goals)
        self.ceilings: list[float] = goals.max(axis=1, initial=-math.inf if conditional else 0).tolist()
        self.outer = self.ceilings.copy()
        self.members: list[Member | None] = [None] * len(goals)
        self.methods: dict[str, None] = {}  # those that have improved a bound, in order
        self.working = ""

    def attain(self, goal: int, value: float, member: Member | None) -> None:
        if value > self.inner[goal]:
            self.inner[goal], self.members[goal] = value, member
            self.methods[self.working] = None

    def bound(self, goal: int, value: float) -> None:
        if value < self.outer[goal]:
            self.outer[goal] = value
            self.methods[self.working] = None

    def settle(self, goal: int, value: float, member: Member | None = None) -> None:
        self.attain(goal, value, member)
        self.bound(goal, value)

    def settle_among(self, weights: Floats, goals: Floats, member: Callable[[int], Member], scale: float = 1) -> None:
        """Settle every goal, given the weights over the scope, as [member, entry], of all the members that matter."""
        for goal, values in enumerate(self.expectations(weights, goals, scale)):
            self.settle(goal, float(values.max()), member(int(values.argmax())))

    def expectations(self, weights: Floats, goals: Floats, scale: float = 1) -> Iterator[Floats]:
        totals = weights.sum(axis=1)
        for goal in goals:
            if self.conditional:
                yield np.divide(weights @ goal, totals, out=np.full(len(totals), -np.inf), where=totals > 0)
            else:
                yield scale * (weights @ goal)

    def tolerance(self, goal: int) -> float:
        """Return how much better than the best member another must be, to be worth looking for."""
        return _RELATIVE * min(abs(self.inner[goal]), 1) + _ABSOLUTE * self.conditional

    def gap(self, goal: int) -> float:
        gap = self.outer[goal] - self.inner[goal]
        return gap if gap > 4 * self.tolerance(goal) else 0.0

    @property
    def open_goals(self) -> list[int]:
        return [goal for goal in range(len(self.inner)) if self.gap(goal)]

    @property
    def widest_gap(self) -> float:
        return max(map(self.gap, range(len(self.inner))))


# A method yields after each slice of work, and ends when it can do no more.
Solver = Callable[[Problem, Ledger, Job], Iterator[None]]
