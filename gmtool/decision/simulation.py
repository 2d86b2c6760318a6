"""Running a policy many times, and what the returns say about its value."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Flags, Floats, Ints
from gmtool.decision.game import Game
from gmtool.decision.graph import FORBIDDEN
from gmtool.decision.partial.dynamics import Dynamics
from gmtool.decision.policy_iteration import Strategies
from gmtool.decision.problem import Criterion, Objective, Solution
from gmtool.model.credal_sets import CredalSets
from gmtool.model.policies import Plans
from gmtool.stream.job import Job

CONFIDENCE = 0.95
MOST_EPISODES = 1 << 26
MOST_STEPS = 10_000  # of an episode with no horizon
_NORMAL_QUANTILE = 1.959964
_BATCH = 2000
_TAIL = 1e-6  # a discounted episode ends when what is left weighs this little

Batch = Callable[[int, np.random.Generator], tuple[Floats, Flags]]  # the returns, and which episodes were cut short


class Simulation(NamedTuple):
    episodes: int
    mean: float
    standard_error: float
    lower: float
    upper: float
    is_rigorous: bool  # whether the interval holds with probability CONFIDENCE, and not just for many episodes
    cut_short: int


class _Sampler:
    def __init__(self, sets: CredalSets, probabilities: Floats | None = None) -> None:
        self.sets, self.sums = sets, np.cumsum(sets.floor if probabilities is None else probabilities)

    def __call__(self, rows: Ints, random: np.random.Generator) -> Ints:
        first, last = self.sets.starts[rows], self.sets.starts[rows + 1] - 1
        entries = np.searchsorted(self.sums, self.sums[last] - random.random(len(rows)))
        return self.sets.columns[entries.clip(first, last)].astype(np.intp)


def _steps(objective: Objective) -> int:
    if objective.horizon is not None or objective.discount == 1:
        return objective.horizon or MOST_STEPS
    return min(100 * MOST_STEPS, math.ceil(math.log(_TAIL) / math.log(max(objective.discount, _TAIL))))


def of_mdp(
    game: Game, start: Floats, goal: Flags, solution: Solution, ahead: Sequence[Floats], objective: Objective, job: Job
) -> Batch:
    """Return episodes of the solution's policy. They end at the goal, or where it is out of reach.

    In each step nature takes its best reply to that step's values ``ahead``. The last of them hold for all later steps.
    """
    policy, ends = solution.policy, goal.copy()
    if objective.criterion is Criterion.REACH and objective.horizon is None:
        ends |= solution.upper == 0

    @lru_cache(maxsize=1)
    def dynamics(step: int) -> tuple[_Sampler, Floats]:
        chosen = Strategies.greedy(game, ahead[step].clip(-FORBIDDEN, FORBIDDEN)).chosen
        return _Sampler(game.sets, chosen), game.worths_under(np.zeros(len(game)), chosen)

    def batch(count: int, random: np.random.Generator) -> tuple[Floats, Flags]:
        states, returns = random.choice(len(start), count, p=start), np.zeros(count)
        running = np.flatnonzero(~ends[states])
        for step in range(_steps(objective)):
            job.advance()
            choices, (move, rewards) = policy.at(step)[states[running]], dynamics(min(step, len(ahead) - 1))
            returns[running] += objective.discount**step * rewards[choices]
            states[running] = move(choices, random)
            if not len(running := running[~ends[states[running]]]):
                break
        if objective.criterion is Criterion.AVERAGE:
            return returns / MOST_STEPS, np.zeros(count, bool)
        is_open = objective.horizon is None and objective.discount == 1
        if objective.criterion is Criterion.REACH:
            return goal[states].astype(np.float64), ~ends[states] & is_open
        return returns, ~goal[states] & is_open

    return batch


def of_pomdp(dynamics: Dynamics, start: Floats, plans: Plans, objective: Objective, job: Job) -> Batch:
    """Return episodes that follow a policy graph, or else track their beliefs and act by the best vector."""
    move, sight, sign = _Sampler(dynamics.transitions), _Sampler(dynamics.emissions), -1 if objective.minimize else 1

    def batch(count: int, random: np.random.Generator) -> tuple[Floats, Flags]:
        states, returns = random.choice(len(start), count, p=start), np.zeros(count)
        nodes, beliefs = np.full(count, plans.start or 0), np.tile(start, (count * (plans.successors is None), 1))
        for step in range(_steps(objective)):
            job.advance()
            if plans.successors is None:
                assert plans.vectors is not None
                nodes = (beliefs @ plans.vectors.T).argmax(axis=1)
            actions = plans.actions[nodes]
            returns += objective.discount**step * dynamics.rewards[states, actions]
            states = move(states * dynamics.actions + actions, random)
            seen = sight(states * dynamics.actions + actions, random)
            if plans.successors is None:
                beliefs = dynamics.updated(beliefs, actions, seen)
            else:
                nodes = plans.after(nodes, seen)
        return sign * returns, np.zeros(count, bool)

    return batch


def simulate(
    batch: Batch, episodes: int, rewards: tuple[float, float], objective: Objective, job: Job
) -> Iterator[Simulation]:
    """Yield the summary after each batch. ``rewards`` are the least and the greatest of one step.

    Bounded returns get the empirical Bernstein interval (Maurer and Pontil, 2009), widened by what the episodes' ends
    leave out. Others get the normal one.
    """
    job.begin("simulating", episodes)
    random, gamma, steps = np.random.default_rng(job.seed), objective.discount, _steps(objective)
    low, high = min(rewards[0], 0), max(rewards[1], 0)
    weight = steps if gamma == 1 else (1 - gamma**steps) / (1 - gamma)
    tail = gamma**steps / (1 - gamma) if objective.horizon is None and gamma < 1 else 0
    is_reach = objective.criterion is Criterion.REACH
    count, cut, mean, squares = 0, 0, 0.0, 0.0
    while count < episodes:
        returns, unfinished = batch(size := min(_BATCH, episodes - count), random)
        shift, count, cut = float(returns.mean()) - mean, count + size, cut + int(unfinished.sum())
        squares += size * float(returns.var()) + shift**2 * size * (count - size) / count
        mean += shift * size / count
        error = math.sqrt(squares / (count - 1) / count)
        is_rigorous = not cut and (is_reach or objective.horizon is not None or gamma < 1)
        radius, surprise = _NORMAL_QUANTILE * error, math.log(4 / (1 - CONFIDENCE))
        if is_rigorous:
            span = 1 if is_reach else (high - low) * weight
            radius = error * math.sqrt(2 * surprise) + 7 * span * surprise / (3 * (count - 1))
        lower, upper = mean - radius + low * tail, mean + radius + high * tail
        job.advance(size)
        yield Simulation(
            count, mean, error, *((max(lower, 0), min(upper, 1)) if is_reach else (lower, upper)), is_rigorous, cut
        )
