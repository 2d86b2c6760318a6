"""Anytime point-based search, with a bound on each side.

Below lie the vectors of plans that can really be followed, starting from those that repeat one action. Above lie the
fast informed bound (Hauskrecht, 2000) and a sawtooth through the beliefs that were backed up. Trials take the action
with the best upper bound and the observation with the widest weighted gap.
Smith and Simmons (2005), HSVI; Kurniawati, Hsu and Lee (2008), SARSOP.
"""

from collections.abc import Iterator
from functools import partial
from itertools import cycle

import numpy as np

from gmtool.arrays import Floats, Ints, normalised_rows, owners, row_sums
from gmtool.decision.discounted import discounted
from gmtool.decision.game import Game
from gmtool.decision.partial.dynamics import Dynamics
from gmtool.decision.partial.outcome import Outcome
from gmtool.decision.partial.search_kernel import Search
from gmtool.decision.problem import Effort, Solution
from gmtool.model.credal_sets import CredalSets
from gmtool.model.policies import Plans, reached, renumbered
from gmtool.stream.job import Job

_STEPS = 64
_DEEPEST = 2000
# The shares of the start's gap that trials aim for in turn: deep ones serve the lower bound, shallow ones the upper.
_SHARES = 0.5, 0.9
_INFORMED_WORK = 1e8
_ROUNDING = 1e-13


def point_based(
    dynamics: Dynamics, start: Floats, horizon: int | None, tolerance: float, job: Job
) -> Iterator[Outcome]:
    job.begin("searching")
    states = dynamics.states
    if horizon is None:
        blind, informed = _endless_bounds(dynamics, tolerance, job)
    else:
        unrolled = dynamics.unrolled(horizon)
        blind, informed = _staged_bounds(dynamics, horizon, job)
        dynamics, start = unrolled, np.append(start, np.zeros(states * horizon))
    steps = horizon or 1 / (1 - dynamics.discount)
    slack = _ROUNDING * float(abs(dynamics.rewards).max()) * steps
    search = Search(dynamics, start, blind, informed)
    for share in cycle(_SHARES):
        lower, upper, plan, links = search.bounds()
        plans = partial(_plans, dynamics, blind, links, plan, states)
        yield Outcome(lower - slack, max(upper, lower) + slack, plans, "point-based")
        if upper - lower <= max(tolerance - 2 * slack, slack):
            return
        search.run(_STEPS, share, max(tolerance - 2 * slack, slack), horizon or _DEEPEST)


def _plans(dynamics: Dynamics, blind: Floats, links: Ints, plan: int, states: int, with_vectors: bool) -> Plans:
    """Return the graph of all that the plan leads to. Its vectors are made anew, as the search prunes them."""
    kept = reached(links[:, :-1], plan)
    actions, successors = links[kept, -1].astype(np.intp), renumbered(links[:, :-1], kept)
    if not with_vectors:
        return Plans(actions, successors, start=0)
    vectors = np.empty((len(kept), dynamics.states))
    for node in np.argsort(kept):  # a plan leads only to older ones
        is_blind = kept[node] < len(blind)
        vectors[node] = blind[kept[node]] if is_blind else dynamics.backed_up(actions[node], vectors, successors[node])
    return Plans(actions, successors, vectors[:, :states], start=0)


def _endless_bounds(dynamics: Dynamics, tolerance: float, job: Job) -> tuple[Floats, Floats]:
    """Return the blind plans' vectors, and an upper bound on the worth of each state and action."""
    starts = np.arange(dynamics.states + 1) * dynamics.actions
    game = Game(starts, dynamics.transitions, dynamics.rewards.ravel(), discount=dynamics.discount)

    def solved(game: Game) -> Solution:
        *_, last = discounted(game, Effort("auto" if dynamics.discount > 0.999 else "mpi", tolerance / 100), job)
        return last

    blind = np.array([solved(game.following(starts[:-1] + action)).lower for action in range(dynamics.actions)])
    informed, step = game.worths(solved(game).upper).reshape(dynamics.rewards.shape), _InformedStep(dynamics)
    for _ in range(min(2000, int(_INFORMED_WORK / step.work))):
        job.advance()
        previous, informed = informed, np.minimum(informed, step(informed))
        if (previous - informed).max() <= tolerance * (1 - dynamics.discount) / 10:
            break
    return blind, informed


def _staged_bounds(dynamics: Dynamics, horizon: int, job: Job) -> tuple[Floats, Floats]:
    """Return the same for the unrolled process."""
    blind, informed = np.zeros((2, horizon + 1, *dynamics.rewards.shape))
    step, same = _InformedStep(dynamics), np.zeros(dynamics.observations, np.intp)
    for stage in reversed(range(horizon)):
        job.advance()
        informed[stage] = step(informed[stage + 1])
        for action in range(dynamics.actions):
            blind[stage, :, action] = dynamics.backed_up(action, blind[stage + 1].T, same + action)
    return blind.reshape(-1, dynamics.actions).T, informed.reshape(-1, dynamics.actions)


class _InformedStep:
    """Q(s,a) ← r(s,a) + γ·Σₒ maxₐ′ Σₜ P(t,o | s,a)·Q(t,a′), as if each state came to light one step late."""

    def __init__(self, dynamics: Dynamics) -> None:
        self.dynamics, outcomes = dynamics, dynamics.outcomes
        keys = owners(outcomes.starts) * dynamics.observations + outcomes.observations
        firsts = np.flatnonzero(np.diff(keys, prepend=-1))
        self.rows, self.work = np.searchsorted(firsts, outcomes.starts[:-1]), len(keys) * dynamics.actions
        starts = np.append(firsts, len(keys))
        self.chances = row_sums(outcomes.probabilities, starts)
        self.groups = CredalSets.precise(starts, outcomes.arrivals, normalised_rows(outcomes.probabilities, starts))

    def __call__(self, worths: Floats) -> Floats:
        best = np.max([self.groups.lower_expectation(column) for column in worths.T], axis=0)
        onward = np.add.reduceat(self.chances * best, self.rows).reshape(worths.shape)
        return self.dynamics.rewards + self.dynamics.discount * onward
