"""Simulated annealing, whose results are fused with the best assignment."""

import math
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, log
from gmtool.inference.optimising.annealing_kernel import Walker
from gmtool.inference.optimising.neighbourhoods import fused
from gmtool.inference.optimising.standing import Standing
from gmtool.model.factors import Factors
from gmtool.stream.job import Job

_FIRST_SWEEPS, _MOST_SWEEPS = 30, 30_000
_STATES_PER_TURN = 1e6
_NOISE = 1 << 16


def anneal(standing: Standing, random: np.random.Generator, job: Job) -> Iterator[bool]:
    """Cool from the best assignment again and again, ever more slowly, and from a random temperature each time.

    Kirkpatrick, Gelatt and Vecchi (1983). A run that ends lower may still be better in places, which fusion keeps.
    """
    sweeps, view = float(_FIRST_SWEEPS), None
    while True:
        if view is not standing.view:
            view = standing.view
            factors, states = view.factors, int(view.factors.state_starts[-1])
            walker = Walker(factors, _finite_logs(factors))
        start = standing.best_in(view)
        walker.start(start, factors.entries_at(start))
        noise, at_once = (
            random.gumbel(size=states + _NOISE),
            math.ceil(_STATES_PER_TURN / (states + len(factors.members))),
        )
        temperatures = np.append(np.geomspace(*_temperatures(factors, walker, random), int(sweeps)), np.zeros(3))
        for first in range(0, len(temperatures), at_once):
            job.advance()
            walker.walk(temperatures[first : first + at_once], noise, random.integers(0, _NOISE, at_once))
            if first + at_once < len(temperatures):
                yield False
        standing.offer(view, walker.best_seen())
        best, other = standing.best_in(view), walker.present()
        if factors.log_value(best) > -math.inf and (best != other).any():
            standing.offer(view, fused(factors, best, other, random, job))
        sweeps = min(1.3 * sweeps, _MOST_SWEEPS, 100 * at_once)
        yield False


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
    low, high = np.quantile(losses, [0.05, random.uniform(0.2, 0.9)])
    hot = high * math.exp(random.uniform(math.log(0.15), math.log(0.7)))
    return hot, min(max(low / 4, hot / 300), hot / 5)
