"""Values over a finite number of steps. The agent maximises."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.decision.game import Game
from gmtool.decision.problem import Solution
from gmtool.model.policies import Policy
from gmtool.stream.job import Job

_METHOD = "backward-induction"
_LONG = 10_000  # with more steps than this left, bounds within the tolerance end the run


def backward_induction(game: Game, horizon: int, last: Floats, tolerance: float, job: Job) -> Iterator[Solution]:
    """Apply T ``horizon`` times to the ``last`` values. Cost: one sweep a step.

    With k steps still to apply and δ the latest change, the value lies within Σⱼ₌₁ᵏ γʲ·[min δ, max δ] of the latest,
    and keeping the latest choices for those steps attains the lower end.
    """
    stages, first_steps, values, gamma = list[Ints](), list[int](), last, game.discount
    job.begin("stepping back", horizon)
    for step in reversed(range(horizon)):
        job.advance(1)
        ahead, values, picks = values, np.empty(len(game)), np.empty(len(game), np.intp)
        change = game.sweep(ahead, values, picks)
        if stages and np.array_equal(picks, stages[-1]):
            first_steps.pop()
        else:
            stages.append(picks)
        first_steps.append(step)
        exact = not step or not change.size
        if exact or (horizon - step) % 32 == 1:
            policy = Policy(tuple(reversed(stages)), (0, *reversed(first_steps[:-1])))
            if exact:
                yield Solution(values, values, policy, _METHOD, exact, ahead)
                return
            weight = step if gamma == 1 else gamma * (1 - gamma**step) / (1 - gamma)
            below, above = weight * (change.least - game.noise(values)), weight * (change.most + game.noise(values))
            yield Solution(values + below, values + above, policy, _METHOD)
            if step > _LONG and above - below <= tolerance:
                return


def following(game: Game, policy: Policy, horizon: int, values: Floats, job: Job) -> Iterator[Solution]:
    """Yield the value of a policy whose choices change with the step."""
    job.begin("stepping back", horizon)
    for step in reversed(range(horizon)):
        job.advance(1)
        values = game.worths(values)[policy.at(step)]
    yield Solution(values, values, policy, _METHOD, exact=True)
