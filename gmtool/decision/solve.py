"""From an MDP and an objective to a game, and on to the solver of its criterion."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gmtool.arrays import Flags, Floats
from gmtool.decision import goals, horizon
from gmtool.decision.average import average
from gmtool.decision.discounted import discounted
from gmtool.decision.game import Game
from gmtool.decision.problem import Criterion, Effort, Objective, Solution
from gmtool.errors import NoAnswer
from gmtool.model.mdp import MDP
from gmtool.model.policies import Policy
from gmtool.stream.job import Job

_NEARLY_ONE = 1 - 1e-5


def game_of(model: MDP, objective: Objective) -> Game:
    """Return the game in the model's own signs. A goal state keeps its choices, but they stay put and earn nothing."""
    agent = -1.0 if objective.minimize else 1.0
    nature = agent if objective.nature_helps else -agent
    sets, rewards, bonus = model.transitions, np.zeros(len(model.transitions)), None
    if objective.reward is not None:
        reward = model.rewards[objective.reward]
        if sets.is_precise and objective.criterion is not Criterion.TOTAL:
            reward = reward.expected(sets)
        rewards, bonus = reward.high if nature > 0 else reward.low, reward.by_transition
    game = Game(model.choice_starts, sets, rewards, bonus, objective.discount, agent, nature)
    if objective.goal is None:
        return game
    stopped = goal_of(model, objective)[model.choice_states]
    entries = np.repeat(stopped, np.diff(sets.starts))
    sets = sets.with_columns(np.where(entries, game.entry_states, sets.columns))
    bonus = None if bonus is None else np.where(entries, 0.0, bonus)
    return replace(game, sets=sets, rewards=np.where(stopped, 0.0, rewards), bonus=bonus)


def goal_of(model: MDP, objective: Objective) -> Flags:
    goal = np.zeros(len(model.states), bool)
    if objective.goal is not None:
        goal[objective.goal] = True
    return goal


def solve(
    model: MDP, objective: Objective, effort: Effort, job: Job, policy: Policy | None = None
) -> Iterator[Solution]:
    """Yield narrowing bounds on the optimal values, or on those of the given policy."""
    job.begin("solving")
    game, goal, criterion = game_of(model, objective), goal_of(model, objective), objective.criterion
    sign = game.agent  # the side that the solver takes to be maximising
    if objective.horizon is None and criterion is Criterion.REACH:
        sign = 1.0
    elif objective.horizon is None and criterion is Criterion.TOTAL:
        sign = -goals.missing_the_goal(game, goal, job) or sign
    game = game if sign > 0 else game.negated()
    if policy is not None and len(policy.stages) == 1:
        game = game.following(policy.stages[0])

    if objective.horizon is not None:
        last = sign * goal * (criterion is Criterion.REACH)
        if policy is not None and len(policy.stages) > 1:
            solutions = horizon.following(game, policy, objective.horizon, last, job)
        else:
            solutions = horizon.backward_induction(game, objective.horizon, last, effort.tolerance, job)
    elif criterion is Criterion.DISCOUNTED:
        solutions = discounted(game, effort, job)
    elif criterion is Criterion.AVERAGE:
        solutions = average(game, effort, job)
    else:
        solutions = (goals.reach if criterion is Criterion.REACH else goals.total)(game, goal, effort, job)
    for solution in solutions:
        yield (solution if sign > 0 else solution.negated())._replace(policy=policy or solution.policy)


def values_ahead(model: MDP, objective: Objective, solution: Solution, effort: Effort, job: Job) -> list[Floats]:
    """Return what nature replies to: the policy's values after each step, or just once if they do not change.

    Every state may have the same average reward, so for that objective nature looks at nearly undiscounted values.
    """
    if model.transitions.is_precise:
        return [solution.lower]
    if objective.horizon is not None:
        if not job.has_room(8 * objective.horizon * (len(model.states) + 16)):
            raise NoAnswer("nature's replies for each step of this horizon are over the memory limit")
        game = game_of(model, objective)
        values = [1.0 * goal_of(model, objective) * (objective.criterion is Criterion.REACH)]
        for step in range(objective.horizon - 1, 0, -1):
            job.advance()
            values.append(game.worths(values[-1])[solution.policy.at(step)])
        return values[::-1]
    if objective.criterion is Criterion.AVERAGE:
        patient = replace(objective, criterion=Criterion.DISCOUNTED, discount=_NEARLY_ONE)
        *_, solution = solve(model, patient, effort, job, solution.policy)
    is_maximiser = objective.minimize != objective.nature_helps
    return [solution.lower if is_maximiser else solution.upper]  # the bound that nature can force


def admissible(model: MDP, objective: Objective, worst: Solution, best: Solution) -> Flags:
    """Flag the choices that interval dominance cannot rule out, given the solutions for both of nature's attitudes.

    A choice stays if its worth, with nature's help and optimal play after it, reaches the state's worst-case value.
    """
    game = game_of(model, replace(objective, nature_helps=True))
    hoped, assured = (best.lower, worst.upper) if objective.minimize else (best.upper, worst.lower)
    if objective.horizon is not None:
        if best.ahead is None:
            return np.ones(len(game.sets), bool)
        hoped = best.ahead
    worths = game.worths(hoped.clip(-1e200, 1e200))
    worths = np.where(abs(worths) > 1e150, np.copysign(np.inf, worths), worths)
    return game.agent * worths + 1e-12 * abs(worths).clip(max=1e150) >= game.agent * assured[game.choice_states]
