"""Undiscounted games that the maximiser can force to stop, and where playing for ever is its worst outcome.

Small steps prove nothing here, so each bound is checked by one sweep. If TL > L in every state, then under the
greedy strategy L rises in expectation at each step, so play stops and the value is at least L. If TU ≤ U, the value
is at most U. The candidates are the values of the game with a small toll, and a small subsidy, on every step.
Compare Hartmanns and Kaminski (2020), "Optimistic value iteration".
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count

import numpy as np

from gmtool.arrays import Floats, Ints
from gmtool.decision.chains import DENSE_STATES, Endless, Evaluator
from gmtool.decision.discounted import FACTORED_STATES
from gmtool.decision.game import Game
from gmtool.decision.graph import FORBIDDEN, Graph
from gmtool.decision.policy_iteration import Strategies, linear_program, policy_iteration
from gmtool.decision.problem import Effort, Solution
from gmtool.decision.sweeps import Relaxation
from gmtool.model.credal_sets_kernel import Adversary
from gmtool.model.policies import Policy
from gmtool.stream.job import Job

_PATIENCE = 100  # the rounds of sweeps that auto makes before it turns to policy iteration
_EVALUATIONS = 16
_RAISES = 20_000
_TOLLS = 12  # how many are tried, each smaller than the last


def stopping(game: Game, known: tuple[float, float], effort: Effort, job: Job) -> Iterator[Solution]:
    """Yield bounds within those already ``known``. Every state must be able to near the game's first end.

    End components that cost the agent nothing are each merged into one state first, or a subsidy would last for ever.
    """
    graph = Graph(game, job)
    free = (game.rewards == 0) & (game.agent > 0)
    if game.bonus is not None:
        free &= ~graph.choices_with(game.bonus != 0)
    components, staying = graph.end_components(free) if free.any() else (np.empty(0, np.intp), free)
    if not staying.any():
        yield from _Search(graph, known, effort).solutions()
        return
    kept, images = np.unique(components, return_inverse=True)
    columns = np.append(images, len(kept) + np.arange(len(game.ends)))
    merged, origins = game.merged(np.flatnonzero(~staying), columns, len(kept), game.ends)
    for solution in _Search(Graph(merged, job), known, effort).solutions():
        exits, doors = origins[solution.policy.stages[0]], np.zeros(graph.width, bool)
        doors[game.choice_states[exits]] = True
        picks = graph.attractor(doors, np.ones(graph.width, bool), staying).picks
        picks[game.choice_states[exits]] = exits
        yield Solution(solution.lower[images], solution.upper[images], Policy((picks,)), solution.method)


class _Search:
    def __init__(self, graph: Graph, known: tuple[float, float], effort: Effort) -> None:
        game = self.game = graph.game
        self.graph, self.job, self.tolerance = graph, graph.job, effort.tolerance
        self.may_turn = effort.method == "auto" and len(game) <= FACTORED_STATES
        self.method = effort.method if effort.method != "auto" else "pi" if len(game) <= DENSE_STATES else "mpi"
        found = graph.attractor(np.arange(graph.width) == len(game), game.values(0.0) > -FORBIDDEN)
        self.sure_to_stop = self.strategies = Strategies(found.picks, found.chosen)
        self.lower, self.upper = (np.full(len(game), end) for end in known)
        self.picks, self.values = found.picks, game.values(0.0)
        self.evaluator, self.relaxation = Evaluator(self.job), Relaxation(game, self.job)

    def solutions(self) -> Iterator[Solution]:
        yield self._solution()
        game = self.game
        toll = max(self.tolerance * (1e-4 if self.method in ("pi", "lp") else 1e-3), 1e-15)
        if game.agent > 0 and (costs := -game.rewards[game.rewards < 0]).size:
            toll = min(toll, costs.min() / (2 * len(game)))  # so that no subsidy makes a cycle pay
        if self.method in ("vi", "mpi") and self.graph.has_vanishing_edges and self.lower[0] == -np.inf:
            with suppress(Endless):  # from above, a free cycle would sink by only one toll a sweep
                self.values, _ = next(policy_iteration(game, self.sure_to_stop, self.evaluator, toll / 4, toll))
        for _ in range(_TOLLS):
            yield from self._from_below(toll)
            below = self.values.copy()
            yield from self._from_above(toll, below)
            gap, floor = (self.upper - self.lower).max(), 6 * game.noise(below)
            if gap <= self.tolerance or toll <= floor * 1.5:
                return
            toll, self.values = max(floor, toll * max(self.tolerance / gap / 4, 1e-3)), below

    def _from_below(self, toll: float) -> Iterator[Solution]:
        for values in self._candidates(toll):
            picks = np.empty(len(self.game), np.intp)
            if self.game.sweep(values, np.empty(len(picks)), picks).least > self.game.noise(values):
                self.lower, self.picks = self._better(self.lower, values, picks, 1)
                yield self._solution()

    def _from_above(self, toll: float, below: Floats) -> Iterator[Solution]:
        game, picks = self.game, np.empty(len(self.game), np.intp)
        # Where nature can close off edges, a subsidy may last for ever. Only policy iteration notices that.
        if self.method in ("pi", "lp") or not self.graph.has_vanishing_edges:
            strategies = self.strategies
            for _ in self._candidates(-toll):
                pass
            self.strategies = strategies
            if game.sweep(self.values, np.empty(len(game)), picks).most < -game.noise(self.values):
                self.upper, self.picks = self._better(self.upper, self.values, picks, -1)
                yield self._solution()
                if (self.upper - self.lower).max() <= max(self.tolerance, 1e6 * toll):
                    return
        if (raised := _raised(game, below, max(toll, 6 * game.noise(below)), self.job)) is not None:
            game.sweep(raised, np.empty(len(game)), picks)
            self.upper, self.picks = self._better(self.upper, raised, picks, -1)
            yield self._solution()

    def _better(self, old: Floats, values: Floats, picks: Ints, side: int) -> tuple[Floats, Ints]:
        """Take each state's better bound, and its choice if the bound is the agent's. That still passes the check."""
        better = side * values[: len(old)] >= side * old
        mine = better if side == self.game.agent else np.zeros_like(better)
        return np.where(better, values[: len(old)], old), np.where(mine, picks, self.picks)

    def _solution(self) -> Solution:
        return Solution(self.lower, self.upper, Policy((self.picks,)), self.method)

    def _candidates(self, toll: float) -> Iterator[Floats]:
        """Yield values that near those of the game with this toll, and leave the last in ``values``."""
        game, guess = self.game, None
        if self.method in ("vi", "mpi"):
            # Following a minimiser's choices overshoots, and a free cycle would sink back by only one toll a sweep.
            follows = self.method == "mpi" and (game.agent > 0 or not self.graph.has_vanishing_edges)
            for number in count():
                self.job.advance()
                toll = np.copysign(max(abs(toll), 6 * game.noise(self.values)), toll)
                change = self.relaxation.round(self.values, _EVALUATIONS * follows, toll)
                if change.size <= abs(toll) / 4:
                    yield self.values
                    return
                if self.may_turn and number == _PATIENCE:
                    self.method, guess = "pi", self.values
                    break
        elif self.method == "lp":
            guess = linear_program(game, toll)
        first = self.strategies if guess is None else Strategies.greedy(game, guess)
        for start in (first, self.sure_to_stop) if toll > 0 else (first,):
            with suppress(Endless):
                for found in policy_iteration(game, start, self.evaluator, abs(toll) / 4, toll):
                    self.values, self.strategies = found
                    yield self.values
                return


def _raised(game: Game, values: Floats, step: float, job: Job) -> Floats | None:
    """Raise values until TU ≤ U, or give up. They move on a grid, so states in a cycle cannot leapfrog for ever.

    The excess is summed from differences of values, which are exactly zero among states of equal value.
    """
    unit = 2.0 ** np.floor(np.log2(step))
    values = game.values(np.ceil(values[: len(game)] / unit) * unit)
    offsets, worths = np.empty(len(game.sets.columns)), np.empty(len(game.sets))
    adversary = Adversary(game.sets, offsets)
    for _ in range(_RAISES):
        job.advance()
        offsets[:] = (0 if game.bonus is None else game.bonus) - values[game.entry_states]
        adversary.respond(0, len(worths), values, -game.nature, worths, np.empty(0))
        excess = game.agent * np.maximum.reduceat(game.agent * (worths + game.rewards), game.choice_starts[:-1])
        if excess.max() <= 0:
            return values
        values[: len(game)] += np.ceil(excess.clip(0) / unit) * unit
    return None
