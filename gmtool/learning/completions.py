"""Stochastic EM: each incomplete row is stood in for by several copies, whose gaps are redrawn by Gibbs sampling.

Its cost does not depend on the graph's width. Celeux and Diebolt (1985), "The SEM algorithm".
"""

import numpy as np

from gmtool.learning.gibbs_kernel import GapSampler
from gmtool.model.data import Data
from gmtool.model.network import Network
from gmtool.stream.job import Job

_ROWS_WANTED = 40_000
_MOST_COPIES = 50  # of a row of weight one
_SLICE = 1 << 16


class Completions:
    def __init__(self, data: Data, job: Job, seed: int) -> None:
        self.variables, self.job, self.random = data.variables, job, np.random.default_rng(seed)
        has_gap = (data.codes < 0).any(axis=0)
        share = min(_MOST_COPIES / data.row_weights.min(), _ROWS_WANTED / data.row_weights[has_gap].sum())
        copies = np.where(has_gap, np.round(share * data.row_weights).clip(1), 1).astype(np.intp)
        self.weights = np.repeat(data.row_weights / copies, copies)
        self.cells = np.ascontiguousarray(np.repeat(data.codes.T, copies, axis=0), np.short)
        self.gap_rows, self.gap_variables = map(np.ascontiguousarray, np.nonzero(self.cells < 0))
        self.cells[self.cells < 0] = 0

    def redrawn(self, network: Network, sweeps: int = 1) -> Data:
        """Return complete rows. The network's tables must have no zeros."""
        sampler = GapSampler(network.factors)
        for _ in range(sweeps):
            for start in range(0, len(self.gap_rows), _SLICE):
                self.job.advance()
                rows, variables = self.gap_rows[start : start + _SLICE], self.gap_variables[start : start + _SLICE]
                sampler.redraw(self.cells, rows, variables, self.random.random(len(rows)))
        return Data(self.variables, self.cells.T, self.weights)
