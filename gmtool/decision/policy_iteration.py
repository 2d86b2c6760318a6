"""Policy iteration for the agent and nature, and the linear program that can start it at the optimum."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gmtool.arrays import Floats, Ints, owners
from gmtool.decision.chains import Evaluator
from gmtool.decision.game import Game
from gmtool.decision.graph import FORBIDDEN


class Strategies(NamedTuple):
    picks: Ints  # the agent's choice in each state
    chosen: Floats  # nature's distribution for each choice

    @classmethod
    def greedy(cls, game: Game, values: Floats) -> "Strategies":
        chosen = np.empty(len(game.sets.columns))
        return cls(game.best_of(game.worths(values, chosen)), chosen)


def policy_iteration(
    game: Game, start: Strategies, evaluator: Evaluator, accuracy: float, toll: float = 0
) -> Iterator[tuple[Floats, Strategies]]:
    """Yield the rising values of the maximiser's strategies, each against the minimiser's best reply.

    A strategy changes only where that gains more than ``accuracy``, so one that is sure to stop stays so, if the
    toll is not negative. Cost: a linear system a round, and few rounds in practice.
    Howard (1960); Hoffman and Karp (1966) for two players, who must not both move at once.
    """
    (picks, chosen), values, seen = start, game.values(0.0), set()
    reply, lengths = np.empty(len(chosen)), np.diff(game.sets.starts)
    while True:
        evaluator.job.advance()
        values = evaluator.values(game, picks, chosen, toll, values, accuracy / 2)
        margin, fingerprint = max(accuracy, game.noise(values)), hash(values.tobytes() + picks.tobytes())
        present = replied = game.worths_under(values, chosen)
        if not game.sets.is_precise:
            replied = game.worths(values, reply)
        wishes = game.nature * (replied - present) > margin
        for side in (-1, 1):
            nature_moves = wishes & (game.nature == side)
            worths = np.where(wishes & (game.nature <= side), replied, present)
            best = game.best_of(worths)
            agent_moves = (game.agent == side) & (side * (worths[best] - worths[picks]) > margin)
            moving = agent_moves.any() or (nature_moves[picks] if game.agent > side else nature_moves).any()
            if side == 1 or fingerprint in seen:
                yield values, Strategies(picks, chosen)
            if fingerprint in seen:  # rounding has made a cycle
                return
            picks, chosen = (
                np.where(agent_moves, best, picks),
                np.where(np.repeat(nature_moves, lengths), reply, chosen),
            )
            if moving:
                break
        else:
            return
        seen.add(fingerprint)


def linear_program(game: Game, toll: float = 0) -> Floats | None:
    """Return the least v with v(s) ≥ r(s,a) + γ·Σ p(t)·v(t) for every choice, or the greatest with ≤ to minimise.

    The transitions must be precise. HiGHS solves it; None means that it could not. Manne (1960); d'Epenoux (1963).
    """
    from scipy import optimize, sparse

    sets, size = game.sets, len(game)
    earned = game.worths(game.values(0.0)) - toll
    inner, shape = sets.columns < size, (len(sets), size)
    onward = sparse.csr_array((sets.floor[inner], (owners(sets.starts)[inner], sets.columns[inner])), shape)
    own = sparse.csr_array((np.ones(len(sets)), (np.arange(len(sets)), game.choice_states)), shape)
    sane = np.flatnonzero(abs(earned) < FORBIDDEN**0.6)
    matrix = game.agent * (game.discount * onward - own)[sane]
    result = optimize.linprog(np.full(size, game.agent), matrix, -game.agent * earned[sane], bounds=(None, None))
    return game.values(result.x) if result.status == 0 else None
