"""Gauss-Seidel sweeps, which carry news across the whole model in one pass if they run the right way."""

import math

import numpy as np

from gmtool.arrays import Floats
from gmtool.decision.game import Change, Game
from gmtool.stream.job import Job


class Relaxation:
    """Sweeps in place, in whichever direction gained more when it was last tried."""

    def __init__(self, game: Game, job: Job) -> None:
        self.game, self.job = game, job
        self.picks, self._unused = np.empty((2, len(game)), np.intp)
        self._gains = [math.inf, 1e300]  # forwards and backwards

    def round(self, values: Floats, evaluations: int, toll: float = 0) -> Change:
        """Sweep over all choices once, and then over the best ones alone. Return the first sweep's change."""
        change = self.game.sweep(values, values, self.picks, toll, self._gains[1] > self._gains[0])
        if not evaluations:
            self._gains.reverse()
            return change
        chain = self.game.following(self.picks)
        for _ in range(evaluations):
            self.job.advance()
            backwards = self._gains[1] > self._gains[0]
            self._gains[backwards] = abs(chain.sweep(values, values, self._unused, toll, backwards).total)
        return change
