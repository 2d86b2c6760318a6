"""The value of a Markov chain with rewards: the solution of x = r + γPx."""

from typing import Any

import numpy as np

from gmtool.arrays import Floats, Ints, owners, row_sums
from gmtool.decision.game import Game
from gmtool.decision.graph_kernel import attract, predecessors
from gmtool.model.credal_sets import gathered
from gmtool.stream.job import Job

DENSE_STATES = 500  # up to here a dense factorisation costs less than loading SciPy
_KRYLOV_STEPS = 150


class Endless(Exception):
    """The chain may never stop, or is so slow to that floating point cannot tell."""


class Evaluator:
    """Tries BiCGSTAB until it first fails, and sparse LU after that.

    The two complement each other: a chain whose factors fill in mixes fast, and so suits a Krylov method.
    """

    def __init__(self, job: Job) -> None:
        self.job, self._krylov_works = job, True

    def values(self, game: Game, picks: Ints, chosen: Floats, toll: float, guess: Floats, accuracy: float) -> Floats:
        """Return the values under these choices and distributions, with a residual within ``accuracy`` if possible."""
        self.job.keep_blas_serial()
        size = len(game)
        starts, entries = gathered(game.sets.starts, picks)
        columns, weights = game.sets.columns[entries], chosen[entries]
        if game.discount == 1 and not _stops(starts, columns, weights):
            raise Endless
        gains = game.discount * game.values(0.0)[columns] + (0 if game.bonus is None else game.bonus[entries])
        earned = game.rewards[picks] - toll + row_sums(weights * gains, starts)
        inner = (columns < size) & (weights > 0)
        rows, columns, weights = owners(starts)[inner], columns[inner], game.discount * weights[inner]
        try:
            if size <= DENSE_STATES:
                matrix = np.eye(size) - np.bincount(rows * size + columns, weights, size * size).reshape(size, size)
                solved = np.linalg.solve(matrix, earned)
            else:
                from scipy import sparse

                matrix = sparse.eye_array(size) - sparse.csr_array((weights, (rows, columns)), (size, size))
                solved = self._sparse(matrix.tocsr(), earned, guess[:size], accuracy)
        except (np.linalg.LinAlgError, RuntimeError):  # NumPy's and SuperLU's words for a singular matrix
            raise Endless from None
        if not np.isfinite(solved).all():
            raise Endless
        return game.values(solved)

    def _sparse(self, matrix: Any, earned: Floats, guess: Floats, accuracy: float) -> Floats:
        from scipy.sparse import linalg

        for _ in range(4 * self._krylov_works):  # restarts, since its own residual drifts from the true one
            residual = earned - matrix @ guess
            if (size := abs(residual).max()) <= accuracy:
                return guess
            with np.errstate(all="ignore"):
                step, status = linalg.bicgstab(
                    matrix, residual / size, rtol=1e-8, maxiter=_KRYLOV_STEPS, callback=lambda _: self.job.advance()
                )
            if status > 0 or not np.isfinite(step).all():
                break
            guess = guess + size * step
        self._krylov_works = False
        factors = linalg.splu(matrix.tocsc())
        solved = factors.solve(earned)
        return solved + factors.solve(earned - matrix @ solved)


def _stops(starts: Ints, columns: Any, weights: Floats) -> bool:
    size, live = len(starts) - 1, weights > 0
    heads, rows = predecessors(starts, columns, live.view(np.uint8), max(size, columns.max() + 1))
    seeds = np.flatnonzero(np.logical_or.reduceat(live & (columns >= size), starts[:-1]))
    missing = np.ones(size, np.intp)
    attract(heads, rows, np.arange(size), seeds, np.ones(size, np.uint8), missing, np.empty(size, np.intp))
    return not missing.any()
