"""Redrawing the missing cells of rows, each given the rest of its row."""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, double, short
from cython.cimports.libc.math import exp

from gmtool.arrays import log, owners
from gmtool.model.factors import Factors


@cython.final
@cython.cclass
class GapSampler:
    """The factors must have no zeros."""

    sizes: intp[::1]
    scope_starts: intp[::1]
    members: intp[::1]
    table_starts: intp[::1]
    logs: double[::1]
    mention_starts: intp[::1]
    mentioned_in: intp[::1]
    weights: double[::1]

    def __init__(self, factors: Factors) -> None:
        self.sizes, self.scope_starts, self.members = factors.sizes, factors.scope_starts, factors.members
        self.table_starts, self.logs = factors.table_starts, log(factors.values)
        self.mention_starts = factors.mentions[0]
        self.mentioned_in = owners(factors.scope_starts)[factors.mentions[1]]
        self.weights = np.empty(factors.sizes.max())

    def redraw(self, cells: short[:, ::1], rows: intp[::1], variables: intp[::1], uniforms: double[::1]) -> None:
        """Redraw some of ``cells``, which is [row, variable]."""
        with cython.nogil:
            for gap in range(rows.shape[0]):
                variable = variables[gap]
                self._weigh(cells, rows[gap], variable)
                cells[rows[gap], variable] = self._draw(self.sizes[variable], uniforms[gap])

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _weigh(self, cells: short[:, ::1], row: intp, variable: intp) -> cython.void:
        for state in range(self.sizes[variable]):
            self.weights[state] = 0.0
        for mention in range(self.mention_starts[variable], self.mention_starts[variable + 1]):
            factor = self.mentioned_in[mention]
            first: intp = 0
            stride: intp = 0
            for place in range(self.scope_starts[factor], self.scope_starts[factor + 1]):
                member = self.members[place]
                first, stride = first * self.sizes[member], stride * self.sizes[member]
                if member == variable:
                    stride = 1
                else:
                    first += cython.cast(intp, cells[row, member])
            for state in range(self.sizes[variable]):
                self.weights[state] += self.logs[self.table_starts[factor] + first + state * stride]

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _draw(self, size: intp, uniform: double) -> intp:
        peak: double = self.weights[0]
        for state in range(size):
            peak = max(peak, self.weights[state])
        total: double = 0.0
        for state in range(size):
            total += exp(self.weights[state] - peak)
            self.weights[state] = total
        drawn: intp = 0
        while drawn < size - 1 and self.weights[drawn] <= uniform * total:
            drawn += 1
        return drawn
