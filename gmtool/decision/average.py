"""The long-run average reward, which may differ from state to state. The agent maximises.

Play ends up in a maximal end component, and each of those has one gain. So the gains are bounded first, and then the
agent picks where to settle, in a game that stops with that gain. Ashok and others (2017), "Value iteration for
long-run average reward in Markov decision processes".
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.decision.chains import DENSE_STATES, Endless, Evaluator
from gmtool.decision.discounted import FACTORED_STATES
from gmtool.decision.game import Game
from gmtool.decision.graph import Graph
from gmtool.decision.policy_iteration import Strategies, linear_program, policy_iteration
from gmtool.decision.problem import Effort, Solution
from gmtool.decision.stopping import stopping
from gmtool.model.policies import Policy
from gmtool.stream.job import Job

_PATIENCE = 100
_EVALUATIONS = 16
_STALL = 200  # rounds without progress after which sweeps give up


def average(game: Game, effort: Effort, job: Job) -> Iterator[Solution]:
    graph = Graph(game, job)
    components, staying = graph.end_components(np.ones(len(game.sets), bool))
    if graph.has_vanishing_edges or (staying.all() and (components == components[0]).all()):
        yield from _gains(game, np.array([0, len(game)]), effort, job)
        return
    yield next(_gains(game, np.array([0, len(game)]), effort._replace(method="vi"), job))
    members = np.unique(game.choice_states[staying])
    members = members[np.argsort(components[members], kind="stable")]
    images = np.zeros(len(game), np.intp)
    images[members] = np.arange(len(members))
    inner, origins = game.merged(np.flatnonzero(staying), images, len(members), game.ends)
    starts = starts_of(np.unique(components[members], return_counts=True)[1])
    half = effort._replace(tolerance=effort.tolerance / 2)
    for number, gains in enumerate(_gains(inner, starts, half, job), start=1):
        if number.bit_count() == 1 and number >= 256:  # a long run has something to show meanwhile
            yield _settled(game, members, origins, gains, components, half, job)
    yield _settled(game, members, origins, gains, components, half, job)


def _settled(
    game: Game, members: Ints, origins: Ints, gains: Solution, components: Ints, effort: Effort, job: Job
) -> Solution:
    """Give each state of an end component one more choice, to stop with its gain, and solve that game."""
    size, choices = len(game), len(game.sets)
    order = np.argsort(np.append(game.choice_states, members), kind="stable")
    sources, stops = np.append(np.arange(choices), game.choice_starts[members])[order], order >= choices
    sets, base = game.sets.take(sources), gains.lower.min()
    sets = sets.with_columns(np.where(np.repeat(stops, np.diff(sets.starts)), size, sets.columns))
    rewards = np.append(np.zeros(choices), gains.lower - base)[order]
    starts = starts_of(np.bincount(game.choice_states[sources]))
    extended = Game(starts, sets, rewards, nature=game.nature, ends=np.zeros(1))
    *_, solution = stopping(extended, (0.0, rewards.max()), effort, job)
    picked = solution.policy.stages[0]
    picks, stays = sources[picked], np.isin(components[members], components[stops[picked]])
    picks[members[stays]] = origins[gains.policy.stages[0]][stays]
    slack = (gains.upper - gains.lower).max()
    return Solution(solution.lower + base, solution.upper + base + slack, Policy((picks,)), gains.method)


def _gains(game: Game, starts: Ints, effort: Effort, job: Job) -> Iterator[Solution]:
    """Bound the gain in each run of states that play cannot leave: for any h, it lies between min and max of Th − h.

    Odoni (1969).
    """
    sizes, image, narrowest, stalled = np.diff(starts), np.empty(len(game)), np.inf, 0
    for bias, method in _biases(game, starts, effort, job):
        picks = np.empty(len(game), np.intp)
        game.sweep(bias, image, picks)
        noise, change = max(game.noise(bias), game.noise(image)), image - bias
        lower, upper = (
            np.minimum.reduceat(change, starts[:-1]) - noise,
            np.maximum.reduceat(change, starts[:-1]) + noise,
        )
        gap = (upper - lower).max()
        stalled = 0 if gap < narrowest * (1 - 1e-9) else stalled + 1
        if not stalled:
            narrowest = gap
            yield Solution(np.repeat(lower, sizes), np.repeat(upper, sizes), Policy((picks,)), method)
        if gap <= max(effort.tolerance, 4 * noise) or stalled > _STALL + len(game):
            return


def _biases(game: Game, starts: Ints, effort: Effort, job: Job) -> Iterator[tuple[Floats, str]]:
    """Yield guesses of h from relative value iteration, by half steps so that no period can keep it swinging."""
    method, bias, image = effort.method, np.zeros(len(game)), np.empty(len(game))
    picks, unused = np.empty((2, len(game)), np.intp)
    turn = 0 if method in ("pi", "lp") or len(game) <= DENSE_STATES else _PATIENCE
    name = "vi" if method == "vi" else "mpi"
    for number in count():
        job.advance()
        yield bias, name
        if number == turn and (method in ("pi", "lp") or (method == "auto" and len(game) <= FACTORED_STATES)):
            yield from _vanishing_discount(game, starts, bias, effort, job)
        game.sweep(bias, image, picks)
        bias = (bias + image) / 2
        if method != "vi":
            chain = game.following(picks)
            for _ in range(_EVALUATIONS):
                chain.sweep(bias, image, unused)
                bias = (bias + image) / 2
        bias -= np.repeat(bias[starts[:-1]], np.diff(starts))


def _vanishing_discount(
    game: Game, starts: Ints, bias: Floats, effort: Effort, job: Job
) -> Iterator[tuple[Floats, str]]:
    """Yield discounted values as γ nears one, when they near h. Taking the gain off the rewards keeps them small."""
    evaluator, gain = Evaluator(job), np.zeros(len(game))
    with suppress(Endless):
        for rate in (1e-3, 1e-6, 1e-9, 1e-12):
            near = replace(game, discount=1 - rate, rewards=game.rewards - gain[game.choice_states])
            guess = linear_program(near) if effort.method == "lp" and rate == 1e-3 else None
            start = Strategies.greedy(near, bias if guess is None else guess)
            *_, (values, _) = policy_iteration(near, start, evaluator, effort.tolerance / 8)
            offsets = np.repeat(values[starts[:-1]], np.diff(starts))
            gain, bias = gain + rate * offsets, values - offsets
            yield bias, "lp" if effort.method == "lp" else "pi"
