"""Inner bounds by climbing from vertex to vertex, with restarts and annealing.

da Rocha, Cozman and de Campos (2003), "Inference in polytrees with sets of probabilities"; Cano, Cano and Moral (1994).
"""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gmtool.arrays import Ints
from gmtool.credal.circuit import Layout
from gmtool.credal.ledger import Ledger
from gmtool.credal.orders import children_first
from gmtool.credal.problem import Problem
from gmtool.stream.job import Job

_CLIMBS = 40  # from one restart to the next
_RESTARTS = 50


def local_search(problem: Problem, ledger: Ledger, job: Job) -> Iterator[None]:
    climber = Climber(Layout(problem, children_first(problem), job), ledger, job)
    for _ in range(_RESTARTS):
        for goal in ledger.open_goals:
            climber.anneal(goal)
            yield


class Climber:
    def __init__(self, layout: Layout, ledger: Ledger, job: Job) -> None:
        self.layout, self.ledger, self.job = layout, ledger, job
        self.circuit = layout.circuit()
        self.best: dict[int, Ints] = {}

    @cached_property
    def random(self) -> "np.random.Generator":
        return np.random.default_rng(self.job.seed)

    def climb(self, goal: int) -> float:
        """Climb from the circuit's present vertices, and enter the summit in the ledger."""
        value = self.circuit.climb()
        if value > self.ledger.inner[goal]:
            self.best[goal] = self.circuit.choices()
            self.ledger.attain(goal, value, self.layout.member(self.best[goal]))
        return value

    def anneal(self, goal: int, climbs: int = _CLIMBS) -> None:
        """Walk from summit to summit by shaking some rows, less and less, and taking a loss ever more rarely."""
        random, counts = self.random, self.layout.counts
        self.circuit.aim(self.layout.problem.goals[goal])
        here, height = random.integers(counts), -math.inf
        if goal in self.best and random.random() < 0.5:
            here, height = self.best[goal], self.ledger.inner[goal]
        for heat in np.geomspace(0.7, 0.05, climbs).tolist():
            self.job.advance()
            self.circuit.choose(np.where(random.random(len(counts)) < heat, random.integers(counts), here))
            value = self.climb(goal)
            if value > -math.inf and value >= height - 0.05 * heat * abs(value) * random.exponential():
                here, height = self.circuit.choices(), value
