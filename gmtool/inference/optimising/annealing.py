"""Simulated annealing, whose results are fused with the best assignment."""

import math
from collections import deque
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, Ints, log
from gmtool.inference.optimising.annealing_kernel import Walker
from gmtool.inference.optimising.blocks import recombined
from gmtool.inference.optimising.cuts import Pairwise
from gmtool.inference.optimising.neighbourhoods import fused
from gmtool.inference.optimising.standing import Standing
from gmtool.inference.simplify import Simplified
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_WORK_PER_TURN = 1e7  # states and mentions, over all its sweeps
_FIRST_WORK, _GROWTH, _MOST_WORK = 1e6, 1.03, 3e7  # of one run
_ROUNDS = 3  # of the tournament
_NOISE = 1 << 16


def anneal(standing: Standing, random: np.random.Generator, job: Job) -> Iterator[bool]:
    """Cool again and again, ever more slowly, and from a random temperature each time.

    Kirkpatrick, Gelatt and Vecchi (1983). A run that ends lower than the best may still be better in places, which
    the tournament keeps.
    """
    work, view = _FIRST_WORK, None
    while True:
        if view is not standing.view:
            view = standing.view
            tournament = _Tournament(standing, view, random, job)
            factors, states = view.factors, int(view.factors.state_starts[-1])
            walker, per_sweep = Walker(factors, _finite_logs(factors)), states + len(factors.members)
            noise = random.gumbel(size=states + _NOISE)
        start = standing.best_in(view)
        walker.start(start, factors.entries_at(start))
        cooling = np.geomspace(*_temperatures(factors, walker, random), max(int(work / per_sweep), 20))
        for part in np.array_split(np.append(cooling, np.zeros(3)), math.ceil(work / _WORK_PER_TURN)):
            job.advance()
            walker.walk(part, noise, random.integers(0, _NOISE, len(part)))
            yield False
        standing.offer(view, walker.best_seen())
        tournament.enter(walker.present())
        work = min(_GROWTH * work, _MOST_WORK)
        yield False


class _Tournament:
    """Combines runs with each other before the best assignment, since it takes a good assignment to show where a
    large region of the best one should change.
    """

    def __init__(self, standing: Standing, view: Simplified, random: np.random.Generator, job: Job) -> None:
        self.standing, self.view, self.random, self.job = standing, view, random, job
        self.model = Pairwise(view.factors)
        self.by_blocks = self.model.is_valid and self.model.size == 2
        self.rounds: list[list[Ints]] = [[] for _ in range(_ROUNDS)]
        self.elite = deque[Ints](maxlen=4)

    def enter(self, assignment: Ints) -> None:
        for waiting in self.rounds:
            waiting.append(assignment)
            if len(waiting) < (4 if self.by_blocks else 2):
                break
            assignment = self._combined(waiting)
            waiting.clear()
            if waiting is not self.rounds[0] or len(self.elite) < 2:
                self.standing.offer(
                    self.view, self._combined([self.standing.best_in(self.view), assignment, *self.elite])
                )
                self.elite.append(assignment)

    def _combined(self, parents: list[Ints]) -> Ints:
        if self.by_blocks:
            return recombined(self.model, parents, self.random, self.job)
        return fused(self.view.factors, parents[0], parents[1], self.random, self.job)


def _finite_logs(factors: Factors) -> Floats:
    """A zero costs a few times more than any other entry, so that a walk can cross one."""
    logs = log(factors.values)
    finite = logs[np.isfinite(logs)]
    return np.maximum(logs, finite.min() - 2 * np.ptp(finite) - 1)


def _temperatures(factors: Factors, walker: Walker, random: np.random.Generator) -> tuple[float, float]:
    """Take the scale from what single moves lose at the start."""
    scores = walker.scores()
    losses = np.repeat(scores[factors.state_starts[:-1] + walker.present()], factors.sizes) - scores
    losses = np.minimum.reduceat(np.where(losses > 1e-9, losses, np.inf), factors.state_starts[:-1])
    if not len(losses := losses[np.isfinite(losses)]):
        return 1.0, 0.01
    hot = float(np.median(losses)) * math.exp(random.uniform(math.log(0.2), math.log(1.2)))
    return hot, min(hot / 10, max(float(np.quantile(losses, 0.05)) / 3, hot / 300))
