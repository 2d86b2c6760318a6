"""Counting complete, weighted rows, and the sums over cells that every score is made of.

Both loops visit only the cells that differ from their column's most common state, and find the rest by subtraction.
"""

from __future__ import annotations

import cython
import numpy as np
from cython import Py_ssize_t as intp, double, short
from cython.cimports.libc.math import lgamma, log

from gmtool.arrays import Floats, Ints, starts_of
from gmtool.model.data import Data

_TABULATED = cython.declare(intp, 1 << 14)
_N_LOG_N = cython.declare(double[::1], np.arange(1 << 14) * np.log(np.arange(1 << 14).clip(1)))


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _term(count: double, prior: double, at_zero: double) -> double:
    """Return ln Γ(count + prior) − ln Γ(prior), given the latter; or count · ln count if the prior is zero."""
    if prior > 0:
        return lgamma(count + prior) - at_zero if count > 0 else 0.0
    if count < _TABULATED:
        whole: intp = cython.cast(intp, count)
        if whole == count:
            return _N_LOG_N[whole]
    return count * log(count)


@cython.cfunc
@cython.nogil
@cython.inline
@cython.exceptval(check=False)
def _at_zero(prior: double) -> double:
    return lgamma(prior) if prior > 0 else 0.0


@cython.final
@cython.cclass
class Tally:
    """An *item* is one state of one variable. A *context* is a combination of the parents' states."""

    codes: short[:, ::1]
    weights: double[::1]
    sizes: intp[::1]
    state_starts: intp[::1]
    modes: intp[::1]
    totals: double[::1]  # of each item
    row_starts: intp[::1]
    row_items: cython.int[::1]
    cells: cython.int[::1]
    dust: double  # what subtraction may leave of a count of zero
    work = cython.declare(double, visibility="public")  # in steps of about a nanosecond

    def __init__(self, data: Data) -> None:
        state_starts = starts_of(data.sizes)
        totals = [data.counts([variable]) for variable in range(len(data.sizes))]
        modes = np.array([counts.argmax() for counts in totals], np.intp)
        unusual = (data.codes != modes[:, None]).T
        self.codes, self.weights, self.sizes = data.codes.astype(np.short), data.row_weights, data.sizes
        self.state_starts, self.modes, self.totals = state_starts, modes, np.concatenate(totals)
        self.row_starts = starts_of(unusual.sum(axis=1))
        self.row_items = (data.codes.T + state_starts[: len(modes)].astype(np.intc))[unusual]
        self.cells = np.empty(len(data), np.intc)
        self.dust, self.work = 1e-12 * data.total, 0.0

    def counts(self, family: tuple[int, ...]) -> Floats:
        """Return the counts as [context, state of the last variable], and note each row's place among them."""
        scope: intp[::1] = np.array(family, np.intp)
        rows, volume = self.cells.shape[0], cython.declare(intp, 1)
        for place in range(scope.shape[0]):
            volume *= self.sizes[scope[place]]
        counts: double[::1] = np.zeros(volume)
        cells: cython.int[::1] = self.cells
        with cython.nogil:
            cells[:] = 0
            for place in range(scope.shape[0]):
                size: cython.int = self.sizes[scope[place]]
                column: short[::1] = self.codes[scope[place]]
                for row in range(rows):
                    cells[row] = cells[row] * size + column[row]
            for row in range(rows):
                counts[cells[row]] += self.weights[row]
        self.work += rows * (2 + 0.4 * scope.shape[0]) + volume + 5000
        return np.asarray(counts).reshape(-1, self.sizes[scope[scope.shape[0] - 1]])

    def crossed(self, family: tuple[int, ...]) -> tuple[Ints, Floats]:
        """Count the family with every other variable in one pass.

        Return the contexts that occur, and the counts as [such context, state of the last variable, item].
        """
        plain = self.counts(family)
        seen = np.flatnonzero(plain.any(axis=1))
        states: intp = plain.shape[1]
        lines = np.zeros(plain.shape, np.intp)
        lines[seen] = np.arange(len(seen) * states).reshape(-1, states)
        line_of: intp[::1] = lines.ravel()
        margin: double[::1] = plain[seen].ravel()
        table: double[:, ::1] = np.zeros((margin.shape[0], self.totals.shape[0]))
        commonest: intp = np.argmax(margin)
        visited: intp = 0
        with cython.nogil:
            for row in range(self.cells.shape[0]):
                line, weight = line_of[self.cells[row]], self.weights[row]
                if line != commonest:
                    first, stop = self.row_starts[row], self.row_starts[row + 1]
                    for place in range(first, stop):
                        table[line, self.row_items[place]] += weight
                    visited += stop - first + 8
            self._subtract(table, margin, commonest)
        self.work += 0.7 * visited + 6.0 * table.shape[0] * table.shape[1] + 20_000
        return seen, np.asarray(table).reshape(len(seen), states, -1)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _subtract(self, table: double[:, ::1], margin: double[::1], commonest: intp) -> cython.void:
        for item in range(table.shape[1]):
            table[commonest, item] = self.totals[item]
        for line in range(table.shape[0]):
            if line == commonest or margin[line] == 0:
                continue
            for variable in range(self.sizes.shape[0]):
                rest: double = margin[line]
                for item in range(self.state_starts[variable], self.state_starts[variable + 1]):
                    rest -= table[line, item]
                table[line, self.state_starts[variable] + self.modes[variable]] = rest if rest > self.dust else 0.0
            for item in range(table.shape[1]):
                table[commonest, item] -= table[line, item]
        for item in range(table.shape[1]):
            if table[commonest, item] <= self.dust:
                table[commonest, item] = 0.0


def fits(table: double[:, :, ::1], starts: intp[::1], priors: double[::1]) -> Floats:
    """Return Σ cells' terms − Σ contexts' terms for each run of items in a crossed table, with its prior for a cell."""
    sums: double[::1] = np.zeros(priors.shape[0])
    states = table.shape[1]
    with cython.nogil:
        for run in range(priors.shape[0]):
            prior, total = priors[run], cython.declare(double, 0.0)
            cell_zero, context_zero = _at_zero(prior), _at_zero(prior * states)
            for context in range(table.shape[0]):
                for item in range(starts[run], starts[run + 1]):
                    weight: double = 0.0
                    for state in range(states):
                        weight += table[context, state, item]
                        total += _term(table[context, state, item], prior, cell_zero)
                    total -= _term(weight, prior * states, context_zero)
            sums[run] = total
    return np.asarray(sums)


@cython.final
@cython.cclass
class SubsetWalk:
    """Visits, depth first, each set of variables with few enough members and combinations of states.

    For each it sums the terms of its cells, once for each prior. The variables must be sorted by their sizes.
    The rows are held in groups that agree on the current set, and each new member splits the groups.
    """

    codes: short[:, ::1]
    weights: double[::1]
    sizes: intp[::1]
    modes: intp[::1]
    column_starts: intp[::1]
    column_rows: cython.int[::1]
    priors: double[::1]
    is_shared: cython.bint  # whether a prior is divided among the cells
    most_cells: double
    most_members: intp
    dust: double
    depth: intp
    following: intp[::1]  # this and the next five by depth
    masks: intp[::1]
    volumes: double[::1]
    group_counts: intp[::1]
    groups: cython.int[:, ::1]
    group_weights: double[:, ::1]
    split: double[::1]
    labels: cython.int[::1]

    def __init__(self, data: Data, priors: Floats, is_shared: bool, most_cells: float, most_members: int) -> None:
        count, rows = data.codes.shape
        modes = np.array([data.counts([variable]).argmax() for variable in range(count)], np.intp)
        unusual = data.codes != modes[:, None]
        self.codes, self.weights, self.sizes = data.codes.astype(np.short), data.row_weights, data.sizes
        self.modes, self.column_starts = modes, starts_of(unusual.sum(axis=1))
        self.column_rows = np.nonzero(unusual)[1].astype(np.intc)
        self.priors, self.is_shared, self.most_cells, self.most_members = priors, is_shared, most_cells, most_members
        self.dust, self.depth = 1e-12 * data.total, 0
        self.following, self.masks = np.zeros(count + 1, np.intp), np.zeros(count + 1, np.intp)
        self.volumes, self.group_counts = np.ones(count + 1), np.ones(count + 1, np.intp)
        groups = int(min(rows, most_cells))
        self.groups, self.group_weights = np.zeros((count + 1, rows), np.intc), np.zeros((count + 1, groups))
        self.group_weights[0, 0] = data.total
        self.split = np.zeros(int(min(rows * data.sizes.max(), most_cells)))
        self.labels = np.zeros(self.split.shape[0], np.intc)

    def take(self, most: intp) -> tuple[Ints, Floats]:
        """Return some more of the sets as bit masks, with their sums as [set, prior]. The empty set is left out."""
        masks: intp[::1] = np.empty(most, np.intp)
        sums: double[:, ::1] = np.zeros((most, self.priors.shape[0]))
        found: intp = 0
        with cython.nogil:
            while found < most and self.depth >= 0:
                depth = self.depth
                if not self._can_grow(depth):
                    self.depth -= 1
                    continue
                variable = self.following[depth]
                self.following[depth] = self.following[depth + 1] = variable + 1
                self.masks[depth + 1] = masks[found] = self.masks[depth] | (1 << variable)
                self.volumes[depth + 1] = self.volumes[depth] * self.sizes[variable]
                self._split(depth, variable)
                for kind in range(self.priors.shape[0]):
                    sums[found, kind] = self._sum(depth + 1, self.priors[kind])
                found += 1
                if self._can_grow(depth + 1):
                    self._regroup(depth, variable)
                    self.depth += 1
        return np.asarray(masks)[:found], np.asarray(sums)[:found]

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _can_grow(self, depth: intp) -> cython.bint:
        variable = self.following[depth]
        if variable == self.sizes.shape[0] or depth == self.most_members:
            return False
        return self.volumes[depth] * self.sizes[variable] <= self.most_cells

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _split(self, depth: intp, variable: intp) -> cython.void:
        size, found = self.sizes[variable], cython.declare(intp, 0)
        for place in range(self.column_starts[variable], self.column_starts[variable + 1]):
            row = self.column_rows[place]
            self.split[self.groups[depth, row] * size + self.codes[variable, row]] += self.weights[row]
        for group in range(self.group_counts[depth]):
            rest: double = self.group_weights[depth, group]
            for cell in range(group * size, (group + 1) * size):
                rest -= self.split[cell]
            self.split[group * size + self.modes[variable]] = rest
            for cell in range(group * size, (group + 1) * size):
                self.labels[cell] = 0  # where rows go whose weight is lost in rounding
                if self.split[cell] > self.dust and found < self.group_weights.shape[1]:
                    self.labels[cell], self.group_weights[depth + 1, found] = found, self.split[cell]
                    found += 1
                self.split[cell] = 0.0
        self.group_counts[depth + 1] = found

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _sum(self, depth: intp, prior: double) -> double:
        if self.is_shared:
            prior /= self.volumes[depth]
        at_zero, total = _at_zero(prior), cython.declare(double, 0.0)
        for group in range(self.group_counts[depth]):
            total += _term(self.group_weights[depth, group], prior, at_zero)
        return total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _regroup(self, depth: intp, variable: intp) -> cython.void:
        size = self.sizes[variable]
        for row in range(self.groups.shape[1]):
            self.groups[depth + 1, row] = self.labels[self.groups[depth, row] * size + self.codes[variable, row]]
