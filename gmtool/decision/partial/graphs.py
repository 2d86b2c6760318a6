"""Evaluating a policy graph, and folding a long one into a small one."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Floats, owners
from gmtool.decision.discounted import discounted
from gmtool.decision.game import Game
from gmtool.decision.horizon import backward_induction
from gmtool.decision.partial.dynamics import Dynamics
from gmtool.decision.partial.outcome import Outcome
from gmtool.decision.problem import Effort
from gmtool.errors import InputError
from gmtool.model.credal_sets import CredalSets, gathered
from gmtool.model.policies import NOWHERE, Plans
from gmtool.stream.job import Job

EVALUATED_ENTRIES = 1 << 24
_FOLDED_NUMBERS = 1 << 21  # in the vectors of a graph that is worth trying to fold
_FOLDED_NODES = 200


def evaluated(
    dynamics: Dynamics, start: Floats, horizon: int | None, plans: Plans, tolerance: float, job: Job
) -> Iterator[Outcome]:
    """Bound the graph's value, as that of the Markov chain on pairs of a node and a state.

    A graph that names no start node starts at its best one.
    """
    if not can_evaluate(dynamics, plans):
        raise InputError("this policy graph is too large to evaluate with certainty; use --simulate")
    outcomes, states, nodes = dynamics.outcomes, dynamics.states, len(plans.actions)
    rows = (np.arange(states) * dynamics.actions + plans.actions[:, None]).ravel()
    starts, entries = gathered(outcomes.starts, rows)
    following = plans.after(owners(starts) // states, outcomes.observations[entries])
    sets = CredalSets.precise(starts, following * states + outcomes.arrivals[entries], outcomes.probabilities[entries])
    chain = Game(np.arange(len(rows) + 1), sets, dynamics.rewards.ravel()[rows], discount=dynamics.discount)
    if horizon is None:
        solutions = discounted(chain, Effort("auto", tolerance), job)
    else:
        solutions = backward_induction(chain, horizon, np.zeros(len(rows)), tolerance, job)
    for solution in solutions:
        lower, upper = solution.lower.reshape(nodes, states), solution.upper.reshape(nodes, states)
        node = int((lower @ start).argmax()) if plans.start is None else plans.start
        found = Plans(plans.actions, plans.successors, lower, node)
        bounds = float(lower[node] @ start), float(upper[node] @ start)
        yield Outcome(*bounds, lambda _, found=found: found, solution.method, solution.exact)  # type: ignore[misc]


def can_evaluate(dynamics: Dynamics, plans: Plans) -> bool:
    sizes = np.diff(dynamics.outcomes.starts).reshape(dynamics.rewards.shape).sum(axis=0)
    return bool(sizes[plans.actions].sum() <= EVALUATED_ENTRIES)


def folded(dynamics: Dynamics, start: Floats, outcome: Outcome, tolerance: float, job: Job) -> Iterator[Outcome]:
    """Yield the outcome with a small graph that has cycles, if one is found that is certainly as good.

    Search builds ever longer plans where the best policy is a loop. Here a node is the best vector at a belief met.
    """
    if len(outcome.plans(False).actions) * dynamics.states > _FOLDED_NUMBERS:
        return
    plans = outcome.plans(True)
    assert plans.vectors is not None
    numbers, beliefs, successors = {int((plans.vectors @ start).argmax()): 0}, [start], list[list[int]]()
    while len(successors) < len(numbers) <= _FOLDED_NODES:
        job.advance()
        action, links = plans.actions[list(numbers)[len(successors)]], []
        for mass in dynamics.successors(beliefs[len(successors)], action):
            if not mass.any():
                links.append(NOWHERE)
                continue
            links.append(numbers.setdefault(int((plans.vectors @ mass).argmax()), len(numbers)))
            if len(numbers) > len(beliefs):
                beliefs.append(mass / mass.sum())
        successors.append(links)
    if len(successors) < len(numbers):
        return
    graph = Plans(plans.actions[list(numbers)], np.array(successors), start=0)
    if can_evaluate(dynamics, graph):
        *_, small = evaluated(dynamics, start, None, graph, tolerance / 1000, job)
        if small.lower >= outcome.lower - tolerance / 1000 and outcome.upper - small.lower <= tolerance:
            yield outcome._replace(lower=small.lower, plans=small.plans)
