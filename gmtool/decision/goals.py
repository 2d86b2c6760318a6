"""The probability of reaching a goal, and the total reward until then. The graph settles all the states that it can."""

from collections.abc import Iterator

import numpy as np

from gmtool.arrays import Flags, Ints
from gmtool.decision.game import Game
from gmtool.decision.graph import FORBIDDEN, Graph
from gmtool.decision.problem import Effort, Solution
from gmtool.decision.stopping import stopping
from gmtool.errors import InputError
from gmtool.model.policies import Policy
from gmtool.stream.job import Job


def reach(game: Game, goal: Flags, effort: Effort, job: Job) -> Iterator[Solution]:
    """Bound the probability of the goal, in a game with no rewards."""
    graph = Graph(game, job)
    hopeful = graph.attractor(goal, np.ones_like(goal))
    certain, picks = graph.almost_sure(goal)
    picks = np.where(certain, picks, hopeful.picks)
    return _between(game, certain, ~hopeful.inside, picks, (1.0, 0.0), (0.0, 1.0), effort, job)


def total(game: Game, goal: Flags, effort: Effort, job: Job) -> Iterator[Solution]:
    """Bound the total reward, which is minus infinity if the goal may be missed. No cycle may have a gain."""
    certain, picks = Graph(game, job).almost_sure(goal)
    ceiling = 0.0 if game.reward_range[1] <= 0 else np.inf
    return _between(game, goal, ~certain, picks, (0.0, -np.inf), (-np.inf, ceiling), effort, job)


def missing_the_goal(game: Game, goal: Flags, job: Job) -> float:
    """Return the sign of the infinite total of a run that misses the goal, or 0 if the rewards leave that open.

    It is the sign that all rewards share, or else that of those which can be earned again and again.
    """
    graph, playing = Graph(game, job), ~goal[game.choice_states]
    amounts = np.repeat(game.rewards, np.diff(game.sets.starts)) + (0 if game.bonus is None else game.bonus)
    earned = amounts[graph.possible & graph.entries_of(playing)]
    if (earned > 0).any() and (earned < 0).any():
        if graph.has_vanishing_edges:
            repeatable = graph.entries_of(playing & ~graph.choices_with(graph.sure & goal[game.sets.columns]))
        else:
            repeatable = graph.entries_of(graph.end_components(playing)[1])
        earned = amounts[graph.possible & repeatable & ~goal[game.sets.columns]]
        if (earned > 0).any() and (earned < 0).any():
            cause = "cycles that avoid the goal have rewards of both signs, so the total may have no limit"
            raise InputError(f"{cause}; give --horizon, a --discount below 1, or --objective average")
    return float(np.sign(earned.sum()))


def _between(
    game: Game,
    won: Flags,
    lost: Flags,
    picks: Ints,
    ends: tuple[float, float],
    known: tuple[float, float],
    effort: Effort,
    job: Job,
) -> Iterator[Solution]:
    """Solve the states that are neither won nor lost. Those two kinds have the values ``ends``, and keep ``picks``."""
    undecided, settled = ~(won | lost), np.where(won, *ends)
    if not (size := int(undecided.sum())):
        yield Solution(settled, settled, Policy((picks,)), "graph", exact=True)
        return
    images = np.where(undecided, np.cumsum(undecided) - 1, size + lost)
    choices = np.flatnonzero(undecided[game.choice_states])
    inner, origins = game.merged(choices, images, size, np.maximum(ends, -FORBIDDEN))
    for solution in stopping(inner, known, effort, job):
        lower, upper, picks = settled.copy(), settled.copy(), picks.copy()
        lower[undecided], upper[undecided] = solution.lower, solution.upper
        picks[undecided] = origins[solution.policy.stages[0]]
        yield Solution(lower, upper, Policy((picks,)), solution.method)
