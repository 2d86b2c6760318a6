"""A square-root Kalman filter and smoother, with an exact diffuse start.

A step's variables, observed or not, are x = centre + S z + D δ, with z standard normal and δ flat. Observing one
reflects the columns until a single coordinate bears on it, which fixes that coordinate. No covariance is ever formed,
subtracted from or inverted. To smooth, the coordinates of the step before ride along as more rows, and so come out as a
function of this step's coordinates and of independent noise.

Kailath, Sayed and Hassibi (2000), "Linear Estimation", chapter 12; the diffuse likelihood is that of Durbin and Koopman
(2012), "Time Series Analysis by State Space Methods", section 7.2.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double, uchar
from cython.cimports.libc.math import fabs, log, sqrt

from gmtool.arrays import Floats, Ints

ROUNDING = cython.declare(double, 4e-15)
DIFFUSE_ROUNDING = cython.declare(double, 1e-10)
HALF_LOG_TAU = cython.declare(double, 0.5 * np.log(2 * np.pi))
INFINITY = cython.declare(double, np.inf)


@cython.final
@cython.cclass
class Kalman:
    """One run over some steps, of n variables, of which k are carried to the next step and d start diffuse.

    ``dynamics`` is [mode, 1 + k + n + d, n]: the offsets, then the loadings on the carried, the noise and the diffuse.
    A state is the carried variables' mean and their root [k + d, k]. The states that are given come first, then one for
    each step; ``before`` names the one that a step starts from. Steps share a root once it has settled, and then cost
    O(n²) and not O(n³).
    """

    n: intp
    k: intp
    d: intp  # 0 in a step with nothing diffuse left
    starts_diffuse: uchar[::1]  # of each mode
    is_diffuse: uchar[::1]  # of each root
    given: intp
    dynamics: double[:, :, ::1]
    carried: intp[::1]
    values: double[:, ::1]  # NaN where not observed
    modes: intp[::1]
    before: intp[::1]
    state_means = cython.declare(double[:, ::1], visibility="readonly")
    roots = cython.declare(double[:, :, ::1], visibility="readonly")
    root_of = cython.declare(intp[::1], visibility="readonly")
    means = cython.declare(double[:, ::1], visibility="readonly")
    variances = cython.declare(double[:, ::1], visibility="readonly")
    logs = cython.declare(double[::1], visibility="readonly")
    work: double[
        :, ::1
    ]  # [column, row]: k + n finite columns and d diffuse; then the same for the smoother, and d more
    gains: double[:, ::1]
    fits: double[
        :, ::1
    ]  # for each observation, its log density's constant and 1 / sd; the latter is -1 if it is certain
    scales: double[:, ::1]  # of each variable's finite and diffuse loadings, before any cancellation
    filled: intp[::1]  # the columns that a reflection touches
    sums: double[::1]
    centre: double[::1]
    later: double[:, ::1]  # the smoothed coordinates: k + d finite columns, d diffuse, and the mean
    prepared: intp  # the step for which ``work`` holds
    rows: intp
    is_settled: bint

    def __init__(
        self, dynamics: Floats, carried: Ints, values: Floats, modes: Ints, before: Ints, means: Floats, roots: Floats
    ) -> None:
        steps, n, k = len(values), values.shape[1], len(carried)
        d = dynamics.shape[1] - 1 - k - n
        self.n, self.k, self.d, self.given, self.prepared = n, k, d, len(means), -1
        self.dynamics, self.carried, self.values, self.modes, self.before = dynamics, carried, values, modes, before
        self.state_means, self.roots = np.empty((len(means) + steps, k)), np.zeros((len(means) + steps, k + d, k))
        np.asarray(self.state_means)[: len(means)], np.asarray(self.roots)[: len(means)] = means, roots
        self.root_of, self.starts_diffuse = np.arange(len(means) + steps), dynamics[:, 1 + k + n :].any(axis=(1, 2))
        self.is_diffuse = np.append(roots[:, k:].any(axis=(1, 2)), np.zeros(steps, np.bool_))
        self.means, self.variances, self.logs = np.empty((steps, n)), np.empty((steps, n)), np.empty(steps)
        self.work, self.gains = np.zeros((2 * (k + n + d) + d + 1, n + k + d)), np.zeros((n, n + k + d))
        self.fits, self.scales, self.later = np.zeros((n, 2)), np.zeros((2, n)), np.zeros((k + 2 * d + 1, k + d))
        self.sums, self.centre, self.filled = np.zeros(n + k + d), np.zeros(n + k + d), np.zeros(n + k + d + 3, np.intp)

    def forward(self, first: intp, stop: intp) -> None:
        with cython.nogil:
            for step in range(first, stop):
                state = self.given + step
                if self._is_prepared(step):
                    self.root_of[state] = self.root_of[state - 1]
                    for row in range(self.n):
                        self.variances[step, row] = self.variances[step - 1, row]
                else:
                    self._prepare(step, False)
                    self._keep_root(step)
                    self._spreads(step, 0, self.k + self.n)
                self.logs[step] = self._update(step)
                for row in range(self.n):
                    self.means[step, row] = self.centre[row]
                for row in range(self.k):
                    self.state_means[state, row] = self.centre[self.carried[row]]
            self.prepared = -1

    def backward(self, first: intp, stop: intp) -> None:
        n, k, mean = self.n, self.k, self.later.shape[0] - 1
        with cython.nogil:
            for step in range(stop - 1, first - 1, -1):
                if step + 1 == self.before.shape[0] or self.before[step + 1] != self.given + step:
                    self._forget(0)
                if not self._is_prepared(step):
                    self._prepare(step, True)
                    self.is_settled = False
                self._update(step)
                for column in range(k + self.d):
                    self._add_to_centre(column if column < k else column + n, self.later[mean, column])
                for row in range(n):
                    self.means[step, row] = self.centre[row]
                for row in range(self.rows - n):
                    self.later[mean, row] = self.centre[n + row]
                if self.is_settled:
                    for row in range(n):
                        self.variances[step, row] = self.variances[step + 1, row]
                else:
                    self._smooth_root(step)

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _is_prepared(self, step: intp) -> bint:
        last = self.prepared
        if last < 0 or self.modes[step] != self.modes[last]:
            return False
        for row in range(self.n):
            if (self.values[step, row] == self.values[step, row]) != (self.values[last, row] == self.values[last, row]):
                return False
        return self.root_of[self.before[step]] == self.root_of[self.before[last]]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _prepare(self, step: intp, to_smooth: bint) -> cython.void:
        """Do all of a step that does not depend on the numbers observed. The carried end up on k finite columns."""
        n, k, mode, root = self.n, self.k, self.modes[step], self.root_of[self.before[step]]
        d: intp = self.roots.shape[1] - k if self.is_diffuse[root] or self.starts_diffuse[mode] else 0
        self.prepared, self.d, self.rows = step, d, n + (k + d * self.is_diffuse[root] if to_smooth else 0)
        self._predict(mode, root)
        for row in range(n):
            if self.values[step, row] == self.values[step, row]:
                self._observe(row)
        for row in range(n):
            self._is_nil(row, 0, k + n, ROUNDING * self.scales[0, row])
            self._is_nil(row, k + n, k + n + d, DIFFUSE_ROUNDING * self.scales[1, row])
        top: intp = 0  # the rows above are done with
        for column in range(k):
            self._gather(self.carried[column], column, k + n, top)
            top += self.carried[column] == top

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _predict(self, mode: intp, root: intp) -> cython.void:
        n, k, d, rows = self.n, self.k, self.d, self.rows
        for row in range(n):
            self.scales[0, row] = self.scales[1, row] = 0.0
        for column in range(k + n + d):
            for row in range(rows):
                self.work[column, row] = 0.0
            kind: intp = 1 if column >= k + n else 0
            for row in range(n if column >= k else 0):
                self.work[column, row] = self.dynamics[mode, 1 + column, row]
                self.scales[kind, row] += fabs(self.work[column, row])
        for coordinate in range(rows - n):
            self.work[coordinate if coordinate < k else coordinate + n, n + coordinate] = 1.0
        for source in range(k):
            for kind in range(2):
                size: double = 0.0
                for coordinate in range(k * kind, k + d * kind):
                    weight = self.roots[root, coordinate, source]
                    size += fabs(weight)
                    for row in range(n if weight != 0 else 0):
                        self.work[coordinate + n * kind, row] += weight * self.dynamics[mode, 1 + source, row]
                for row in range(n if size != 0 else 0):
                    self.scales[kind, row] += size * fabs(self.dynamics[mode, 1 + source, row])

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _observe(self, row: intp) -> cython.void:
        finite = self.k + self.n
        is_diffuse = not self._is_nil(row, finite, finite + self.d, DIFFUSE_ROUNDING * self.scales[1, row])
        if not is_diffuse and self._is_nil(row, 0, finite, ROUNDING * self.scales[0, row]):
            self.fits[row, 1] = -1.0
            return
        pivot = self._reflect(row, finite, finite + self.d, 0) if is_diffuse else self._reflect(row, 0, finite, 0)
        inverse = 1 / self.work[pivot, row]
        self.fits[row, 0], self.fits[row, 1] = log(fabs(inverse)) - HALF_LOG_TAU, 0.0 if is_diffuse else fabs(inverse)
        for other in range(self.rows):
            self.gains[row, other], self.work[pivot, other] = self.work[pivot, other] * inverse, 0.0
        for column in range(finite if is_diffuse else 0):
            weight = self.work[column, row]
            for other in range(self.rows):
                self.work[column, other] -= weight * self.gains[row, other]
            self.work[column, row] = 0.0

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _is_nil(self, row: intp, first: intp, stop: intp, noise: double) -> bint:
        """Whether some columns of a row hold nothing but rounding, which is then wiped."""
        for column in range(first, stop):
            if not fabs(self.work[column, row]) <= noise or noise == INFINITY:
                return False
        for column in range(first, stop):
            self.work[column, row] = 0.0
        return True

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _reflect(self, row: intp, first: intp, stop: intp, top: intp) -> intp:
        """Bring a row's weight into its largest column, by Householder's reflection of the rows from ``top`` on."""
        pivot: intp = first
        filled: intp = 0
        square: double = 0.0
        largest: double = 0.0
        for column in range(first, stop):
            weight = self.work[column, row]
            if weight != 0:
                self.filled[filled], square, filled = column, square + weight * weight, filled + 1
                if fabs(weight) > largest:
                    pivot, largest = column, fabs(weight)
        if filled < 2 or square == 0:
            return pivot
        norm = sqrt(square) if self.work[pivot, row] > 0 else -sqrt(square)
        self.work[pivot, row] += norm
        scale, rows = 1 / (norm * self.work[pivot, row]), self.rows
        for at in range(filled, filled + 3):
            self.filled[at] = self.work.shape[0] - 1  # a column of zeros
        for at in range(0, filled, 4):
            a, b, c, d = self.filled[at], self.filled[at + 1], self.filled[at + 2], self.filled[at + 3]
            of_a, of_b, of_c, of_d = self.work[a, row], self.work[b, row], self.work[c, row], self.work[d, row]
            for other in range(top, rows):
                total: double = of_a * self.work[a, other] + of_b * self.work[b, other]
                total += of_c * self.work[c, other] + of_d * self.work[d, other]
                self.sums[other] = total + self.sums[other] if at else total
        for at in range(filled):
            a = self.filled[at]
            weight = self.work[a, row] * scale
            for other in range(top, rows):
                self.work[a, other] -= weight * self.sums[other]
            self.work[a, row] = 0.0
        self.work[pivot, row] = -norm
        return pivot

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _gather(self, row: intp, first: intp, stop: intp, top: intp) -> cython.void:
        """Bring a row's weight into the first of some columns, and make it positive, so that a root can settle."""
        pivot = self._reflect(row, first, stop, top)
        sign: double = -1.0 if self.work[pivot, row] < 0 else 1.0
        for other in range(top, self.rows):
            weight = self.work[pivot, other]
            self.work[pivot, other] = self.work[first, other]
            self.work[first, other] = sign * weight

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _keep_root(self, step: intp) -> cython.void:
        state, old = self.given + step, self.root_of[self.before[step]]
        is_same: bint = True
        for row in range(self.k):
            size: double = 0.0
            change: double = 0.0
            for column in range(self.k + self.d):
                weight = self.work[column if column < self.k else column + self.n, self.carried[row]]
                self.roots[state, column, row] = weight
                if column >= self.k and weight != 0:
                    self.is_diffuse[state] = True
                size, change = size + fabs(weight), change + fabs(weight - self.roots[old, column, row])
            is_same = is_same and change <= ROUNDING * size and size < INFINITY
        self.root_of[state] = old if is_same and not self.d else state

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _spreads(self, step: intp, first: intp, stop: intp) -> cython.void:
        """Note the variances, from these finite columns and the diffuse ones that follow them."""
        for row in range(self.n):
            total: double = 0.0
            for column in range(first, stop):
                total += self.work[column, row] * self.work[column, row]
            is_known = self._is_nil(row, stop, stop + self.d, DIFFUSE_ROUNDING * self.scales[1, row])
            self.variances[step, row] = total if is_known else INFINITY

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _update(self, step: intp) -> double:
        """Find the centre given the step's observations, and return their log density."""
        mode, state = self.modes[step], self.before[step]
        for row in range(self.rows):
            self.centre[row] = self.dynamics[mode, 0, row] if row < self.n else 0.0
        for source in range(self.k):
            weight = self.state_means[state, source]
            for row in range(self.n):
                self.centre[row] += weight * self.dynamics[mode, 1 + source, row]
        total: double = 0.0
        for row in range(self.n):
            value = self.values[step, row]
            if value != value:
                continue
            error = value - self.centre[row]
            if self.fits[row, 1] >= 0:
                total += self.fits[row, 0] - 0.5 * (error * self.fits[row, 1]) * (error * self.fits[row, 1])
                for other in range(self.rows):
                    self.centre[other] += error * self.gains[row, other]
            elif fabs(error) > 1e-9 * (fabs(value) + self._magnitude(mode, state, row)):
                total = -INFINITY
            self.centre[row] = value
        return total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _magnitude(self, mode: intp, state: intp, row: intp) -> double:
        """Return the size of the terms that a prediction is the sum of."""
        total: double = fabs(self.dynamics[mode, 0, row])
        for source in range(self.k):
            total += fabs(self.state_means[state, source] * self.dynamics[mode, 1 + source, row])
        for other in range(row):
            total += fabs(self.centre[other] * self.gains[other, row])
        return total

    @cython.cfunc
    @cython.nogil
    @cython.inline
    @cython.exceptval(check=False)
    def _add_to_centre(self, column: intp, weight: double) -> cython.void:
        for row in range(self.rows if weight != 0 else 0):
            self.centre[row] += weight * self.work[column, row]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _forget(self, first: intp) -> cython.void:
        """Let the future say nothing of the coordinates from this one on."""
        size = self.later.shape[1]
        for row in range(first, size):
            for column in range(self.later.shape[0]):
                self.later[column, row] = 0.0
            self.later[row if row < self.k else row + size - self.k, row] = 1.0
        self.is_settled = False

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _smooth_root(self, step: intp) -> cython.void:
        n, k, d, rows = self.n, self.k, self.d, self.rows
        base = k + n + d  # then come the smoothed coordinates' k + d columns, the noise's n, and the diffuse d
        for column in range(k + d + n + d):
            is_noise: bint = k + d <= column < base
            own = column if column < base else column - n
            for row in range(rows):
                self.work[base + column, row] = self.work[column - d, row] if is_noise else 0.0
            for source in range(0 if is_noise else k + d):
                weight = self.later[own, source]
                place = source if source < k else source + n
                for row in range(rows if weight != 0 else 0):
                    self.work[base + column, row] += weight * self.work[place, row]
        self._spreads(step, base, 2 * base)
        for column in range(rows - n):
            self._gather(n + column, base + column, 2 * base, n + column)
        is_same: bint = not d
        for row in range(rows - n):
            size: double = 0.0
            change: double = 0.0
            for column in range(k + 2 * d):
                weight = self.work[base + (column if column < k + d else column + n), n + row]
                size, change = size + fabs(weight), change + fabs(weight - self.later[column, row])
                self.later[column, row] = weight
            is_same = is_same and change <= ROUNDING * size
        self.is_settled = is_same
