"""The forward, backward and Viterbi recursions over a chain of states.

Each method does the steps from ``first`` up to ``stop``. Step t emits with the weights ``emissions[which[t]]``, and
``fresh`` flags the steps that begin a sequence; it has one more entry than there are steps.
Rabiner (1989), "A tutorial on hidden Markov models and selected applications in speech recognition".
"""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, uchar
from cython.cimports.libc.math import exp, log

from gmtool.arrays import Flags, Floats, Ints

LEAST_PREDICTED = 1e-60
LEAST_TOTAL = 1e-70
NEVER = cython.declare(double, -np.inf)


@cython.final
@cython.cclass
class Product:
    """A vector times a matrix, five rows in a pass, since so the result is loaded and stored seldom."""

    matrix: double[:, ::1]
    vector: double[::1]
    result: double[::1]

    def __init__(self, matrix: Floats, zero: float) -> None:
        size = len(matrix)
        padded = np.full(((size + 4) // 5 * 5, size), zero)
        padded[:size] = matrix
        self.matrix, self.vector, self.result = padded, np.zeros(len(padded)), np.zeros(size)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def sums(self) -> double:
        """Multiply, and return the sum of the vector."""
        total: double = 0.0
        for row in range(0, self.matrix.shape[0], 5):
            a, b, c = self.vector[row], self.vector[row + 1], self.vector[row + 2]
            d, e = self.vector[row + 3], self.vector[row + 4]
            total += (a + b) + (c + d + e)
            for at in range(self.result.shape[0]):
                one = a * self.matrix[row, at] + b * self.matrix[row + 1, at] + c * self.matrix[row + 2, at]
                other = d * self.matrix[row + 3, at] + e * self.matrix[row + 4, at]
                self.result[at] = one + other + self.result[at] if row else one + other
        return total

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def maxima(self) -> cython.void:
        for row in range(0, self.matrix.shape[0], 5):
            a, b, c = self.vector[row], self.vector[row + 1], self.vector[row + 2]
            d, e = self.vector[row + 3], self.vector[row + 4]
            for at in range(self.result.shape[0]):
                one = max(a + self.matrix[row, at], b + self.matrix[row + 1, at], c + self.matrix[row + 2, at])
                other = max(d + self.matrix[row + 3, at], e + self.matrix[row + 4, at])
                self.result[at] = max(one, other, self.result[at]) if row else max(one, other)


@cython.final
@cython.cclass
class Scaled:
    """Sum-product with each step's weights scaled to sum to one. It gives up before any weight that matters is lost."""

    start: double[::1]
    emissions: double[:, ::1]
    which: intp[::1]
    fresh: uchar[::1]
    shares: double[:, ::1]  # filtered, and after the backward pass smoothed
    totals: double[::1]
    ahead: Product
    back: Product
    may_fade: bint  # whether a state's predicted weight can come near zero
    scale: double  # of the prediction; applied a step late, so that the product need not wait for the division

    def __init__(
        self,
        start: Floats,
        transition: Floats,
        predicted: Floats,
        emissions: Floats,
        which: Ints,
        fresh: Flags,
        shares: Floats,
        totals: Floats,
    ) -> None:
        self.start, self.emissions, self.which, self.fresh = start, emissions, which, fresh
        self.shares, self.totals, self.ahead, self.back = (
            shares,
            totals,
            Product(transition, 0),
            Product(transition.T, 0),
        )
        self.may_fade = transition.min() < LEAST_PREDICTED
        np.asarray(self.ahead.result)[:], self.scale = predicted, 1.0

    def predicted(self) -> Floats:
        return np.array(self.ahead.result) * self.scale

    @cython.ccall
    def forward(self, first: intp, stop: intp) -> bint:
        size, ahead = self.start.shape[0], self.ahead
        least: double = LEAST_PREDICTED
        least_total: double = LEAST_TOTAL
        with cython.nogil:
            for step in range(first, stop):
                if self.fresh[step]:
                    self.scale = 1.0
                    for state in range(size):
                        ahead.result[state] = self.start[state]
                symbol, scale = self.which[step], self.scale
                for state in range(size if self.may_fade or step == first or self.fresh[step] else 0):
                    if ahead.result[state] * scale < least and ahead.result[state] > 0:
                        return False
                for state in range(size):
                    ahead.vector[state] = ahead.result[state] * scale * self.emissions[symbol, state]
                total = ahead.sums()
                if total < least_total:
                    return False
                self.totals[step], self.scale = total, 1 / total
                scale = self.scale
                for state in range(size):
                    self.shares[step, state] = ahead.vector[state] * scale
        return True

    def backward(self, first: intp, stop: intp, moves: double[:, ::1], emitted: double[:, ::1]) -> None:
        """Unless they are empty, add up each move's count over its weight, and each emission's count."""
        size, back = self.start.shape[0], self.back
        with cython.nogil:
            for step in range(stop - 1, first - 1, -1):
                if self.fresh[step + 1]:
                    for state in range(size):
                        back.result[state] = 1.0
                else:
                    back.sums()
                    for state in range(moves.shape[0]):
                        share = self.shares[step, state]
                        for other in range(size):
                            moves[state, other] += share * back.vector[other]
                symbol, scale = self.which[step], 1 / self.totals[step]
                for state in range(size):
                    share, future = self.shares[step, state], back.result[state]
                    self.shares[step, state] = share * future
                    back.vector[state] = self.emissions[symbol, state] * scale * future if share > 0 else 0.0
                if emitted.shape[0]:
                    for state in range(size):
                        emitted[symbol, state] += self.shares[step, state]


@cython.final
@cython.cclass
class Logarithmic:
    """The same recursions on logarithms, and max-product."""

    start: double[::1]
    transition: double[:, ::1]
    emissions: double[:, ::1]
    which: intp[::1]
    fresh: uchar[::1]
    shares: double[:, ::1]
    totals: double[::1]
    ahead: Product

    def __init__(
        self,
        start: Floats,
        transition: Floats,
        predicted: Floats,
        emissions: Floats,
        which: Ints,
        fresh: Flags,
        shares: Floats,
        totals: Floats,
    ) -> None:
        self.start, self.transition, self.emissions, self.which = start, transition, emissions, which
        self.fresh, self.shares, self.totals, self.ahead = fresh, shares, totals, Product(transition, -np.inf)
        np.asarray(self.ahead.result)[:] = predicted

    def predicted(self) -> Floats:
        return np.array(self.ahead.result)

    @cython.ccall
    def forward(self, first: intp, stop: intp, maximise: bint) -> intp:
        """Return the first step that is impossible, or ``stop``. To maximise, only a last step gets a total."""
        size, ahead = self.start.shape[0], self.ahead
        with cython.nogil:
            for step in range(first, stop):
                if self.fresh[step]:
                    for state in range(size):
                        ahead.result[state] = self.start[state]
                symbol = self.which[step]
                peak: double = NEVER
                for state in range(size):
                    weight = ahead.result[state] + self.emissions[symbol, state]
                    self.shares[step, state] = ahead.vector[state] = weight
                    peak = max(weight, peak)
                if peak == NEVER:
                    return step
                if maximise:
                    self.totals[step] = peak if self.fresh[step + 1] else 0.0
                    ahead.maxima()
                    continue
                total: double = 0.0
                for state in range(size):
                    total += exp(self.shares[step, state] - peak)
                self.totals[step] = peak + log(total)
                for state in range(size):
                    self.shares[step, state] -= self.totals[step]
                self._predict(step)
        return stop

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _predict(self, step: intp) -> cython.void:
        size = self.start.shape[0]
        for state in range(size):
            self.ahead.vector[state] = self.shares[step, state]
        self.ahead.maxima()
        for other in range(size):
            peak = self.ahead.result[other]
            if peak > NEVER:
                total: double = 0.0
                for state in range(size):
                    weight = self.shares[step, state] + self.transition[state, other] - peak
                    total += exp(weight) if weight > -50 else 0.0
                self.ahead.result[other] += log(total)

    def backward(self, first: intp, stop: intp, moves: double[:, ::1], emitted: double[:, ::1]) -> None:
        """Turn the shares into plain smoothed ones, and count as ``Scaled`` does, but each move in full."""
        size = self.start.shape[0]
        with cython.nogil:
            for step in range(stop - 1, first - 1, -1):
                if not self.fresh[step + 1]:
                    self._predict(step)
                for state in range(size):
                    total: double = exp(self.shares[step, state]) if self.fresh[step + 1] else 0.0
                    for other in range(0 if self.fresh[step + 1] else size):
                        weight = self.shares[step, state] + self.transition[state, other]
                        if weight > NEVER and self.shares[step + 1, other] > 0:
                            weight = exp(weight - self.ahead.result[other]) * self.shares[step + 1, other]
                            total += weight
                            if moves.shape[0]:
                                moves[state, other] += weight
                    self.shares[step, state] = total
                    if emitted.shape[0]:
                        emitted[self.which[step], state] += total

    def trace(self, first: intp, stop: intp, path: intp[::1]) -> None:
        """Follow the best path back, after a forward pass that maximised."""
        with cython.nogil:
            for step in range(stop - 1, first - 1, -1):
                best: intp = 0
                following: intp = 0 if self.fresh[step + 1] else path[step + 1]
                peak: double = NEVER
                for state in range(self.start.shape[0]):
                    weight: double = self.shares[step, state]
                    if not self.fresh[step + 1]:
                        weight += self.transition[state, following]
                    if weight > peak:
                        best, peak = state, weight
                path[step] = best
