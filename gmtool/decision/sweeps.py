"""Gauss-Seidel sweeps, which carry news across the whole model in one pass if they run the right way."""

import math

import numpy as np

from gmtool.arrays import Floats
from gmtool.decision.game import Change, Game
from gmtool.stream.job import Job

_RETRY = 6  # every so many rounds go the other way, which may have become the better one


class Relaxation:
    """Sweeps in place, in whichever direction gained more when it was last tried."""

    def __init__(self, game: Game, job: Job) -> None:
        self.game, self.job = game, job
        self._picks, self._unused = np.empty((2, len(game)), np.intp)
        self._gains, self._rounds = [math.inf, math.inf], 0  # forwards and backwards

    def round(self, values: Floats, evaluations: int, toll: float = 0) -> Change:
        """Sweep over all choices once, and then over the best ones alone. Return the first sweep's change."""
        self._rounds += 1
        backwards = (self._gains[1] >= self._gains[0]) != (self._rounds % _RETRY == 0)
        change = self.game.sweep(values, values, self._picks, toll, backwards)
        self._gains[backwards] = math.fabs(change.total)
        if evaluations:
            chain, gains = self.game.following(self._picks), [math.inf, math.inf]
            for _ in range(evaluations):
                self.job.advance()
                backwards = gains[1] >= gains[0]
                gains[backwards] = math.fabs(chain.sweep(values, values, self._unused, toll, backwards).total)
        return change
