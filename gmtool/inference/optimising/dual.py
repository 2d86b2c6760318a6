"""Upper bounds by cost shifting, and the states that they, or dominance, rule out."""

import math
from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Ints
from gmtool.errors import ImpossibleEvidence
from gmtool.inference.optimising.dual_kernel import Shifter
from gmtool.inference.optimising.neighbourhoods import best_nearby
from gmtool.inference.optimising.standing import Standing
from gmtool.inference.simplify import Simplified
from gmtool.stream.job import Job

_VISITS_PER_TURN = 2e6  # table entries
_WORTH_SHRINKING = 0.9  # the share of the states that may be left
_WIDTH = 12.0
_STALLED = 1e-4  # the share of the gap that a turn must close


def shift_costs(standing: Standing, random: np.random.Generator, job: Job) -> Iterator[bool]:
    """Block coordinate descent on the dual of the linear relaxation. Yield, each turn, whether the bound has stalled.

    Cost of a sweep: each table's entries times its variables. Kolmogorov (2015), "A new look at reweighted message
    passing". A state goes if the bound with it is below the best value, or if the best assignment's state is at least
    as good whatever the other variables are (dead-end elimination: Goldstein, 1994).
    """
    while True:
        view, previous = standing.view, math.inf
        factors = view.factors
        shifter, rounds = Shifter(factors), 2
        most = max(1, min(int(_VISITS_PER_TURN / (len(factors.values) + 8 * len(factors.members))), 50))
        while standing.view is view:
            job.advance()
            shifter.sweep(min(rounds, most))
            if (bound := shifter.bound()) == -math.inf:
                raise ImpossibleEvidence
            standing.offer(view, guess := shifter.decoded())
            if standing.value == -math.inf:
                standing.offer(view, feasible_near(view, guess, job))
            standing.limit(bound)
            if not standing.is_proved:
                if rounds > most:
                    _try_the_likeliest(standing, view, shifter, bound, random, job)
                _prune(standing, view, shifter, bound)
            yield previous - bound < _STALLED * (bound - standing.value)
            previous, rounds = bound, 2 * min(rounds, most)


def feasible_near(view: Simplified, guess: Ints, job: Job) -> Ints:
    """Return an assignment of weight above zero, by a satisfiability solver that tries the guess first."""
    from gmtool.inference.satisfiability import Feasibility

    return Feasibility(view.factors, job).solution_near(guess)


def _try_the_likeliest(
    standing: Standing, view: Simplified, shifter: Shifter, bound: float, random: np.random.Generator, job: Job
) -> None:
    """Search the states that cost the bound next to nothing, together with the best assignment's."""
    start, losses = standing.best_in(view), shifter.losses()
    if (value := view.factors.log_value(start)) > -math.inf:
        alive = losses <= (bound - value) * 10 ** random.uniform(-4, -1)
        alive[view.factors.state_starts[:-1] + start] = True
        standing.offer(view, best_nearby(view.factors, start, alive, _WIDTH, random, job))


def _prune(standing: Standing, view: Simplified, shifter: Shifter, bound: float) -> None:
    anchor, starts = standing.best_in(view), view.factors.state_starts
    if (value := view.factors.log_value(anchor)) == -math.inf:
        return
    with np.errstate(invalid="ignore"):
        keep = (bound - shifter.losses() >= value - standing.tolerance) & ~(shifter.margins(anchor) >= 0)
    keep[starts[:-1] + anchor] = True
    if keep.sum() - len(anchor) <= _WORTH_SHRINKING * (len(keep) - len(anchor)):
        standing.shrink(view, keep, anchor)
