"""The loops of ``CredalSets``."""

from __future__ import annotations

from typing import Any

import cython
import numpy as np
from cython import Py_ssize_t as intp, bint, double

_CRUMB = cython.declare(double, 4e-16)  # less mass than this, left over from sums near one, is rounding
_HUGE = cython.declare(double, np.inf)
_UNSORTED = cython.declare(double, np.nan)


@cython.final
@cython.cclass
class Adversary:
    """Picks from each row's set the distribution that makes a function least, or greatest.

    It remembers how it sorted each row, so a function much like the last one costs a single pass. Threads may not
    share one. An entry's value is ``scale`` times the function at its column, plus its own ``bonus`` if there is one.
    """

    starts: intp[::1]
    columns: cython.int[::1]
    floor: double[::1]
    ceiling: double[::1]
    vertex_starts: intp[::1]
    vertex_values: double[::1]
    contamination: double
    bonus: double[::1]
    scale: double
    function: double[::1]
    plain: bint
    in_passing: bint
    points: bint
    hulls: bint
    order: cython.int[::1]
    keys: double[::1]
    shares: double[::1]

    def __init__(self, sets: Any, bonus: Any = None, scale: double = 1) -> None:
        self.starts, self.columns, self.floor, self.ceiling = sets.starts, sets.columns, sets.floor, sets.ceiling
        self.vertex_starts, self.vertex_values = sets.vertex_starts, sets.vertex_values
        self.contamination, self.points, self.hulls = sets.contamination, sets.ceiling is sets.floor, sets.has_vertices
        self.bonus, self.scale = np.empty(0) if bonus is None else bonus, scale
        self.plain = sets.is_precise and bonus is None
        self.order = np.empty(0 if self.points else len(sets.columns), np.int32)
        longest = 0 if self.plain else np.diff(sets.starts).max(initial=0)
        self.keys, self.shares = np.empty(longest), np.empty(longest)
        if not self.points:
            row: intp
            for row in range(len(self.starts) - 1):
                for entry in range(self.starts[row], self.starts[row + 1]):
                    self.order[entry] = entry - self.starts[row]

    def respond(
        self, first: intp, stop: intp, function: double[::1], sign: double, out: double[::1], chosen: double[::1]
    ) -> None:
        """For rows ``first`` to ``stop``, minimise the expectation of ``sign`` times the function.

        The function's own expectation goes to ``out``, and the distribution to ``chosen`` unless that is empty.
        """
        keep: bint = len(chosen) > 0
        self.function, self.in_passing = function, False
        with cython.nogil:
            for row in range(first, stop):
                out[row] = self._expectation(row, sign)
                if keep:
                    start = self.starts[row]
                    for place in range(self.starts[row + 1] - start):
                        chosen[start + place] = self.floor[start + place] if self.plain else self.shares[place]

    def sweep(
        self,
        groups: intp[::1],
        rewards: double[::1],
        toll: double,
        sign: double,
        side: double,
        function: double[::1],
        out: double[::1],
        picks: intp[::1],
        backwards: bint,
    ) -> tuple[float, float, float]:
        """For each group of rows, maximise ``side`` times a row's reward and expectation, less a toll.

        This is Bellman's operator, and the Gauss-Seidel form of it if ``out`` is the function itself. The best rows go
        to ``picks``. Return the least change from the function, the greatest, and their sum over the groups.
        """
        count: intp = len(groups) - 1
        least: double = np.inf
        most: double = -least
        total: double = 0
        self.function, self.in_passing = function, not (self.points or self.hulls or self.contamination)
        with cython.nogil:
            for turn in range(count):
                group: intp = count - 1 - turn if backwards else turn
                pick = groups[group]
                best: double = rewards[pick] + self._expectation(pick, sign)
                for row in range(pick + 1, groups[group + 1]):
                    worth: double = rewards[row] + self._expectation(row, sign)
                    better: bint = side * worth > side * best
                    pick, best = row if better else pick, worth if better else best
                best -= toll
                change: double = best - function[group]
                least, most, total = min(least, change), max(most, change), total + change
                out[group], picks[group] = best, pick
        return least, most, total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _expectation(self, row: intp, sign: double) -> double:
        if not self.plain:
            if self.in_passing and not self.bonus.shape[0]:
                quick: double = self._as_last_sorted(row, sign)
                if quick == quick:
                    return quick
            return self._extreme(row, sign)
        total: double = 0
        for entry in range(self.starts[row], self.starts[row + 1]):
            total += self.floor[entry] * self.function[self.columns[entry]]
        return self.scale * total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _as_last_sorted(self, row: intp, sign: double) -> double:
        """Return the extreme between intervals in one pass, or NaN if the row's last order no longer holds."""
        start, stop = self.starts[row], self.starts[row + 1]
        rest: double = 1
        for entry in range(start, stop):
            rest -= self.floor[entry]
        total: double = 0
        previous: double = -_HUGE
        for rank in range(start, stop):
            entry = start + self.order[rank]
            key: double = sign * self.function[self.columns[entry]]
            if key < previous:
                return _UNSORTED
            extra: double = (
                min(rest, self.ceiling[entry] - self.floor[entry]) if rest > _CRUMB * (stop - start) else 0.0
            )
            total += (self.floor[entry] + extra) * key
            rest, previous = rest - extra, key
        return sign * self.scale * total

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _extreme(self, row: intp, sign: double) -> double:
        start, stop = self.starts[row], self.starts[row + 1]
        for entry in range(start, stop):
            self.keys[entry - start] = sign * self.scale * self.function[self.columns[entry]]
        if self.bonus.shape[0]:
            for entry in range(start, stop):
                self.keys[entry - start] += sign * self.bonus[entry]
        if self.in_passing:
            return sign * self._least_between(start, stop - start)
        return sign * self._least(row, start, stop - start)

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _least_between(self, start: intp, size: intp) -> double:
        """Return what ``_least`` does for intervals and finite keys, without writing the distribution down."""
        rest: double = 1
        total: double = 0
        for place in range(size):
            rest -= self.floor[start + place]
            total += self.floor[start + place] * self.keys[place]
        self._sort(start, size)
        for rank in range(start, start + size):
            entry = start + self.order[rank]
            extra: double = min(rest, self.ceiling[entry] - self.floor[entry]) if rest > _CRUMB * size else 0.0
            total += extra * self.keys[entry - start]
            rest -= extra
        return total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _least(self, row: intp, start: intp, size: intp) -> double:
        """Leave in ``shares`` the distribution with the least expectation of ``keys``, and return that."""
        if self.hulls and self.vertex_starts[row] < self.vertex_starts[row + 1]:
            self._best_vertex(row, size)
        else:
            self._fill(start, size)
        if self.contamination:
            lowest: intp = 0
            for place in range(size):
                self.shares[place] *= 1 - self.contamination
                if self.keys[place] < self.keys[lowest]:
                    lowest = place
            self.shares[lowest] += self.contamination
        total: double = 0
        for place in range(size):
            if self.shares[place] > 0:  # an infinite value counts only where it can happen
                total += self.shares[place] * self.keys[place]
        return total

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _fill(self, start: intp, size: intp) -> cython.void:
        """Give each entry its floor, and hand out the rest from the lowest key up."""
        rest: double = 1
        for place in range(size):
            self.shares[place] = self.floor[start + place]
            rest -= self.floor[start + place]
        if self.points:
            return
        self._sort(start, size)
        for rank in range(size):
            if rest <= _CRUMB * size:
                break
            place = self.order[start + rank]
            extra: double = min(rest, self.ceiling[start + place] - self.floor[start + place])
            self.shares[place] += extra
            rest -= extra

    @cython.cfunc
    @cython.inline
    @cython.nogil
    @cython.exceptval(check=False)
    def _sort(self, start: intp, size: intp) -> cython.void:
        """Shell's sort, which for a short row is insertion sort."""
        for rank in range(start + 1, start + size):
            if self.keys[self.order[rank - 1]] > self.keys[self.order[rank]]:
                break
        else:
            return
        gap: intp = 1
        while gap * 24 < size:
            gap = 3 * gap + 1
        while gap:
            for rank in range(start + gap, start + size):
                moved = self.order[rank]
                hole = rank
                while hole - gap >= start and self.keys[self.order[hole - gap]] > self.keys[moved]:
                    self.order[hole] = self.order[hole - gap]
                    hole -= gap
                self.order[hole] = moved
            gap //= 3

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(check=False)
    def _best_vertex(self, row: intp, size: intp) -> cython.void:
        best = vertex = self.vertex_starts[row]
        least: double = 0
        while vertex < self.vertex_starts[row + 1]:
            total: double = 0
            for place in range(size):
                if self.vertex_values[vertex + place] > 0:
                    total += self.vertex_values[vertex + place] * self.keys[place]
            if vertex == best or total < least:
                best, least = vertex, total
            vertex += size
        for place in range(size):
            self.shares[place] = self.vertex_values[best + place]


def tighten(starts: intp[::1], floor: double[::1], ceiling: double[::1], least: double[::1], most: double[::1]) -> None:
    """Make every bound reachable, given each row's sums of floors and of ceilings, which rounding may take past one."""
    rows: intp = len(least)
    with cython.nogil:
        for row in range(rows):
            for entry in range(starts[row], starts[row + 1]):
                low, high = floor[entry], ceiling[entry]
                if least[row] >= 1 - _CRUMB:
                    low = high = low / least[row]
                elif most[row] <= 1 + _CRUMB:
                    low = high = high / most[row]
                else:
                    forced: double = high - (most[row] - 1)
                    high = min(high, low + (1 - least[row]))
                    if forced > low + _CRUMB * most[row]:
                        low = min(forced, high)
                floor[entry], ceiling[entry] = low, high


def gather(starts: intp[::1], rows: intp[::1], new_starts: intp[::1], items: intp[::1]) -> None:
    """List the places of the items of ``rows``, row after row."""
    count: intp = len(rows)
    with cython.nogil:
        for place in range(count):
            for item in range(new_starts[place], new_starts[place + 1]):
                items[item] = item - new_starts[place] + starts[rows[place]]
