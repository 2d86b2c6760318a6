"""Discounted values. The agent maximises."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.decision.chains import DENSE_STATES, Endless, Evaluator
from gmtool.decision.game import Game
from gmtool.decision.policy_iteration import Strategies, linear_program, policy_iteration
from gmtool.decision.problem import Effort, Solution
from gmtool.decision.sweeps import Relaxation
from gmtool.model.policies import Policy
from gmtool.stream.job import Job

FACTORED_STATES = 200_000  # auto turns to policy iteration only up to here, since LU may need much memory
_PATIENCE = 60  # the rounds of sweeps that auto makes first
_EVALUATIONS = 16


class _Certifier:
    """With δ = Tv − v and c = γ / (1 − γ):  Tv + c·min δ ≤ V* ≤ Tv + c·max δ, and the greedy policy attains the left.

    This holds for any v, and for any operator that is monotone and commutes with constants, so for imprecise ones too.
    MacQueen (1966); Satia and Lave (1973).
    """

    def __init__(self, game: Game, tolerance: float) -> None:
        self.game, self.tolerance = game, tolerance
        self.gap = self.span = math.inf
        self.done = False

    def bounds(self, values: Floats, method: str) -> Solution:
        game = self.game
        image, picks = np.empty(len(game)), np.empty(len(game), np.intp)
        change = game.sweep(values, image, picks)
        noise = max(game.noise(values), game.noise(image))
        below = (game.discount * change.least - noise) / (1 - game.discount)
        above = (game.discount * change.most + noise) / (1 - game.discount)
        self.gap, self.span = above - below, change.most - change.least
        self.done = self.gap <= self.tolerance or self.span <= noise
        return Solution(image + below, image + above, Policy((picks,)), method)


def discounted(game: Game, effort: Effort, job: Job) -> Iterator[Solution]:
    certifier, method = _Certifier(game, effort.tolerance), effort.method
    if method == "auto" and len(game) <= DENSE_STATES:
        method = "pi"
    yield (best := certifier.bounds(game.values(0.0), "mpi" if method == "auto" else method))
    narrowest = certifier.gap
    for solution in _attempts(game, method, best, certifier, job):
        if certifier.gap <= narrowest:
            narrowest = certifier.gap
            yield solution
        if certifier.done:
            return


def _attempts(game: Game, method: str, latest: Solution, certifier: _Certifier, job: Job) -> Iterator[Solution]:
    if certifier.done:
        return
    if method in ("vi", "mpi", "auto"):
        rounds = _value_iteration(latest, certifier) if method == "vi" else _modified(game, latest, certifier, job)
        stalled, narrowest = 0, math.inf
        for number, latest in enumerate(rounds):
            yield latest
            job.advance()
            stalled, narrowest = (0, certifier.gap) if certifier.gap < narrowest else (stalled + 1, narrowest)
            if method == "auto" and number == _PATIENCE and len(game) <= FACTORED_STATES:
                break
            if stalled > 50 and certifier.span < 100 * game.noise(latest.lower):
                return
    guess = linear_program(game) if method == "lp" else None
    start = Strategies.greedy(game, latest.lower if guess is None else guess)
    accuracy = certifier.tolerance * (1 - game.discount) / 8
    with suppress(Endless):
        for values, _ in policy_iteration(game, start, Evaluator(job), accuracy):
            yield certifier.bounds(values, "pi" if guess is None else "lp")


def _value_iteration(latest: Solution, certifier: _Certifier) -> Iterator[Solution]:
    """Iterate v ← Tv. The gap shrinks by a factor of γ or better a round, and by the chain's rate of mixing."""
    while True:
        yield (latest := certifier.bounds(latest.lower, "vi"))


def _modified(game: Game, latest: Solution, certifier: _Certifier, job: Job) -> Iterator[Solution]:
    """Follow each greedy policy for some cheap sweeps, from below (Puterman and Shin, 1978).

    Plain sweeps leave an error that is nearly constant if the chain mixes fast, and the bounds remove a constant.
    Where they are slow, sweeps in place compete with them, by how much each kind raises the lower bound.
    """
    relaxation, gains, in_place = Relaxation(game, job), [math.inf, math.inf], False
    while True:
        before, values = latest.lower.sum(), latest.lower.copy()
        if in_place:
            if gains[True] == math.inf:
                values = np.maximum(values, _by_waiting(game))
            relaxation.round(values, _EVALUATIONS)
        else:
            values, mixes_fast = _followed(game, latest.policy.stages[0], values, certifier)
        yield (latest := certifier.bounds(values, "mpi"))
        gain = float(latest.lower.sum() - before)
        is_brisk = gain < gains[True] / 2 if in_place else mixes_fast
        gains[in_place] = gain
        in_place = in_place if is_brisk else gains[True] > gains[False]


def _followed(game: Game, picks: Ints, values: Floats, certifier: _Certifier) -> tuple[Floats, bool]:
    """Sweep under one policy for as long as that pays, and say whether the changes soon evened out."""
    chain, spare, unused = game.following(picks), np.empty_like(values), np.empty_like(picks)
    enough = max(certifier.span / 25, certifier.tolerance * (1 - game.discount) / 4)
    for sweep in range(_EVALUATIONS):
        change = chain.sweep(values, spare, unused)
        values, spare = spare, values
        span = change.most - change.least
        if span <= enough or (sweep == 2 and span > 0.9 * certifier.span):
            break
    return values, span <= max(enough, certifier.span / 10)


def _by_waiting(game: Game) -> Floats:
    """Return what each state earns by staying put for ever, if it can. Sweeps would be slow to learn that."""
    starts = game.sets.starts
    own = game.sets.columns[starts[:-1]] == game.choice_states
    loops = np.flatnonzero(own & (game.sets.lower[starts[:-1]] == 1))
    earned = game.rewards[loops] + (0 if game.bonus is None else game.bonus[starts[loops]])
    values = np.full(len(game), -np.inf)
    np.maximum.at(values, game.choice_states[loops], earned / (1 - game.discount))
    return values
